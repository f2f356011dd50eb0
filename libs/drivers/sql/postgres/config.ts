import { parsePostgresConfig, PostgresEndpoint, parseConnectionString, assertScheme } from '#connections';
import type { SourceConfig } from '#connector';

export interface PostgresSourceConfig {
  readonly endpoint: PostgresEndpoint;
  readonly location: string;
  readonly masked: string;
}

export function parseSourceConfig(config: SourceConfig): PostgresSourceConfig {
  assertScheme(config, 'postgres', 'postgresql');
  const { settings, masked } = parseConnectionString(config);
  const endpoint = new PostgresEndpoint(parsePostgresConfig(settings), false);
  const { host, port, database } = endpoint.config.client;
  const location = `postgres://${host.startsWith('/') ? host : host.toLowerCase()}:${port}/${database}`;
  return { endpoint, location, masked };
}
