import { parseConnectionString, parseRedisConfig, type RedisConfig } from '#connections';
import type {
  AttemptOutcome,
  Broker,
  Connector,
  Consumer,
  ConsumerOptions,
  JobClient,
  OutgoingMessage,
  PublicConfig,
  SourceConfig,
  SourceLimits,
  TableSchema,
} from '#connector';
import { stringifyJson } from '#json';
import { readCatalog } from '../../base/read-errors.ts';
import { RedisServer } from '../../documents/redis/server.ts';
import { BullMqConsumer } from './consumer.ts';
import { BullMqJobClient } from './job-client.ts';
import { parseBullMqOptions } from './options.ts';
import { runScript, toAddOutcome } from './run-script.ts';
import { PUBLISH_SCRIPT } from './scripts.ts';

/** Sends the commands of all its queues over one connection. */
export class BullMqConnector implements Connector, Broker {
  readonly broker: Broker = this;
  readonly supportsExchanges = false;
  readonly publicConfig: PublicConfig;
  readonly location: string;
  private readonly redisConfig: RedisConfig;
  private readonly prefix: string;
  private readonly server: RedisServer;
  private readonly jobClients = new Map<string, JobClient>();

  constructor(
    private readonly config: SourceConfig,
    private readonly limits: SourceLimits,
  ) {
    this.prefix = parseBullMqOptions(config.options).prefix;
    this.server = new RedisServer(config);
    this.redisConfig = parseRedisConfig(parseConnectionString(config));
    this.publicConfig = { connectionStringTemplate: this.server.maskedConnectionString, options: config.options };
    this.location = `${this.server.location}#${this.prefix}`;
  }

  validateQueueName(name: string): string | undefined {
    return name.includes(':') ? 'The name of a BullMQ queue cannot contain ":".' : undefined;
  }

  publish({ queue, messageId, data, headers }: OutgoingMessage, timeoutMs: number): Promise<AttemptOutcome> {
    const options = stringifyJson({ jobId: messageId, attempts: 0, ...(headers && { headers }) });
    const args = [`${this.prefix}:${queue}:`, messageId, stringifyJson(data), options];
    return toAddOutcome(runScript(this.server, PUBLISH_SCRIPT, args, timeoutMs));
  }

  consume(queue: string, options: ConsumerOptions): Consumer {
    return new BullMqConsumer(this.redisConfig, this.prefix, queue, options);
  }

  getJobClient(sourceId: string): JobClient {
    return this.jobClients.getOrInsertComputed(
      sourceId,
      () => new BullMqJobClient(this.server, this.prefix, sourceId, this.limits.maxResponseBytes),
    );
  }

  async testConnection(): Promise<void> {
    const ping = readCatalog(this.config.name, (deadline) => this.server.sendCommands(deadline, [['PING']]));
    await this.server.usageTracker.trackOperation(ping);
  }

  discoverTables(): Promise<TableSchema[]> {
    return Promise.resolve([]);
  }

  describeTable(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  close(): Promise<void> {
    return this.server.usageTracker.close();
  }
}
