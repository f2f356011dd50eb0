// Creates the tables, sources and capabilities of the fixtures. Only write-format-1.ts runs it.
import type { Api } from '../support/api.ts';
import { loadMariaDb, loadPostgres, loadQdrant, loadRedis, loadSqlite } from './dumps.ts';
import { CSV_CONTENT, type Environment } from './environment.ts';

const ROWS = [1, 2, 3, 4, 5, 6].map((id) => ({ id, name: `item ${id}`, quantity: 10 }));
const COLUMNS = [
  { name: 'id', type: 'long' },
  { name: 'name', type: 'string' },
  { name: 'quantity', type: 'long' },
];

/** The receipts tables as a DBA creates them from the released DDL. */
const RECEIPTS_DDL = {
  postgres: `CREATE TABLE IF NOT EXISTS public.kiwi_saga_receipts (saga uuid NOT NULL, step integer NOT NULL,
    state text NOT NULL, write_order bigint, content text, created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (saga, step));`,
  mariadb: `CREATE TABLE IF NOT EXISTS kiwi_saga_receipts (saga char(36) NOT NULL, step int NOT NULL,
    state varchar(16) NOT NULL, write_order bigint, content longtext,
    created_at datetime NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (saga, step))
    ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;`,
  sqlite: `CREATE TABLE IF NOT EXISTS kiwi_saga_receipts (saga text NOT NULL, step integer NOT NULL, state text NOT NULL,
    write_order integer, content text, created_at text NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (saga, step));`,
};

function buildItemTablesSql(...tables: string[]) {
  const values = ROWS.map(({ id, name, quantity }) => `(${id}, '${name}', ${quantity})`).join(', ');
  const buildTableSql = (table: string) =>
    `CREATE TABLE ${table} (id int PRIMARY KEY, name varchar(40), quantity int); INSERT INTO ${table} VALUES ${values};`;
  return tables.map(buildTableSql).join('');
}

/** A parent table with a value of each stored form, and a child table that its deletes cascade to. */
function buildOrderTablesSql(timestampType: string, binaryType: string, binaryLiteral: string) {
  return `CREATE TABLE orders (id int PRIMARY KEY, total decimal(12,2), ratio double precision, note text,
      placed_at ${timestampType}, due_on date, signature ${binaryType});
    CREATE TABLE order_lines (id int PRIMARY KEY, order_id int, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
    INSERT INTO orders VALUES (1, 19.90, 0.1, 'Zoë''s 𝄞', '2024-05-01 12:00:00.123456', '2024-02-29', ${binaryLiteral});
    INSERT INTO order_lines VALUES (1, 1), (2, 1);`;
}

export async function createTables(environment: Environment) {
  const { adminUrls, sourceUrls, mongoDatabase, restTables } = environment;
  await loadPostgres(
    adminUrls.postgres,
    `${RECEIPTS_DDL.postgres} ${buildOrderTablesSql('timestamptz', 'bytea', `'\\x00ff27'`)}
     ${buildItemTablesSql('items', 'shared_items', 'trigger_items', 'unreceipted_items', 'accounts', 'stock')}
     CREATE FUNCTION do_nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
     CREATE TRIGGER after_write AFTER INSERT OR UPDATE OR DELETE ON trigger_items FOR EACH ROW EXECUTE FUNCTION do_nothing();
     CREATE PROCEDURE adjust_stock(item int, amount int) LANGUAGE sql
       AS 'UPDATE public.stock SET quantity = quantity + amount WHERE id = item'`,
  );
  await loadPostgres(
    adminUrls.pgvector,
    `CREATE EXTENSION vector; ${RECEIPTS_DDL.postgres} ${buildItemTablesSql('items')}
     ALTER TABLE items ADD embedding vector(2) DEFAULT '[0.5,0.25]'`,
  );
  await loadMariaDb(
    adminUrls.mariadb,
    RECEIPTS_DDL.mariadb +
      buildItemTablesSql('items', 'unreceipted_items') +
      buildOrderTablesSql('datetime(6)', 'blob', `x'00ff27'`),
  );
  loadSqlite(
    sourceUrls.sqlite,
    RECEIPTS_DDL.sqlite + buildItemTablesSql('items') + buildOrderTablesSql('datetime', 'blob', `x'00ff27'`),
  );
  for (const name of ['items', 'unreceipted_items'])
    await mongoDatabase.collection(name).insertMany(structuredClone(ROWS));
  restTables.set('items', structuredClone(ROWS));
  await loadRedis(
    sourceUrls.redis,
    ROWS.map(({ id, name, quantity }) => ['HSET', `items:${id}`, 'name', name, 'quantity', String(quantity)]),
  );
  await loadQdrant(
    environment,
    ROWS.map(({ id, ...payload }) => ({ id, payload, vector: [0.5, 0.25] })),
  );
}

