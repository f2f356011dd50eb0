export {
  createConnectionStringError,
  type ConnectionString,
  parseConnectionString,
  assertKnownSettings,
  assertScheme,
} from './connection-string.ts';
export {
  KEEPALIVE_DELAY_MS,
  LivenessMonitor,
  PROBE_TIMEOUT_MS,
  type ProbeResult,
  SilentPeerError,
} from './liveness-monitor.ts';
export { PostgresClient } from './postgres-client.ts';
export { parseDatabaseUrl, parsePostgresConfig, parseStartupOptions, type PostgresConfig } from './postgres-config.ts';
export { PostgresEndpoint } from './postgres-endpoint.ts';
export { findUnsupportedRedisMode, parseRedisConfig, parseRedisUrl, type RedisConfig } from './redis-config.ts';
export { parseServerAddress, getSslMode, buildTlsOptions } from './server-address.ts';
