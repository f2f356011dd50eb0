export interface TrinoCatalog {
  readonly name: string;
  /** The schema that holds the benchmark's tables. */
  readonly schema: string;
  readonly properties: Readonly<Record<string, unknown>> & { readonly 'connector.name': string };
  /** The statements that Trino runs once, before the first query. */
  readonly setupStatements?: readonly string[];
}

/** Builds the catalog of a database, with join pushdown, long lists of dynamic filter keys, and cached metadata. */
export function buildJdbcCatalog(
  name: string,
  schema: string,
  { username, password }: URL,
  connectorProperties: TrinoCatalog['properties'],
): TrinoCatalog {
  const properties = {
    'connection-user': username,
    'connection-password': password,
    'domain-compaction-threshold': 10_000,
    'join-pushdown.enabled': true,
    'metadata.cache-ttl': '1h',
    ...connectorProperties,
  };
  return { name, schema, properties };
}

export function buildPostgresCatalog(name: string, databaseUrl: string): TrinoCatalog {
  const url = new URL(databaseUrl);
  return buildJdbcCatalog(name, 'public', url, {
    'connector.name': 'postgresql',
    'connection-url': `jdbc:postgresql://${url.host}${url.pathname}`,
    'postgresql.experimental.enable-string-pushdown-with-collate': true,
  });
}
