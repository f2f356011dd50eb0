import { isIP } from 'node:net';
import type { Redis, RedisOptions } from 'ioredis';
import {
  createConnectionStringError,
  type ConnectionString,
  parseConnectionString,
  assertKnownSettings,
} from './connection-string.ts';
import { parseServerAddress, getSslMode, buildTlsOptions } from './server-address.ts';

export type RedisConfig = Pick<RedisOptions, 'username' | 'password' | 'tls' | 'family'> & {
  readonly host: string;
  readonly port: number;
  readonly db: number;
};

const SETTING_NAMES = 'host port database user password family ssl sslmode sslrootcert sslcert sslkey sslpassword';

export function parseRedisConfig({ settings, masked }: ConnectionString): RedisConfig {
  assertKnownSettings(settings, SETTING_NAMES, '');
  const { host, port } = parseServerAddress(settings, 6379);
  const database = settings.get('database') ?? '0';
  if (!/^\d{1,9}$/.test(database)) throw createConnectionStringError('has a database that is not a number');
  const family = settings.get('family') ?? '0';
  if (!/^[046]$/.test(family)) throw createConnectionStringError('has a family other than 0, 4 or 6');
  const mode = getSslMode(settings);
  const schemeMode = /^rediss:/i.test(masked) ? 'verifyfull' : 'disable';
  const tls = buildTlsOptions(mode === 'prefer' ? schemeMode : mode, settings);
  return {
    host,
    port,
    family: Number(family),
    db: Number(database),
    username: settings.get('user'),
    password: settings.get('password'),
    // Node.js sends SNI only when `servername` is set, and SNI does not allow an IP address.
    tls: tls ? { ...tls, ...(isIP(host) === 0 && { servername: host }) } : undefined,
  };
}

export function parseRedisUrl(url: string): RedisConfig {
  const { settings, masked } = parseConnectionString({ connectionStringTemplate: url });
  return parseRedisConfig({ settings: new Map([['host', 'localhost'], ...settings]), masked });
}

/**
 * Returns the name of the server's mode, unless it is a standalone server. A cluster node would serve only its own
 * share of the keys. HELLO needs no ACL permission; a server that lacks the command is taken to be standalone.
 */
export async function findUnsupportedRedisMode(redis: Redis): Promise<string | undefined> {
  const reply = await redis.call('HELLO').catch((error: Error) => {
    if (error.name !== 'ReplyError') throw error;
    return [];
  });
  const fields = (Array.isArray(reply) ? reply : Object.entries(reply as object)).flat();
  const mode: unknown = fields[fields.indexOf('mode') + 1];
  return mode === 'cluster' ? 'Redis Cluster' : mode === 'sentinel' ? 'Redis Sentinel' : undefined;
}