/** Registers a source and a capability of each driver. Source "postgres_proxied" connects to `proxiedUrl`. */
export async function registerCatalog(api: Api, { sourceUrls }: Environment, proxiedUrl: string) {
  async function addSource(name: string, type: string, url: string, tables: Record<string, object>, fields = {}) {
    await api.requestOk('POST', '/api/datasources', { name, type, connectionStringTemplate: url, ...fields });
    for (const [tableName, capability] of Object.entries(tables))
      await api.requestOk('POST', '/api/capabilities', { dataSourceName: name, tableName, ...capability });
  }
  const noReceiptsFields = { options: { receipts: false } };
  const declaredFields = { columns: COLUMNS, identityColumn: 'id' };
  const listSqlTables = (prefix: string) =>
    Object.fromEntries(['items', 'orders', 'order_lines'].map((name) => [`${prefix}_${name}`, { sourceName: name }]));

  await addSource('postgres', 'Rdbms', sourceUrls.postgres, {
    ...listSqlTables('postgres'),
    postgres_shared_items: { sourceName: 'shared_items' },
    postgres_trigger_items: { sourceName: 'trigger_items' },
    stock: {},
    adjust_stock: { kind: 'SpWrite' },
  });
  await addSource('postgres_proxied', 'Rdbms', proxiedUrl, { accounts: {} });
  await addSource('pgvector', 'VectorDb', sourceUrls.pgvector, { pgvector_items: { sourceName: 'items' } });
  await addSource('mariadb', 'Rdbms', sourceUrls.mariadb, listSqlTables('mariadb'));
  await addSource('sqlite', 'Rdbms', `Data Source=${sourceUrls.sqlite}`, listSqlTables('sqlite'));
  await addSource('mongo', 'NoSql', sourceUrls.mongo, { mongo_items: { sourceName: 'items', ...declaredFields } });
  for (const name of ['postgres', 'mariadb', 'mongo'] as const) {
    const capability = { sourceName: 'unreceipted_items', ...(name === 'mongo' && declaredFields) };
    const type = name === 'mongo' ? 'NoSql' : 'Rdbms';
    await addSource(
      `${name}_unreceipted`,
      type,
      sourceUrls[name],
      { [`${name}_unreceipted_items`]: capability },
      noReceiptsFields,
    );
  }
  await addSource('redis', 'NoSql', sourceUrls.redis, { redis_items: { sourceName: 'items:*', columns: COLUMNS } });
  await addSource('rest', 'Rest', sourceUrls.rest, { rest_items: { sourceName: 'items', ...declaredFields } });
  const qdrantTables = { qdrant_items: { sourceName: 'items' } };
  await addSource('qdrant', 'VectorDb', sourceUrls.qdrant, qdrantTables, { subType: 'Qdrant' });
  await addSource('service', 'Rest', sourceUrls.service, {}, { password: 'service-token' });
  const soapOperations = { Reserve: { kind: 'SpWrite' }, Release: { kind: 'SpWrite' } };
  await addSource('soap', 'Soap', `${sourceUrls.service}/erp.wsdl`, soapOperations);
  await addSource('s3', 'Cloud', sourceUrls.s3, { s3_people: { sourceName: 'people.csv' } });
  const upload = { fileName: 'people.csv', contentBase64: Buffer.from(CSV_CONTENT).toString('base64') };
  await addSource('file', 'File', (await api.requestOk('POST', '/api/files', upload)).relativePath, {
    file_people: {},
  });
  await addSource(
    'sqlserver',
    'Rdbms',
    sourceUrls.sqlserver,
    { sqlserver_items: { sourceName: 'items' } },
    noReceiptsFields,
  );
}
