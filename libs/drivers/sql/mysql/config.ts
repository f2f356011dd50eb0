import type { ConnectionOptions, SslOptions } from 'mysql2';
import {
  parseServerAddress,
  createConnectionStringError,
  parseConnectionString,
  assertKnownSettings,
  assertScheme,
  getSslMode,
  buildTlsOptions,
} from '#connections';
import type { SourceConfig } from '#connector';

export interface MysqlConfig {
  readonly client: ConnectionOptions;
  /** Whether to connect without TLS when the server does not support it. */
  readonly allowsPlaintext: boolean;
  readonly location: string;
  readonly masked: string;
}

const SETTING_NAMES = 'host port database user password sslmode sslrootcert sslcert sslkey allowpublickeyretrieval';
// Settings of other clients, accepted so that their connection strings work.
const IGNORED_SETTINGS =
  'ssl pooling minpoolsize maxpoolsize minimumpoolsize maximumpoolsize connecttimeout connectiontimeout keepalive ' +
  'defaultcommandtimeout persistsecurityinfo allowuservariables charset characterset';
/** Maps MySQL's names of TLS modes to libpq's. */
const SSL_MODE_ALIASES = new Map([
  ['disabled', 'disable'],
  ['none', 'disable'],
  ['preferred', 'prefer'],
  ['required', 'require'],
  ['verifyidentity', 'verifyfull'],
]);

export function parseMysqlConfig(config: SourceConfig): MysqlConfig {
  assertScheme(config, 'mysql', 'mariadb');
  const { settings, masked } = parseConnectionString(config);
  assertKnownSettings(settings, SETTING_NAMES, IGNORED_SETTINGS);
  const { host, port } = parseServerAddress(settings, 3306);
  const database = settings.get('database');
  if (!database) throw createConnectionStringError('names no database');
  const isSocket = host.startsWith('/');
  const configuredMode = isSocket ? 'disable' : getSslMode(settings).replace('_', '');
  const mode = SSL_MODE_ALIASES.get(configuredMode) ?? configuredMode;
  const tls = buildTlsOptions(mode, settings);
  // mysql2 verifies the host name only if `verifyIdentity` is set.
  const ssl = tls && ({ rejectUnauthorized: true, ...tls, verifyIdentity: mode === 'verifyfull' } as SslOptions);
  return {
    client: {
      ...(isSocket ? { socketPath: host } : { host, port }),
      user: settings.get('user') ?? 'root',
      password: settings.get('password'),
      database,
      allowPublicKeyRetrieval: settings.get('allowpublickeyretrieval')?.toLowerCase() === 'true',
      ssl: ssl || undefined,
    },
    allowsPlaintext: mode === 'allow' || mode === 'prefer',
    location: `mysql://${isSocket ? host : host.toLowerCase()}:${port}/${database}`,
    masked,
  };
}
