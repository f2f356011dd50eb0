import pg from 'pg';
import { parseDatabaseUrl, PostgresEndpoint } from '#connections';
import { getErrorMessage } from '#errors';
import { type DatabaseAddress, parseSetting, SettingError } from '#runtime';

/** Makes the server end a frozen node's transaction, which releases its locks. */
const STARTUP_OPTIONS = '-c idle_in_transaction_session_timeout=10000';

/** The embedded database has one backend behind a local socket, so it needs no TLS, timeouts or probes. */
export function createEmbeddedAddress(url: string): DatabaseAddress {
  const poolOptions = { connectionString: url, ssl: false };
  return {
    isEmbedded: true,
    poolOptions,
    hasSuspectConnection: false,
    createClient: (overrides) => new pg.Client({ ...poolOptions, ...overrides }),
  };
}

/** Parses `DATABASE_URL`, and checks that its server is reachable and gives each connection its own session. */
export async function resolveServerAddress(url: string): Promise<DatabaseAddress> {
  const config = parseSetting('DATABASE_URL', () => parseDatabaseUrl(url, process.env));
  const client = { ...config.client, options: `${STARTUP_OPTIONS} ${config.client.options}` };
  const endpoint = new PostgresEndpoint({ ...config, client }, true);
  const isTransactionPooled = await endpoint.detectTransactionPooling().catch((error: unknown) => {
    throw new SettingError(`The database of DATABASE_URL cannot be reached: ${getErrorMessage(error)}`);
  });
  if (isTransactionPooled) {
    throw new SettingError(
      'DATABASE_URL points to a connection pooler in transaction mode, but nodes need LISTEN and session locks. ' +
        'Use the direct address of the database, or a pooler in session mode.',
    );
  }
  return Object.assign(endpoint, { isEmbedded: false });
}
