import { Injectable } from '@nestjs/common';
import { isUUID } from 'class-validator';
import { FabricError } from '#errors';
import type { Json } from '#json';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { findSignalByToken } from './callback-tokens.ts';
import { SagaControlService } from './saga-control.service.ts';

/** The one signal that a verified URL may deliver. */
export interface CallbackTarget {
  readonly internalSagaId: string;
  readonly signalName: string;
}

/** Delivers signals for callers that have a signal URL and no API key. Its errors reveal nothing about the saga. */
@Injectable()
export class CallbackService {
  constructor(
    private readonly sagas: SagaInstanceCache,
    private readonly control: SagaControlService,
  ) {}

  /** Throws the same 404 for an unknown saga as for a wrong `token`. */
  async verifyToken(id: string, token: string): Promise<CallbackTarget> {
    const internalSagaId = id.toLowerCase();
    const callbacks = isUUID(id)
      ? await this.sagas.readLatest(internalSagaId, ({ saga }) => saga.callbacks)
      : undefined;
    const signalName = callbacks && findSignalByToken(callbacks, token);
    if (signalName === undefined) throw createUnknownUrlError();
    return { internalSagaId, signalName };
  }

  /** Resolves when the signal is durable. */
  async deliverCallback({ internalSagaId, signalName }: CallbackTarget, body: Json): Promise<void> {
    const transition = this.control.createSignalTransition(signalName, body, 'callback');
    try {
      const isFound = await this.sagas.withInstance(internalSagaId, (instance) =>
        instance.applyTransition(transition).then(() => true),
      );
      if (!isFound) throw createUnknownUrlError();
    } catch (error) {
      if (!(error instanceof FabricError) || error.code !== 'SIGNAL_TOO_LATE') throw error;
      // The original hint is the saga's error message.
      throw new FabricError('SIGNAL_TOO_LATE', 'The saga no longer waits for this callback.', {
        hint: 'Do not send it again.',
      });
    }
  }
}

function createUnknownUrlError(): FabricError {
  return new FabricError('NOT_FOUND', 'No saga has this callback URL.', {
    hint: 'Use the URL exactly as the saga sent it. It expires when the saga is deleted.',
  });
}
