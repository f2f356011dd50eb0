import { assertScheme, parseConnectionString } from '#connections';
import type {
  AttemptOutcome,
  Broker,
  Connector,
  Consumer,
  ConsumerOptions,
  OutgoingMessage,
  PublicConfig,
  SourceConfig,
  SourceLimits,
  TableSchema,
} from '#connector';
import { appendPointer, FabricError, getErrorMessage } from '#errors';
import { ExactNumber, stringifyJson } from '#json';
import { SourceError } from '../../base/errors.ts';
import { ConnectionUsageTracker } from '../../documents/connection-usage-tracker.ts';
import { parseRabbitMqConfig, type RabbitMqConfig, RabbitMqConnection } from './connection.ts';
import { FAILED_QUEUE_SUFFIX, RabbitMqConsumer } from './consumer.ts';
import { type Publication, RabbitMqPublisher } from './publisher.ts';

/** AMQP allows 255 bytes, and a trigger adds a suffix. */
const MAX_QUEUE_NAME_BYTES = 255 - FAILED_QUEUE_SUFFIX.length;
const COPY_TIMEOUT_MS = 10_000;

export class RabbitMqConnector implements Connector, Broker {
  readonly publicConfig: PublicConfig;
  readonly location: string;
  readonly broker = this;
  readonly supportsExchanges = true;
  private readonly name: string;
  private readonly config: RabbitMqConfig;
  private readonly publisher: RabbitMqPublisher;
  private readonly usageTracker = new ConnectionUsageTracker(() => this.publisher.disconnect());

  constructor(sourceConfig: SourceConfig, { concurrency }: SourceLimits) {
    const { name, options } = sourceConfig;
    assertScheme(sourceConfig, 'amqp', 'amqps');
    const unknownOption = Object.keys(options).find((option) => option !== 'concurrency');
    if (unknownOption !== undefined) {
      throw new FabricError('UNKNOWN_FIELD', `A RabbitMQ source has no option "${unknownOption}".`, {
        pointer: appendPointer('/options', unknownOption),
        hint: 'Valid options are concurrency and rateLimit.',
      });
    }
    const connectionString = parseConnectionString(sourceConfig);
    this.name = name;
    this.config = parseRabbitMqConfig(connectionString);
    const { hostname, port, vhost } = this.config.address;
    this.location = `${hostname}:${port}/${vhost}`;
    this.publicConfig = { connectionStringTemplate: connectionString.masked, options };
    this.publisher = new RabbitMqPublisher(this.config, concurrency);
  }

  async testConnection(): Promise<void> {
    const connection = await RabbitMqConnection.open(this.config).catch((error: unknown) => {
      throw new FabricError('SOURCE_UNAVAILABLE', `Source "${this.name}" is unavailable. ${getErrorMessage(error)}`);
    });
    await connection.close();
  }

  async discoverTables(): Promise<TableSchema[]> {
    return [];
  }

  async describeTable(): Promise<undefined> {
    return undefined;
  }

  validateQueueName(name: string): string | undefined {
    const byteCount = Buffer.byteLength(name);
    if (byteCount > 0 && byteCount <= MAX_QUEUE_NAME_BYTES) return undefined;
    return `The name of a RabbitMQ queue must have 1 to ${MAX_QUEUE_NAME_BYTES} bytes.`;
  }

  async publish(message: OutgoingMessage, timeoutMs: number): Promise<AttemptOutcome> {
    try {
      await this.publishTracked(toPublication(message), timeoutMs);
      return { kind: 'applied' };
    } catch (error) {
      return toFailureOutcome(error);
    }
  }

  consume(queue: string, options: ConsumerOptions): Consumer {
    return new RabbitMqConsumer(this.config, queue, options, (copy) => this.publishTracked(copy, COPY_TIMEOUT_MS));
  }

  close(): Promise<void> {
    return this.usageTracker.close();
  }

  private publishTracked(publication: Publication, timeoutMs: number): Promise<void> {
    return this.usageTracker.trackOperation(this.publisher.publish(publication, performance.now() + timeoutMs));
  }
}

function toPublication({ queue, exchange, routingKey, messageId, data, headers = {} }: OutgoingMessage): Publication {
  // AMQP has no type for a number of arbitrary precision.
  const headerEntries = Object.entries(headers).map(([name, value]) => [
    name,
    value instanceof ExactNumber ? String(value) : value,
  ]);
  return {
    exchange: exchange ?? '',
    routingKey: queue ?? routingKey ?? '',
    content: Buffer.from(stringifyJson(data)),
    properties: { messageId, contentType: 'application/json', headers: Object.fromEntries(headerEntries) },
  };
}

function toFailureOutcome(error: unknown): AttemptOutcome {
  const message = getErrorMessage(error);
  if (!(error instanceof SourceError)) return { kind: 'unknown', message };
  if (error.isPermanent) return { kind: 'failed', message };
  if (error.isLoginRejected) return { kind: 'not_applied', message };
  if (!error.isUnavailable) return { kind: 'unknown', message, transient: 'busy', hasResponse: true };
  return { kind: error.inDoubt ? 'unknown' : 'not_applied', message, transient: 'unreachable' };
}
