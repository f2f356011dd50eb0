import type { FastifyReply } from 'fastify';
import { FabricError } from '#errors';

/** Returns a signal that aborts if the client disconnects before the response is completely sent. */
export function createDisconnectSignal({ raw: response }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  const onClose = (): void => {
    if (!response.writableFinished) controller.abort(new FabricError('QUERY_CANCELLED', 'The client disconnected.'));
  };
  if (response.destroyed) onClose();
  else response.once('close', onClose);
  return controller.signal;
}
