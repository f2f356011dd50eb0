import { type Reply, startService } from './service.ts';

export type Model = Awaited<ReturnType<typeof startModel>>;

export const MODEL_KEY = 'sk-key-of-the-test-model';
const COMPLETIONS_PATH = '/v1/chat/completions';

/** Starts a fake of OpenAI's chat completions API that returns scripted completions. No language model is involved. */
export async function startModel() {
  const service = await startService();
  return {
    /** The settings that make a node use this server. */
    settings: { KIWI_AI_BASE_URL: `${service.url}/v1`, KIWI_AI_MODEL: 'scripted', KIWI_AI_API_KEY: MODEL_KEY },
    /**
     * Clears the recorded requests, and sets the completions to return in order. The last completion is repeated. An
     * object is returned as JSON text.
     */
    setCompletions(...contents: (string | object)[]) {
      service.reset();
      const handlers = contents.map(
        (content) =>
          ({ headers }: { headers: { authorization?: string } }) =>
            headers.authorization === `Bearer ${MODEL_KEY}` ? buildCompletionReply(content) : { status: 401 },
      );
      service.on(COMPLETIONS_PATH, ...handlers);
    },
    /** Clears the recorded requests, and makes `handler` respond in place of a completion. */
    setFailure(handler: Parameters<typeof service.on>[1]) {
      service.reset();
      service.on(COMPLETIONS_PATH, handler);
    },
    listRequests: (): { model: string; messages: { role: string; content: string }[] }[] =>
      service.listCalls(COMPLETIONS_PATH).map(({ body }) => JSON.parse(body)),
    close: () => service.close(),
  };
}

function buildCompletionReply(content: string | object): Reply {
  const message = { role: 'assistant', content: typeof content === 'string' ? content : JSON.stringify(content) };
  const choices = [{ index: 0, message, finish_reason: 'stop' }];
  return { body: { id: 'chatcmpl-1', object: 'chat.completion', created: 0, model: 'scripted', choices } };
}
