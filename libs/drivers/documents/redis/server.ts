import type { Socket } from 'node:net';
import { Redis, type RedisOptions } from 'ioredis';
import {
  findUnsupportedRedisMode,
  LivenessMonitor,
  parseRedisConfig,
  PROBE_TIMEOUT_MS,
  type ProbeResult,
  parseConnectionString,
  assertScheme,
} from '#connections';
import type { SourceConfig } from '#connector';
import { ConnectionUsageTracker } from '../connection-usage-tracker.ts';
import { awaitWithDeadline, CONNECT_TIMEOUT_MS, createTimeoutError, getRemainingMs } from '../../base/deadline.ts';
import { formatErrorSentence, markInDoubt, SourceError } from '../../base/errors.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';

/** Error replies from a temporarily unavailable server. */
const UNAVAILABLE_REPLY = /^(?:LOADING|BUSY|READONLY|MASTERDOWN|OOM|MISCONF|NOREPLICAS)\b/;

export type RedisCommand = [command: string, ...args: (string | Buffer | number)[]];

/** One lazily opened connection, which is reopened after it closes. A command is never sent twice. */
export class RedisServer {
  readonly maskedConnectionString: string;
  readonly location: string;
  readonly usageTracker = new ConnectionUsageTracker(() => this.disconnect());
  private readonly options: RedisOptions;
  private connection?: Promise<Redis>;

  constructor(config: SourceConfig) {
    assertScheme(config, 'redis', 'rediss');
    const connectionString = parseConnectionString(config);
    const address = parseRedisConfig(connectionString);
    this.maskedConnectionString = connectionString.masked;
    this.location = `redis://${address.host.toLowerCase()}:${address.port}/${address.db}`;
    this.options = {
      ...address,
      protocol: 2,
      lazyConnect: true,
      retryStrategy: null,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      connectTimeout: CONNECT_TIMEOUT_MS,
    };
  }

  /**
   * Sends `commands` as one pipeline and returns their replies, with strings as `Buffer`s. Throws only `SourceError`.
   */
  async sendCommands(deadline: number, commands: readonly RedisCommand[], isWrite = false): Promise<unknown[]> {
    const connection = (this.connection ??= this.connect());
    const redis = await awaitWithDeadline(connection, deadline);
    if (getRemainingMs(deadline) <= 0) throw createTimeoutError();
    if (redis.status !== 'ready') throw new SourceError('disconnected', 'The connection is closed.');
    const pipeline = redis.pipeline();
    for (const [command, ...args] of commands) pipeline.callBuffer(command, args);
    try {
      const replies = (await awaitWithDeadline(pipeline.exec(), deadline)) ?? [];
      return replies.map(([error, reply]) => {
        // A key that is not a hash is treated as a missing row.
        if (error && !error.message.startsWith('WRONGTYPE')) throw error;
        return error ? undefined : reply;
      });
    } catch (error) {
      const message = formatErrorSentence(error);
      if (message.startsWith('READONLY')) this.replaceConnection(connection, redis);
      if ((error as Error).name === 'ReplyError') throw createReplyError(message);
      const sourceError = error instanceof SourceError ? error : new SourceError('disconnected', message);
      throw isWrite ? markInDoubt(sourceError) : sourceError;
    }
  }

  /** After a failover, a new connection reaches the new primary. Commands in flight still get their replies. */
  private replaceConnection(connection: Promise<Redis>, redis: Redis): void {
    if (this.connection !== connection) return;
    this.connection = undefined;
    setImmediate(() => void redis.quit().catch(() => redis.disconnect()));
  }

  private async disconnect(): Promise<void> {
    const { connection } = this;
    this.connection = undefined;
    (await connection?.catch(() => undefined))?.disconnect();
  }

  private connect(): Promise<Redis> {
    const forgetConnection = (): void => {
      if (this.connection === connection) this.connection = undefined;
    };
    const connection = openConnection(this.options).then((redis) => {
      const socket = redis.stream as Socket;
      new LivenessMonitor(socket, {
        isAwaitingResponse: () => redis.commandQueue.length > 0,
        onSilentPeer: (error) => socket.destroy(error),
        probe: () => this.probeServer(),
      });
      return redis.on('error', forgetConnection).on('close', forgetConnection);
    });
    connection.catch(forgetConnection);
    return connection;
  }

  /** Redis runs one command at a time, so a server that responds to a new connection is not running the pending command. */
  private async probeServer(): Promise<ProbeResult> {
    const redis = await openConnection({ ...this.options, commandTimeout: PROBE_TIMEOUT_MS });
    // A proxy may respond to PING itself, but it must forward EXISTS.
    await redis.exists(`${RECEIPTS_TABLE}:probe`).finally(() => redis.disconnect());
    return 'lost';
  }
}

export function createReplyError(message: string): SourceError {
  return new SourceError(UNAVAILABLE_REPLY.test(message) ? 'unavailable' : 'rejected', message);
}

async function openConnection(options: RedisOptions): Promise<Redis> {
  const redis = new Redis(options);
  // After a rejected SELECT, the client would only emit the error and continue in database 0.
  const failure = new Promise<never>((_, reject) => redis.on('error', reject).on('error', () => redis.disconnect()));
  const verifyServer = async (): Promise<void> => {
    await redis.connect();
    await redis.ping();
    const mode = await findUnsupportedRedisMode(redis);
    if (mode) throw new Error(`The server is a ${mode} node, which is not supported. Use a standalone Redis server`);
  };
  try {
    await awaitWithDeadline(Promise.race([failure, verifyServer()]), performance.now() + CONNECT_TIMEOUT_MS);
    return redis;
  } catch (error) {
    redis.disconnect();
    const message = formatErrorSentence(error);
    throw Object.assign(new SourceError('unavailable', message), {
      isLoginRejected: /^(?:WRONGPASS|NOAUTH)\b/.test(message),
    });
  }
}
