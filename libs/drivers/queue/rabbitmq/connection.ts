import { type ChannelModel, connect, type Options, type SocketOptions } from 'amqplib';
import pTimeout from 'p-timeout';
import {
  assertKnownSettings,
  buildTlsOptions,
  type ConnectionString,
  createConnectionStringError,
  getSslMode,
  parseServerAddress,
} from '#connections';
import { CONNECT_TIMEOUT_MS } from '../../base/deadline.ts';
import { formatErrorSentence, SourceError } from '../../base/errors.ts';

export interface RabbitMqConfig {
  readonly address: Options.Connect;
  readonly tls?: SocketOptions;
}

const SETTING_NAMES = 'host port database user password heartbeat ssl sslmode sslrootcert sslcert sslkey sslpassword';
/** A silent peer is detected after two intervals. */
const DEFAULT_HEARTBEAT_SECONDS = '10';
const CLOSE_TIMEOUT_MS = 1000;

export function parseRabbitMqConfig({ settings, masked }: ConnectionString): RabbitMqConfig {
  assertKnownSettings(settings, SETTING_NAMES, '');
  const heartbeat = settings.get('heartbeat') ?? DEFAULT_HEARTBEAT_SECONDS;
  if (!/^\d{1,4}$/.test(heartbeat)) throw createConnectionStringError('has a heartbeat outside 0 to 9999 seconds');
  const mode = getSslMode(settings);
  const schemeMode = /^amqps:/i.test(masked) ? 'verifyfull' : 'disable';
  const tls = buildTlsOptions(mode === 'prefer' ? schemeMode : mode, settings) || undefined;
  const { host, port } = parseServerAddress(settings, tls ? 5671 : 5672);
  const address = {
    protocol: tls ? 'amqps' : 'amqp',
    hostname: host,
    port,
    username: settings.get('user'),
    password: settings.get('password'),
    // amqplib decodes it.
    vhost: encodeURIComponent(settings.get('database') ?? '/'),
    heartbeat: Number(heartbeat),
  };
  return { address, tls };
}

/** One connection to RabbitMQ. It does not reconnect. */
export class RabbitMqConnection {
  /** Why the broker has stopped reading from this connection, such as `low on disk`. */
  blockedReason?: string;
  /** Aborts when the connection has closed, with the cause as its reason. */
  readonly closeSignal: AbortSignal;

  private constructor(
    readonly model: ChannelModel,
    private readonly socketController: AbortController,
  ) {
    this.closeSignal = socketController.signal;
    // `close` follows each `error`, with the same argument.
    model.on('error', () => {});
    model.on('close', (error) => socketController.abort(error ?? new Error('The connection was closed.')));
    model.on('blocked', (reason) => (this.blockedReason = reason));
    model.on('unblocked', () => (this.blockedReason = undefined));
  }

  /** Throws a `SourceError`. `signal` cancels the attempt, and has no effect on an open connection. */
  static async open({ address, tls }: RabbitMqConfig, signal?: AbortSignal): Promise<RabbitMqConnection> {
    // amqplib only half-closes its socket, which stays open if the peer is silent. Aborting destroys it.
    const socketController = new AbortController();
    const socketOptions = {
      ...tls,
      noDelay: true,
      signal: socketController.signal,
      clientProperties: { connection_name: 'kiwi-fabric' },
    };
    try {
      const model = await pTimeout(connect(address, socketOptions), { milliseconds: CONNECT_TIMEOUT_MS, signal });
      return new RabbitMqConnection(model, socketController);
    } catch (error) {
      socketController.abort();
      const detail = formatErrorSentence(error);
      // The broker closes the connection at this point if it rejects the virtual host, and amqplib omits its reason.
      const isHostRejected = detail.startsWith('Expected ConnectionOpenOk');
      const reason = isHostRejected ? 'The virtual host does not exist, or the user has no access to it.' : detail;
      throw Object.assign(new SourceError('unavailable', `Cannot connect to RabbitMQ: ${reason}`), {
        isLoginRejected: detail.includes('ACCESS_REFUSED'),
      });
    }
  }

  async close(): Promise<void> {
    await pTimeout(this.model.close(), { milliseconds: CLOSE_TIMEOUT_MS }).catch(() => {});
    this.socketController.abort();
  }
}
