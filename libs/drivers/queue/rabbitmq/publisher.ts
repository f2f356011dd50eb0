import type { ConfirmChannel, Options } from 'amqplib';
import pLimit, { type LimitFunction } from 'p-limit';
import pTimeout from 'p-timeout';
import { getRemainingMs } from '../../base/deadline.ts';
import { formatErrorSentence, markInDoubt, SourceError } from '../../base/errors.ts';
import { type RabbitMqConfig, RabbitMqConnection } from './connection.ts';

export interface Publication {
  /** The default exchange, `''`, routes a message to the queue that `routingKey` names. */
  readonly exchange: string;
  readonly routingKey: string;
  readonly content: Buffer;
  readonly properties: Options.Publish;
}

/** The `code` of the `SourceError` for a message that no queue receives. */
export const UNROUTABLE = 'UNROUTABLE';
/** The `code` of the `SourceError` for a message whose properties AMQP cannot represent. */
export const UNENCODABLE = 'UNENCODABLE';

/** Below the broker's default `channel_max` of 2047. */
const MAX_CHANNEL_COUNT = 1000;
const UNSENT_TIMEOUT_MESSAGE = 'The timeout elapsed before the message was sent.';

interface ChannelPool {
  readonly connection: RabbitMqConnection;
  readonly idleChannels: PublishChannel[];
}

/**
 * Publishes persistent, mandatory messages, and waits for their confirmation. A channel carries one message at a time,
 * because the broker rejects a message by closing its channel, which would leave every other message on it in doubt.
 */
export class RabbitMqPublisher {
  private readonly limitConcurrency: LimitFunction;
  private pool?: Promise<ChannelPool>;

  constructor(
    private readonly config: RabbitMqConfig,
    concurrency: number,
  ) {
    this.limitConcurrency = pLimit(Math.min(concurrency, MAX_CHANNEL_COUNT));
  }

  /** Throws a `SourceError`, which is in doubt if a queue may have received the message. */
  publish(publication: Publication, deadline: number): Promise<void> {
    return this.limitConcurrency(async () => {
      const { pool, channel } = await this.acquireChannel(deadline);
      try {
        await channel.publish(publication, deadline);
      } finally {
        pool.idleChannels.push(channel);
      }
    });
  }

  /** Closes the connection. A later `publish` opens another. */
  async disconnect(): Promise<void> {
    const pool = await this.pool?.catch(() => undefined);
    await pool?.connection.close();
  }

  private async acquireChannel(deadline: number): Promise<{ pool: ChannelPool; channel: PublishChannel }> {
    try {
      const pool = await awaitBeforeSending((this.pool ??= this.openPool()), deadline);
      const { blockedReason, model } = pool.connection;
      if (blockedReason) throw new Error(`It blocks publishers: ${blockedReason}`);
      if (getRemainingMs(deadline) <= 0) throw new Error(UNSENT_TIMEOUT_MESSAGE);
      let channel = pool.idleChannels.pop();
      while (channel && !channel.isOpen) channel = pool.idleChannels.pop();
      if (channel) return { pool, channel };
      const newChannel = model.createConfirmChannel().then((opened) => new PublishChannel(opened));
      channel = await awaitBeforeSending(newChannel, deadline).catch((error: unknown) => {
        newChannel.then((lateChannel) => pool.idleChannels.push(lateChannel)).catch(() => {});
        throw error;
      });
      return { pool, channel };
    } catch (error) {
      if (error instanceof SourceError) throw error;
      throw new SourceError('unavailable', `RabbitMQ is unavailable. ${formatErrorSentence(error)}`);
    }
  }

  private async openPool(): Promise<ChannelPool> {
    try {
      const connection = await RabbitMqConnection.open(this.config);
      connection.closeSignal.addEventListener('abort', () => (this.pool = undefined));
      return { connection, idleChannels: [] };
    } catch (error) {
      this.pool = undefined;
      throw error;
    }
  }
}

function awaitBeforeSending<Result>(promise: Promise<Result>, deadline: number): Promise<Result> {
  return pTimeout(promise, { milliseconds: Math.max(getRemainingMs(deadline), 1), message: UNSENT_TIMEOUT_MESSAGE });
}

class PublishChannel {
  isOpen = true;
  private isReturned = false;
  /** The error with which the broker closed this channel. Not set if the whole connection closed. */
  private channelError?: Error;

  constructor(private readonly channel: ConfirmChannel) {
    // The broker returns an unroutable message before it confirms it.
    channel.on('return', () => (this.isReturned = true));
    channel.on('error', (error) => (this.channelError = error));
    channel.on('close', () => (this.isOpen = false));
  }

  async publish({ exchange, routingKey, content, properties }: Publication, deadline: number): Promise<void> {
    const { promise: confirmation, resolve } = Promise.withResolvers<unknown>();
    this.isReturned = false;
    try {
      this.channel.publish(
        exchange,
        routingKey,
        content,
        { ...properties, persistent: true, mandatory: true },
        resolve,
      );
    } catch (error) {
      if (!this.isOpen) throw new SourceError('disconnected', 'The connection to RabbitMQ was lost.');
      throw new SourceError('rejected', `The message cannot be encoded: ${formatErrorSentence(error)}`, UNENCODABLE);
    }
    const confirmError = await pTimeout(confirmation, {
      milliseconds: Math.max(getRemainingMs(deadline), 1),
      fallback: () => this.closeAfterTimeout(),
    });
    if (this.isReturned) {
      const detail = exchange
        ? `Exchange "${exchange}" has no queue bound for the routing key "${routingKey}".`
        : `RabbitMQ has no queue "${routingKey}".`;
      throw new SourceError('rejected', detail, UNROUTABLE);
    }
    if (confirmError) throw this.createConfirmError();
  }

  private closeAfterTimeout(): never {
    this.isOpen = false;
    this.channel.close().catch(() => {});
    throw markInDoubt(new SourceError('unavailable', 'RabbitMQ did not confirm the message before the timeout.'));
  }

  private createConfirmError(): SourceError {
    if (this.channelError)
      return new SourceError('rejected', `RabbitMQ rejected the message. ${formatErrorSentence(this.channelError)}`);
    // After a nack, another bound queue, or a queue that crashed, may still have the message.
    return markInDoubt(
      this.isOpen
        ? new SourceError('transient', 'RabbitMQ sent a nack for the message: a queue is full or has failed.')
        : new SourceError('disconnected', 'The connection to RabbitMQ was lost before the message was confirmed.'),
    );
  }
}
