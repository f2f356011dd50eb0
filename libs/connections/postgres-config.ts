import { userInfo } from 'node:os';
import type { ClientConfig } from 'pg';
import { type ConnectionString, parseConnectionString, assertKnownSettings } from './connection-string.ts';
import { parseServerAddress, getSslMode, buildTlsOptions } from './server-address.ts';

export interface PostgresConfig {
  readonly client: ClientConfig & { readonly host: string; readonly port: number; readonly database: string };
  /** Whether to connect without TLS when the server does not accept it. */
  readonly allowsPlaintext: boolean;
}

/** Server parameters that a connection string may set by name, besides those in `options`. */
const SERVER_PARAMETERS = new Map([
  ['searchpath', 'search_path'],
  ['statementtimeout', 'statement_timeout'],
  ['locktimeout', 'lock_timeout'],
  ['idleintransactionsessiontimeout', 'idle_in_transaction_session_timeout'],
]);
const SETTING_NAMES =
  'host port database user password sslmode sslrootcert sslcert sslkey sslpassword sslnegotiation channelbinding ' +
  `options applicationname ${[...SERVER_PARAMETERS.keys()].join(' ')}`;
// Settings of other clients, accepted so that their connection strings work. Our pools, timeouts and keepalive replace
// them.
const IGNORED_SETTINGS =
  'ssl pooling minpoolsize maxpoolsize minimumpoolsize maximumpoolsize timeout connecttimeout commandtimeout keepalive ' +
  'includeerrordetail persistsecurityinfo trustservercertificate keepalives keepalivesidle keepalivesinterval ' +
  'keepalivescount tcpusertimeout gssencmode clientencoding fallbackapplicationname targetsessionattrs uselibpqcompat ' +
  'pgbouncer supa connectionlimit pooltimeout noresetonclose';

/** libpq's environment variables, by the setting for which each is the default. */
const ENVIRONMENT_VARIABLES = {
  host: 'PGHOST',
  port: 'PGPORT',
  database: 'PGDATABASE',
  user: 'PGUSER',
  password: 'PGPASSWORD',
  options: 'PGOPTIONS',
  applicationname: 'PGAPPNAME',
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslnegotiation: 'PGSSLNEGOTIATION',
  channelbinding: 'PGCHANNELBINDING',
};

/**
 * Converts `settings` to `pg` options. Sets every field, because `pg` fills an empty field from this process's
 * environment.
 */
export function parsePostgresConfig(settings: ConnectionString['settings']): PostgresConfig {
  assertKnownSettings(settings, SETTING_NAMES, IGNORED_SETTINGS);
  const { host, port } = parseServerAddress(settings, 5432);
  const user = settings.get('user') || 'postgres';
  const isDirectTls = settings.get('sslnegotiation')?.toLowerCase() === 'direct';
  const mode = host.startsWith('/') ? 'disable' : getSslMode(settings);
  const ssl = buildTlsOptions(mode, settings);
  const parameterOptions = [...SERVER_PARAMETERS]
    .filter(([setting]) => settings.has(setting))
    .map(([setting, name]) => `-c ${name}=${settings.get(setting)!.replace(/[\\\s]/g, '\\$&')}`);
  const client = {
    host,
    port,
    user,
    database: settings.get('database') ?? user,
    password: () => settings.get('password') ?? '',
    ssl,
    sslnegotiation: ssl && isDirectTls ? ('direct' as const) : ('postgres' as const),
    enableChannelBinding: settings.get('channelbinding')?.toLowerCase() === 'require',
    application_name: settings.get('applicationname') ?? 'kiwi-fabric',
    options: [settings.get('options') ?? '', ...parameterOptions].join(' ').trimStart(),
  };
  return { client, allowsPlaintext: (mode === 'allow' || mode === 'prefer') && !isDirectTls };
}

/** Parses the URL of the node's own database. Unlike a source's, it takes libpq's defaults from `environment`. */
export function parseDatabaseUrl(url: string, environment: NodeJS.ProcessEnv): PostgresConfig {
  const settings = new Map(parseConnectionString({ connectionStringTemplate: url }).settings);
  for (const [name, variable] of Object.entries(ENVIRONMENT_VARIABLES)) {
    const isInUrl = settings.has(name) || (name === 'sslmode' && settings.has('ssl'));
    if (!isInUrl && environment[variable]) settings.set(name, environment[variable]);
  }
  if (!settings.has('host')) settings.set('host', 'localhost');
  if (!settings.has('user')) settings.set('user', environment.USER || userInfo().username);
  const config = parsePostgresConfig(settings);
  // Without a password, `pg` reads the password file.
  return { ...config, client: { ...config.client, password: settings.get('password') } };
}

/** Returns the server parameters that the startup parameter `options` sets with `-c name=value` or `--name=value`. */
export function parseStartupOptions(options: string): Map<string, string> {
  const matches = options.matchAll(/(?<!\S)(?:-c\s*|--)([^\s=]+)=((?:\\.|[^\s\\])*)/gs);
  return new Map(matches.map(([, name, value]) => [name!.replaceAll('-', '_'), value!.replace(/\\(.)/gs, '$1')]));
}
