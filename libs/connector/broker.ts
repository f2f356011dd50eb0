import type { Json, JsonObject } from '#json';
import type { Consumer, ConsumerOptions } from './consumer.ts';
import type { JobClient } from './job-client.ts';
import type { AttemptOutcome } from './writer.ts';

/** Where a message goes: to `queue`, or else to `exchange` with `routingKey`. */
export interface Destination {
  readonly queue?: string;
  readonly exchange?: string;
  readonly routingKey?: string;
}

export interface OutgoingMessage extends Destination {
  /** The task's idempotency key, so a repeat has the same id. */
  readonly messageId: string;
  /** May hold exact numbers, so it must be serialized with `stringifyJson`. */
  readonly data: Json;
  /** Maps names to scalars. */
  readonly headers?: JsonObject;
}

/** The message broker of a `Queue` source. */
export interface Broker {
  /** Whether a destination may be an `exchange`. */
  readonly supportsExchanges: boolean;
  /** Returns an error message if the broker cannot have a queue named `name`. Does no I/O. */
  validateQueueName(name: string): string | undefined;
  /**
   * Makes one attempt, and never rejects. Returns `applied`, without an output, only on the broker's confirmation, and
   * `failed` for a message that is unroutable or rejected. During an outage it returns `not_applied` if nothing was
   * sent and `unknown` otherwise, both with `transient: 'unreachable'`.
   */
  publish(message: OutgoingMessage, timeoutMs: number): Promise<AttemptOutcome>;
  /** Present if the broker can run `job` steps. `sourceId` separates their results from those of other installations. */
  getJobClient?(sourceId: string): JobClient;
  /** Starts to consume `queue`, and reconnects after an outage until the consumer is closed. */
  consume(queue: string, options: ConsumerOptions): Consumer;
}
