import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Source } from '#catalog';
import type { Consumer, IncomingMessage, MessageDisposition } from '#connector';
import { FabricError } from '#errors';
import { createThrottledErrorLogger, databaseClock, type Logger } from '#runtime';
import { type ActiveTrigger, CONSUMER_ERROR_TTL_MS, type TriggerRepository } from '../store/trigger.repository.ts';
import type { TriggeredSagaStarter } from './triggered-saga-starter.ts';

/** Enough to fill the group commit's batches. */
const MAX_UNACKNOWLEDGED_MESSAGES = 200;
const RETRY_DELAY_MS = 250;
const MAX_REASON_LENGTH = 2000;
const MAX_LISTED_ISSUES = 10;

/** This node's consumer of one trigger's queue. */
export class TriggerConsumer {
  private readonly consumer?: Consumer;
  private readonly logError: (error: unknown) => void;
  /** Retries one message at a time, so that waiting messages add little load to a full or failing database. */
  private readonly runRetry = pLimit(1);
  private brokerError?: string;
  /** Why the waiting messages cannot start their sagas. */
  private submissionError?: string;
  private unsavedRejection?: string;
  private savedError: { readonly text?: string; readonly savedAt: number } = { savedAt: 0 };

  constructor(
    readonly trigger: ActiveTrigger,
    readonly source: Source | undefined,
    private readonly starter: TriggeredSagaStarter,
    private readonly logger: Logger,
  ) {
    this.logError = createThrottledErrorLogger(`The trigger of "${trigger.name}"`, logger);
    this.consumer = source?.connector.broker?.consume(trigger.queue, {
      concurrency: MAX_UNACKNOWLEDGED_MESSAGES,
      handleMessage: (message, signal) => this.handleMessage(message, signal),
      onStatus: (errorMessage) => {
        this.brokerError = errorMessage;
        if (errorMessage) this.logError(errorMessage);
      },
    });
    if (!this.consumer)
      this.brokerError = source?.connector.unavailableReason ?? `There is no Queue source "${trigger.dataSource}".`;
  }

  async close(): Promise<void> {
    await this.consumer?.close();
  }

  /** Stores the errors that the definition shows, if they have changed or are about to expire. */
  async saveErrors(repository: TriggerRepository): Promise<void> {
    const { trigger, unsavedRejection, savedError } = this;
    if (unsavedRejection) await repository.setLastRejection(trigger, unsavedRejection);
    if (this.unsavedRejection === unsavedRejection) this.unsavedRejection = undefined;

    const cause = this.brokerError ?? this.submissionError;
    const text = cause && `The trigger cannot consume the queue "${trigger.queue}". ${cause}`;
    const savedAt = performance.now();
    if (text === savedError.text && (!text || savedAt - savedError.savedAt < CONSUMER_ERROR_TTL_MS / 5)) return;
    await repository.setConsumerError(trigger, text);
    this.savedError = { text, savedAt };
  }

  /** Keeps `message` unacknowledged until its saga is durable, it is rejected, or `signal` aborts. */
  private async handleMessage(message: IncomingMessage, signal: AbortSignal): Promise<MessageDisposition> {
    let disposition = await this.tryStartSaga(message, signal);
    while (!disposition) {
      disposition = await this.runRetry(async () => {
        const retryDisposition = await this.tryStartSaga(message, signal);
        if (!retryDisposition) await sleep(RETRY_DELAY_MS, undefined, { signal });
        return retryDisposition;
      }).finally(() => {
        if (signal.aborted) this.submissionError = undefined;
      });
    }
    return disposition;
  }

  /** Returns undefined after an error that may be transient. */
  private async tryStartSaga(message: IncomingMessage, signal: AbortSignal): Promise<MessageDisposition | undefined> {
    signal.throwIfAborted();
    try {
      const sagaId = await this.starter.startSaga(this.trigger, this.source!, message, signal);
      this.submissionError = undefined;
      return sagaId === undefined ? undefined : { kind: 'accepted', sagaId };
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof FabricError && error.status < 429) return this.rejectMessage(message, error);
      this.logError(error);
      this.submissionError = error instanceof FabricError ? error.message : "The node's log has the cause.";
      return undefined;
    }
  }

  private rejectMessage({ id }: IncomingMessage, error: FabricError): MessageDisposition {
    const issues = error.issues.slice(0, MAX_LISTED_ISSUES);
    const details = issues.map(({ detail, pointer }) => `${detail} (at ${pointer})`).join(' ');
    const reason = truncateReason(details || error.message);
    // A detail may quote the body, which the definition's readers may have no right to see.
    const locations = issues.map(({ code, pointer }) => `${code} at ${pointer}`).join(', ');
    const summary = locations ? `${locations}. The details are stored with the message.` : error.message;
    const time = new Date(databaseClock.now()).toISOString();
    this.unsavedRejection = `A message was rejected at ${time}: ${truncateReason(summary)}`;
    this.logger.warn({ definition: this.trigger.name, messageId: id, code: error.code }, 'A message was rejected');
    return { kind: 'rejected', reason };
  }
}

function truncateReason(reason: string): string {
  return reason.slice(0, MAX_REASON_LENGTH).toWellFormed();
}
