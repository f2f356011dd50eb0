// The worker of `RequestThread`.
import { parentPort } from 'node:worker_threads';
import { sendOnce } from './send.ts';
import type { MessageFromWorker, MessageToWorker, ResultMessage, SendMessage } from './thread-messages.ts';

/** A smaller body is cheaper to copy than to transfer. */
const MIN_TRANSFERRED_BYTES = 4096;

const port = parentPort!;
const pendingMessages: MessageFromWorker[] = [];
const pendingTransfers: ArrayBuffer[] = [];
const reservationResolvers = new Map<number, () => void>();

/** The messages of one event loop iteration are posted together. */
function queueMessage(message: MessageFromWorker): void {
  if (pendingMessages.push(message) === 1)
    setImmediate(() => port.postMessage(pendingMessages.splice(0), pendingTransfers.splice(0)));
}

function requestReservation(id: number, byteCount: number): Promise<void> {
  queueMessage({ kind: 'reserve', id, byteCount });
  return new Promise((resolve) => reservationResolvers.set(id, resolve));
}

/** A body that is a slice of a larger buffer becomes text, because cloning it would copy that whole buffer. */
function encodeBody(body: Buffer): ResultMessage['body'] {
  const buffer = body.buffer as ArrayBuffer;
  if (body.length < MIN_TRANSFERRED_BYTES || body.length < buffer.byteLength) return body.toString('latin1');
  pendingTransfers.push(buffer);
  return buffer;
}

async function sendAndReport({ id, request, maxUnreservedBytes }: SendMessage): Promise<void> {
  const result = await sendOnce({
    ...request,
    responseGate:
      maxUnreservedBytes === undefined
        ? undefined
        : { maxUnreservedBytes, reserve: (byteCount) => requestReservation(id, byteCount) },
    throttle: { startBackoff: (durationMs) => queueMessage({ kind: 'backoff', id, durationMs }) },
  });
  if (result.kind !== 'response' || !result.body) return queueMessage({ kind: 'result', id, result, body: undefined });
  const { kind, status, headers } = result;
  queueMessage({ kind: 'result', id, result: { kind, status, headers }, body: encodeBody(result.body) });
}

port.on('message', (messages: MessageToWorker[]) => {
  for (const message of messages) {
    if (message.kind === 'send') {
      void sendAndReport(message);
    } else {
      reservationResolvers.get(message.id)!();
      reservationResolvers.delete(message.id);
    }
  }
});
// Tells `RequestThread` that the modules are loaded.
port.postMessage([]);
