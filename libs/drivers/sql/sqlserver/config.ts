import type { ConnectionConfiguration } from 'tedious';
import {
  parseServerAddress,
  createConnectionStringError,
  parseConnectionString,
  assertKnownSettings,
  assertScheme,
  buildTlsOptions,
} from '#connections';
import type { SourceConfig } from '#connector';

export interface ClientConfig extends ConnectionConfiguration {
  /** Whether to connect without TLS when the server does not support it. */
  readonly allowsPlaintext: boolean;
}

export interface SqlServerConfig {
  readonly client: ClientConfig;
  readonly location: string;
  readonly masked: string;
}

const SETTING_NAMES =
  'host port database user password encrypt sslmode trustservercertificate hostnameincertificate sslrootcert ' +
  'applicationname applicationintent authentication multisubnetfailover integratedsecurity trustedconnection';
// Settings of other clients, accepted so that their connection strings work.
const IGNORED_SETTINGS =
  'pooling minpoolsize maxpoolsize connecttimeout connectiontimeout timeout commandtimeout persistsecurityinfo ' +
  'multipleactiveresultsets connectretrycount connectretryinterval connectionlifetime loadbalancetimeout enlist ' +
  'poolblockingperiod packetsize workstationid wsid transparentnetworkipresolution typesystemversion';
const AUTHENTICATION_HINT = 'Only SQL Server authentication is supported.';
const BOOLEAN_VALUES: Record<string, boolean> = {
  true: true,
  yes: true,
  mandatory: true,
  false: false,
  no: false,
  optional: false,
};
/** Microsoft's `tcp:host\instance,port`. */
const SERVER_PATTERN = /^(?:tcp:)?([^\\,]*)(?:\\([^,]+))?(?:,\s*(.*))?$/is;

export function parseSqlServerConfig(config: SourceConfig): SqlServerConfig {
  assertScheme(config, 'sqlserver', 'mssql');
  const { settings, masked } = parseConnectionString(config);
  assertKnownSettings(settings, SETTING_NAMES, IGNORED_SETTINGS);
  const [, server = '', instance, explicitPort = settings.get('port')] =
    SERVER_PATTERN.exec(settings.get('host') ?? '') ?? [];
  const address = new Map([['host', server]]);
  if (explicitPort !== undefined) address.set('port', explicitPort);
  const { host, port } = parseServerAddress(address, 1433);
  // An explicit port makes it unnecessary to look up the instance's port.
  const instanceName = explicitPort === undefined ? instance : undefined;
  const [database, userName] = [settings.get('database'), settings.get('user')];
  if (!database) throw createConnectionStringError('names no database');
  if (!userName) throw createConnectionStringError('names no user', AUTHENTICATION_HINT);
  const parseBooleanSetting = (name: string, defaultValue: boolean): boolean => {
    const value = BOOLEAN_VALUES[settings.get(name)?.toLowerCase() ?? String(defaultValue)];
    if (typeof value !== 'boolean')
      throw createConnectionStringError(`has a value for ${name} that is neither true nor false`);
    return value;
  };
  if (['integratedsecurity', 'trustedconnection'].some((name) => /^(true|yes|sspi)$/i.test(settings.get(name) ?? ''))) {
    throw createConnectionStringError('requests Windows authentication', AUTHENTICATION_HINT);
  }
  if (!/^sql ?password$/i.test(settings.get('authentication') ?? 'SqlPassword')) {
    throw createConnectionStringError('has an Authentication other than Sql Password', AUTHENTICATION_HINT);
  }
  const intent = settings.get('applicationintent')?.toLowerCase() ?? 'readwrite';
  if (intent !== 'readwrite' && intent !== 'readonly') {
    throw createConnectionStringError('has an ApplicationIntent other than ReadWrite or ReadOnly');
  }
  const isTlsDisabled = settings.has('sslmode');
  if (isTlsDisabled && settings.get('sslmode')?.toLowerCase() !== 'disable') {
    throw createConnectionStringError('has an sslmode other than disable', 'Use Encrypt and TrustServerCertificate.');
  }
  const isStrict = settings.get('encrypt')?.toLowerCase() === 'strict';
  // With Encrypt=False, Microsoft's client still encrypts the login if the server supports TLS, and does not verify the
  // certificate. tedious cannot encrypt only the login, so the whole connection is encrypted.
  const isTlsOptional = !isStrict && !parseBooleanSetting('encrypt', true);
  return {
    client: {
      server: host,
      allowsPlaintext: isTlsOptional,
      authentication: { type: 'default', options: { userName, password: settings.get('password') ?? '' } },
      options: {
        ...(instanceName ? { instanceName } : { port }),
        database,
        appName: settings.get('applicationname') ?? 'Kiwi Fabric',
        encrypt: !isTlsDisabled && (isStrict ? 'strict' : true),
        readOnlyIntent: intent === 'readonly',
        trustServerCertificate:
          parseBooleanSetting('trustservercertificate', false) || (isTlsOptional && !settings.has('sslrootcert')),
        serverName: settings.get('hostnameincertificate'),
        cryptoCredentialsDetails: buildTlsOptions('verifyfull', settings) || {},
        multiSubnetFailover: parseBooleanSetting('multisubnetfailover', false),
      },
    },
    location: `sqlserver://${`${host}${instanceName ? `\\${instanceName}` : `:${port}`}/${database}`.toLowerCase()}`,
    masked,
  };
}
