import { Readable } from 'node:stream';
import type { SagaEvent } from '../core/index.ts';

/** Proxies close a silent connection. */
const KEEP_ALIVE_MS = 15_000;
const KEEP_ALIVE_COMMENT = ':\n\n';

/**
 * Server-sent events, starting after `lastEventId`. The signal passed to `followEvents` aborts when the client
 * disconnects.
 */
export function createEventStream(
  followEvents: (signal: AbortSignal) => AsyncIterator<SagaEvent[], void>,
  lastEventId: number,
): Readable {
  const disconnect = new AbortController();
  const batches = followEvents(disconnect.signal);
  let isReading = false;

  const pushNextEvents = async (): Promise<void> => {
    for (let batch = await batches.next(); !batch.done; batch = await batches.next()) {
      const events = batch.value.filter(({ sequence }) => sequence > lastEventId);
      if (events.length === 0) continue;
      isReading = false;
      keepAlive.refresh();
      return void stream.push(
        events.map((event) => `id: ${event.sequence}\ndata: ${JSON.stringify(event)}\n\n`).join(''),
      );
    }
    clearInterval(keepAlive);
    stream.push(null);
  };
  const stream = new Readable({
    read() {
      // Pushing a comment causes another call while the previous one still waits for events.
      if (isReading) return;
      isReading = true;
      pushNextEvents().catch((error: unknown) => stream.destroy(error as Error));
    },
    destroy(error, callback) {
      clearInterval(keepAlive);
      disconnect.abort();
      callback(error);
    },
  });
  const keepAlive = setInterval(() => stream.push(KEEP_ALIVE_COMMENT), KEEP_ALIVE_MS);
  // Flushes the response headers, since a resumed stream may have no event to send yet.
  if (lastEventId > 0) stream.push(KEEP_ALIVE_COMMENT);
  return stream;
}
