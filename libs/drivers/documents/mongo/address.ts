import { createConnectionStringError, parseConnectionString, assertScheme } from '#connections';
import { MASK, type SourceConfig } from '#connector';

const URL_PARTS = /^(mongodb(?:\+srv)?):\/\/([^/?]*@)?([\w.,:[\]%-]*)((?:[/?].*)?)$/is;
const DEFAULT_OPTIONS = {
  // The driver would wait 30 s before it reports that no server is available.
  serverselectiontimeoutms: '5000',
  // When a server's heartbeat is silent for the sum of these two, the driver closes all connections to that server.
  heartbeatfrequencyms: '2000',
  connecttimeoutms: '10000',
  // Firewalls silently drop connections that stay idle.
  maxidletimems: '60000',
};
/** The only option that may be repeated. An empty value matches any member. */
const TAG_SETS = 'readpreferencetags';

export interface MongoAddress {
  /** The URL without the user name and password. */
  readonly url: string;
  readonly auth?: { readonly username: string; readonly password?: string };
  readonly masked: string;
  readonly location: string;
  /** Whether the address implies a replica set or a sharded cluster, which support transactions. */
  readonly isCluster: boolean;
}

export function parseMongoAddress(config: SourceConfig): MongoAddress {
  assertScheme(config, 'mongodb', 'mongodb+srv');
  const template = config.connectionStringTemplate.trim();
  const [, scheme = 'mongodb', login = '', hostList, rest] = URL_PARTS.exec(template) ?? [];
  // `parseConnectionString` supports neither a host list nor `mongodb+srv`, so both are replaced for the call.
  const singleHostTemplate = hostList === undefined ? template : `mongodb://${login}hosts${rest}`;
  const { settings, masked, pairs } = parseConnectionString({
    ...config,
    connectionStringTemplate: singleHostTemplate,
  });
  const { host, port, database, user, password, ...options } = Object.fromEntries(settings);
  const hosts = hostList ?? (host && (port ? `${host}:${port}` : host));
  if (!hosts) throw createConnectionStringError('names no host');
  if (!database)
    throw createConnectionStringError('names no database', 'Write it as in mongodb://db.example.com/shop.');
  const query = new URLSearchParams({ ...DEFAULT_OPTIONS, ...options });
  query.delete(TAG_SETS);
  for (const [name, value] of pairs) if (name === TAG_SETS) query.append(name, value);
  const maskedTemplate =
    hostList === undefined
      ? masked
      : masked.replace(/^mongodb(:\/\/(?:[^/?]*@)?)hosts/, (_, prefix) => scheme + prefix + hosts);
  return {
    url: `${scheme.toLowerCase()}://${hosts}/${encodeURIComponent(database)}?${query.toString()}`,
    auth: user === undefined ? undefined : { username: user, password },
    masked: maskedTemplate.replace(/(authMechanismProperties=)[^&;]*/gi, `$1${MASK}`),
    location: `mongodb://${hosts.toLowerCase().split(',').sort().join()}/${database}`,
    isCluster:
      /srv$/i.test(scheme) || hosts.includes(',') || 'replicaset' in options || options.loadbalanced === 'true',
  };
}
