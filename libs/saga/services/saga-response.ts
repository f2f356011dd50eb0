import { Readable } from 'node:stream';
import { databaseClock } from '#runtime';
import { buildSagaResult, type SagaResult } from '../core/index.ts';
import type { SagaInstance } from '../worker/saga-instance.ts';
import type { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { stringifyResultInChunks } from '../worker/executors/result-json.ts';

export type SagaResponse = SagaResult | SagaResultStream;

/** A client that reads nothing for this long loses its connection, so that the saga's memory is released. */
const IDLE_TIMEOUT_MS = 30_000;
const MIN_STREAMED_LOG_LENGTH = 1024 * 1024;

/**
 * Returns the saga's current result. A large result is a stream, which keeps the saga in memory until the stream
 * closes.
 */
export function buildSagaResponse(
  instance: SagaInstance,
  sagas: SagaInstanceCache,
  result = buildSagaResult(instance.saga, instance.state, databaseClock.now()),
): SagaResponse {
  if (instance.stored.logLength - instance.stored.initialEntryLength < MIN_STREAMED_LOG_LENGTH) return result;
  sagas.retain(instance);
  return new SagaResultStream(result).once('close', () => sagas.release(instance));
}

/** Returns `response` with `fields` added to its result. A stream must not have been read yet. */
export function withResultFields(response: SagaResponse, fields: Partial<SagaResult>): SagaResponse {
  return response instanceof SagaResultStream ? response.addFields(fields) : { ...response, ...fields };
}

/** The JSON of a large result, serialized as the client reads it. */
export class SagaResultStream extends Readable {
  readonly sagaId: string;
  readonly status: SagaResult['status'];
  private result?: SagaResult;
  private chunks?: Generator<string, void>;
  private readonly idleTimer = setTimeout(() => this.destroy(), IDLE_TIMEOUT_MS).unref();

  constructor(result: SagaResult) {
    super();
    this.result = result;
    this.sagaId = result.sagaId;
    this.status = result.status;
  }

  addFields(fields: Partial<SagaResult>): this {
    this.result = { ...this.result!, ...fields };
    return this;
  }

  /** A keep-alive connection refers to this stream until its next request, so the stream must drop the result. */
  override _destroy(error: Error | null, callback: (error: Error | null) => void): void {
    clearTimeout(this.idleTimer);
    this.result = this.chunks = undefined;
    callback(error);
  }

  override _read(): void {
    this.idleTimer.refresh();
    this.chunks ??= this.result && stringifyResultInChunks(this.result);
    // A fast client would otherwise keep the event loop busy for the whole result.
    setImmediate(() => this.push(this.chunks?.next().value ?? null));
  }
}
