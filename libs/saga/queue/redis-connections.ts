import { once } from 'node:events';
import type { Socket } from 'node:net';
import { Redis } from 'ioredis';
import { findUnsupportedRedisMode, LivenessMonitor, parseRedisUrl } from '#connections';
import { getErrorMessage } from '#errors';
import { parseSetting, SettingError } from '#runtime';

const RECONNECT_DELAY_MS = 250;
/** Covers the handshake, and the connections that BullMQ duplicates for commands that block for up to 10 s. */
const SOCKET_TIMEOUT_MS = 12_000;
/** How long a READONLY error marks Redis as unusable. A worker retries a failed write within this time. */
const READ_ONLY_PERIOD_MS = 2000;
/** BullMQ reads the server's version with INFO, and runs Lua scripts on keys that start with `bull:`. */
const REQUIRED_COMMANDS = [['INFO'], ['EVAL', 'return 1', '1', 'bull:permission-check']] as const;

/** The node's connections to the Redis of `REDIS_URL`. */
export class RedisConnections {
  readonly forQueues: Redis;
  readonly forWorkers: Redis;
  private readonly monitors = new Map<Redis, LivenessMonitor>();
  private lastReadOnlyErrorTime = -Infinity;

  constructor(url: string, onError: (error: unknown) => void) {
    const options = {
      ...parseSetting('REDIS_URL', () => parseRedisUrl(url)),
      retryStrategy: () => RECONNECT_DELAY_MS,
      socketTimeout: SOCKET_TIMEOUT_MS,
      // After a failover, a new connection reaches the new primary.
      reconnectOnError: ({ message }: Error) => {
        const isReadOnly = message.includes('READONLY');
        if (isReadOnly) this.lastReadOnlyErrorTime = performance.now();
        return isReadOnly;
      },
    };
    // While Redis is unavailable, jobs are dropped instead of buffered. The sweeper enqueues them again.
    this.forQueues = new Redis({ ...options, enableOfflineQueue: false, commandTimeout: 10_000 });
    this.forWorkers = new Redis({ ...options, maxRetriesPerRequest: null });
    for (const client of [this.forQueues, this.forWorkers]) {
      client.on('error', onError).on('ready', () => this.monitors.set(client, monitorClient(client)));
    }
  }

  /** Throws for a server that is unreachable or cannot run jobs, for which BullMQ would wait or retry forever. */
  async verifyServer(): Promise<void> {
    const redis = this.forQueues;
    if (redis.status !== 'ready') {
      await once(redis, 'ready').catch((error: unknown) => {
        throw new SettingError(`The Redis of REDIS_URL cannot be reached: ${getErrorMessage(error)}`);
      });
    }
    const mode = await findUnsupportedRedisMode(redis);
    if (mode) {
      throw new SettingError(
        `REDIS_URL points to a ${mode} node, which is not supported. ` +
          'Use a standalone Redis server, or unset REDIS_URL to keep jobs in PostgreSQL.',
      );
    }
    for (const [command, ...args] of REQUIRED_COMMANDS) {
      await redis.call(command, ...args).catch((error: unknown) => {
        if (!getErrorMessage(error).startsWith('NOPERM')) return;
        throw new SettingError(
          `The user of REDIS_URL may not run ${command}, which the job queue needs: ${getErrorMessage(error)}. ` +
            'Its ACL needs "~bull:* +@all -@dangerous +info".',
        );
      });
    }
  }

  isReachable(): boolean {
    if (performance.now() - this.lastReadOnlyErrorTime < READ_ONLY_PERIOD_MS) return false;
    return [this.forQueues, this.forWorkers].every(
      (client) => client.status === 'ready' && !this.monitors.get(client)?.isSuspect,
    );
  }

  close(): void {
    for (const client of [this.forQueues, this.forWorkers]) client.disconnect();
  }
}

function monitorClient(client: Redis): LivenessMonitor {
  const socket = client.stream as Socket;
  return new LivenessMonitor(socket, {
    isAwaitingResponse: () => client.commandQueue.length > 0,
    onSilentPeer: (error) => socket.destroy(error),
    sendHeartbeat: () => void client.ping().catch(() => {}),
  });
}
