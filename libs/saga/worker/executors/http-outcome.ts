import { MASK, type AttemptOutcome } from '#connector';
import { type Json, type JsonObject, parseJson } from '#json';
import { decodeText, type HttpResult, type HttpFailureContext, toHttpFailure } from '#http/client';

interface OutcomeContext extends HttpFailureContext {
  readonly secrets: readonly string[];
  readonly maxDepth: number;
  /** Keeps a retryable error response as the output too, for the conditions that classify it or read an optional step's outcome. */
  readonly keepsEveryResponse?: boolean;
}

/** A cookie is a secret, and the other headers describe only the connection. */
const DROPPED_HEADERS = new Set(['set-cookie', 'connection', 'keep-alive', 'transfer-encoding']);

/** Classifies `httpResult` by whether the request had its effect. */
export function toAttemptOutcome(httpResult: HttpResult, context: OutcomeContext): AttemptOutcome {
  if (httpResult.kind !== 'response') return toHttpFailure(httpResult, context);
  if (httpResult.status < 300) {
    return { kind: 'applied', output: buildOutput(httpResult, context), textLength: httpResult.body?.length };
  }
  const failure = toHttpFailure(httpResult, context);
  return failure.kind === 'failed' || context.keepsEveryResponse
    ? { ...failure, output: buildOutput(httpResult, context) }
    : failure;
}

/**
 * Builds the step's output. `masked: true` marks an output in which secrets were replaced, so that references skip
 * them.
 */
function buildOutput(
  { status, headers, body }: Extract<HttpResult, { kind: 'response' }>,
  { secrets, maxDepth }: OutcomeContext,
): JsonObject {
  const visibleHeaders: JsonObject = {};
  const output: JsonObject = { status, headers: visibleHeaders };
  const maskText = (text: string): string => {
    const maskedText = replaceSecrets(text, secrets);
    if (maskedText !== text) output.masked = true;
    return maskedText;
  };
  for (const name of Object.keys(headers)) {
    const value = headers[name]!;
    if (!DROPPED_HEADERS.has(name))
      visibleHeaders[name] = maskText(typeof value === 'string' ? value : value.join(', '));
  }
  if (body) output.body = body.length === 0 ? null : parseJsonOrText(maskText(decodeText(body, headers)), maxDepth);
  else output.truncated = true;
  return output;
}

function replaceSecrets(text: string, secrets: readonly string[]): string {
  // In a JSON body, a secret is escaped.
  return secrets.reduce(
    (maskedText, secret) => maskedText.replaceAll(secret, MASK).replaceAll(JSON.stringify(secret).slice(1, -1), MASK),
    text,
  );
}

function parseJsonOrText(text: string, maxDepth: number): Json {
  try {
    return parseJson(text, maxDepth);
  } catch {
    return text;
  }
}
