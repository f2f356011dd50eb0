import { once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, ConsumeMessage, Options } from 'amqplib';
import pTimeout from 'p-timeout';
import type { Consumer, ConsumerOptions } from '#connector';
import { CONNECT_TIMEOUT_MS } from '../../base/deadline.ts';
import { formatErrorSentence, SourceError } from '../../base/errors.ts';
import { type RabbitMqConfig, RabbitMqConnection } from './connection.ts';
import { type Publication, UNENCODABLE, UNROUTABLE } from './publisher.ts';

export const FAILED_QUEUE_SUFFIX = '.failed';

const ERROR_HEADER = 'x-kiwi-error';
const RETRY_DELAY_MS = 500;
const CLOSE_TIMEOUT_MS = 1000;

type Publish = (publication: Publication) => Promise<void>;

/**
 * Consumes one queue on a connection of its own, because the broker stops reading from a connection that publishes
 * during a resource alarm. It never requeues a single message, since a quorum queue drops a message that it has
 * delivered too often.
 */
export class RabbitMqConsumer implements Consumer {
  private readonly closeController = new AbortController();
  private readonly consumeLoop: Promise<void>;

  constructor(
    private readonly config: RabbitMqConfig,
    private readonly queue: string,
    private readonly options: ConsumerOptions,
    private readonly publish: Publish,
  ) {
    this.consumeLoop = this.consumeUntilClosed();
  }

  close(): Promise<void> {
    this.closeController.abort();
    return this.consumeLoop;
  }

  /** amqplib's `recovery` would restore only a lost connection, and not a closed channel or a cancelled consumer. */
  private async consumeUntilClosed(): Promise<void> {
    const { signal } = this.closeController;
    while (!signal.aborted) {
      let connection: RabbitMqConnection | undefined;
      try {
        connection = await RabbitMqConnection.open(this.config, signal);
        await this.consumeOnConnection(connection);
      } catch (error) {
        if (!signal.aborted) this.options.onStatus(formatErrorSentence(error));
      }
      await connection?.close();
      await sleep(RETRY_DELAY_MS, undefined, { signal }).catch(() => {});
    }
  }

  /** Consumes until the consumer is closed or the deliveries stop, and then throws the cause. */
  private async consumeOnConnection({ model, closeSignal }: RabbitMqConnection): Promise<never> {
    const channelController = new AbortController();
    const signal = AbortSignal.any([this.closeController.signal, closeSignal, channelController.signal]);
    setMaxListeners(0, signal);
    const handlers = new Set<Promise<void>>();
    const channel = await model.createChannel();
    channel.on('error', (error) => channelController.abort(error));
    const onDelivery = (message: ConsumeMessage | null): void => {
      if (!message) return channelController.abort(new Error('The queue was deleted, or its node failed.'));
      if (signal.aborted) return;
      const handler = this.handleDelivery(channel, message, signal)
        .catch((error: unknown) => channelController.abort(error))
        .finally(() => handlers.delete(handler));
      handlers.add(handler);
    };
    try {
      await channel.prefetch(this.options.concurrency);
      await channel.consume(this.queue, onDelivery);
      this.options.onStatus(undefined);
      if (!signal.aborted) await once(signal, 'abort');
      throw signal.reason;
    } finally {
      await Promise.all(handlers);
      // Closing only the connection could overtake the channel's last acknowledgements.
      await pTimeout(channel.close(), { milliseconds: CLOSE_TIMEOUT_MS }).catch(() => {});
    }
  }

  private async handleDelivery(channel: Channel, message: ConsumeMessage, signal: AbortSignal): Promise<void> {
    const id = (message.properties.messageId as string | undefined) || undefined;
    const disposition = await this.options.handleMessage({ id, body: message.content }, signal);
    if (disposition.kind === 'rejected') await this.copyToFailedQueue(channel, message, disposition.reason, signal);
    channel.ack(message);
  }

  /** Retries until the broker has confirmed the copy, or `signal` aborts. */
  private async copyToFailedQueue(
    channel: Channel,
    message: ConsumeMessage,
    reason: string,
    signal: AbortSignal,
  ): Promise<void> {
    const routingKey = this.queue + FAILED_QUEUE_SUFFIX;
    let properties = buildCopyProperties(message, reason);
    for (let hasReportedError = false; ; signal.throwIfAborted()) {
      try {
        await this.publish({ exchange: '', routingKey, content: message.content, properties });
        if (hasReportedError) this.options.onStatus(undefined);
        return;
      } catch (error) {
        const code = error instanceof SourceError ? error.code : undefined;
        if (code === UNROUTABLE) {
          await pTimeout(channel.assertQueue(routingKey, { durable: true }), { milliseconds: CONNECT_TIMEOUT_MS });
        } else if (code === UNENCODABLE && Object.keys(properties).length > 1) {
          properties = { headers: { [ERROR_HEADER]: reason } };
        } else {
          hasReportedError = true;
          this.options.onStatus(`Cannot copy a message to "${routingKey}". ${formatErrorSentence(error)}`);
          await sleep(RETRY_DELAY_MS, undefined, { signal });
        }
      }
    }
  }
}

/**
 * Omits what would make the copy expire (`expiration`), be rejected (`userId` must name the publisher) or reach other
 * queues (`CC`).
 */
function buildCopyProperties({ properties }: ConsumeMessage, reason: string): Options.Publish {
  const headers = { ...properties.headers, CC: undefined, [ERROR_HEADER]: reason };
  return { ...properties, expiration: undefined, userId: undefined, headers };
}
