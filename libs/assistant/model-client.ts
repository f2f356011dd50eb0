import { Injectable } from '@nestjs/common';
import { MASK } from '#connector';
import { FabricError } from '#errors';
import { isJsonObject } from '#json';
import { decodeText, sendRequest } from '#http/client';
import { Settings } from '#runtime';
import { tryParseJsonObject } from './reply.ts';

export interface Message {
  readonly role: 'system' | 'user' | 'assistant';
  readonly content: string;
}

interface Completion {
  readonly choices?: {
    readonly finish_reason?: unknown;
    readonly message?: { readonly content?: unknown; readonly refusal?: unknown };
  }[];
  readonly error?: string | { readonly message?: unknown };
}

const MAX_RESPONSE_BYTES = 1024 * 1024;
const MAX_REASON_LENGTH = 500;

/** A client for a language model that implements OpenAI's chat completions protocol. */
@Injectable()
export class ModelClient {
  constructor(private readonly settings: Settings) {}

  /**
   * Returns the model's reply. Sends only `model` and `messages`: some servers reject `response_format`, and some
   * models reject `temperature`.
   */
  async complete(messages: readonly Message[], signal: AbortSignal): Promise<string> {
    const { aiBaseUrl, aiModel: model, aiApiKey, aiTimeoutMs } = this.settings;
    if (!aiBaseUrl || !model) throw createNotConfiguredError(this.settings);
    const { origin, pathname, search } = new URL(aiBaseUrl);
    const result = await sendRequest({
      origin,
      path: `${pathname.replace(/\/$/, '')}/chat/completions${search}`,
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(aiApiKey && { authorization: `Bearer ${aiApiKey}` }) },
      body: JSON.stringify({ model, messages }),
      timeoutMs: aiTimeoutMs,
      maxResponseBytes: MAX_RESPONSE_BYTES,
      signal,
    });
    if (result.kind !== 'response') throw createUnavailableError(`did not respond: ${result.reason}`);
    const { status, headers, body } = result;
    // The response body is omitted, because it may quote part of the API key.
    if (status === 401 || status === 403)
      throw createUnavailableError(`returned status ${status}: it rejects KIWI_AI_API_KEY.`);
    const { choices, error } = (tryParseJsonObject(body ? decodeText(body, headers) : '') ?? {}) as Completion;
    if (status !== 200)
      throw createUnavailableError(`returned status ${status}. ${extractErrorReason(error, aiApiKey)}`.trim());
    const { message, finish_reason: finishReason } = choices?.[0] ?? {};
    // The start of a statement may be valid and mean something else, as when its WHERE clause is cut off.
    if (finishReason === 'length' || finishReason === 'content_filter') throw createIncompleteReplyError(finishReason);
    const text = joinTextParts(message?.content) ?? message?.refusal;
    if (typeof text !== 'string') throw createUnavailableError('returned no complete chat completion.');
    return text;
  }
}

/** `content` is a string or an array of parts. Parts of other types, such as `thinking`, are not part of the reply. */
function joinTextParts(content: unknown): unknown {
  if (!Array.isArray(content)) return content;
  return content
    .filter(isJsonObject)
    .map(({ type, text, refusal }) => (type === 'text' ? text : refusal))
    .filter((text) => typeof text === 'string')
    .join('');
}

function createIncompleteReplyError(finishReason: 'length' | 'content_filter'): FabricError {
  return new FabricError('AI_ANSWER_INVALID', `The model's reply is incomplete: finish_reason is "${finishReason}".`, {
    hint:
      finishReason === 'length'
        ? "Raise the context length or the output token limit of the model's server, or request a shorter draft."
        : 'Rephrase the prompt.',
  });
}

function extractErrorReason(error: Completion['error'], apiKey?: string): string {
  const reason = typeof error === 'string' ? error : error?.message;
  if (typeof reason !== 'string') return '';
  return (apiKey ? reason.replaceAll(apiKey, MASK) : reason).slice(0, MAX_REASON_LENGTH);
}

function createUnavailableError(problem: string): FabricError {
  return new FabricError('AI_UNAVAILABLE', `The model's server ${problem}`, {
    hint: 'Check KIWI_AI_BASE_URL, which usually ends in /v1, KIWI_AI_MODEL, KIWI_AI_API_KEY and KIWI_AI_TIMEOUT_MS.',
  });
}

function createNotConfiguredError({ aiBaseUrl, aiModel }: Settings): FabricError {
  const missingSettings = [!aiBaseUrl && 'KIWI_AI_BASE_URL', !aiModel && 'KIWI_AI_MODEL'].filter(Boolean).join(' and ');
  return new FabricError(
    'AI_NOT_CONFIGURED',
    `Ask Fabric AI has no model. Set ${missingSettings}, and KIWI_AI_API_KEY if the model's server needs a key.`,
    { hint: 'Any OpenAI-compatible server is supported. Settings are read when a node starts.' },
  );
}
