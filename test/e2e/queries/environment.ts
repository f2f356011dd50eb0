import { ADMIN_KEY } from '../../support/fabric.ts';
import { type Database, useStack } from '../../support/stack.ts';

const SALES_SCHEMA = String.raw`
  CREATE TABLE orders (id int PRIMARY KEY, customer_id int, product_id int, total numeric(10,2), placed date);
  INSERT INTO orders VALUES (1, 1, 1, 150, '2024-01-05'), (2, 1, 2, 80, '2024-02-01'), (3, 2, 1, 700, '2024-02-10'),
    (4, 3, 2, 650.5, '2024-03-01'), (5, NULL, 1, NULL, NULL);
  CREATE TABLE kinds (id bigint, exact numeric(38,10), part numeric(2,2), ratio float8, small real, flag bool,
    seen timestamptz, day date, clock time, uid uuid, doc jsonb, bytes bytea, code char(6), note text, list int[]);
  INSERT INTO kinds VALUES (9007199254740993, 1234567890123456789.0123456789, -0.5, 0.1, 0.1, true,
    '2024-02-29 23:30:00.123456-02', '2024-02-29', '08:15:00.5', '6ba7b810-9dad-11d1-80b4-00c04fd430c8',
    '{"n": 12345678901234567890.5}', decode(repeat('00ff', 40), 'hex'), 'AB', E'\uFEFF"Zoë",\r\n\\. and more', '{1,2}');
  INSERT INTO kinds (id, note) VALUES (2, '');
  INSERT INTO kinds (id) VALUES (NULL);
  CREATE TABLE copies AS SELECT *, 'it''s $1 $& -- ["𝄞"]' AS code_like FROM kinds, generate_series(1, 100) copy;
  CREATE TABLE edge_values (id int, nan numeric, fraction numeric, never timestamp, bc date, inf float8, a int, "A" int);
  INSERT INTO edge_values VALUES (1, 1, 1, '2020-01-01', '2020-01-01', 1, 1, 2),
    (2, 'NaN', 0.12345678901, 'infinity', '0044-03-15 BC', 'Infinity', 3, 4);
  CREATE FUNCTION orders_over(minimum numeric, most int DEFAULT 10) RETURNS TABLE (id int, total numeric) LANGUAGE sql
    AS 'SELECT id, total FROM orders WHERE total > minimum ORDER BY id LIMIT most';
  CREATE FUNCTION delete_orders() RETURNS SETOF int LANGUAGE sql AS 'DELETE FROM orders RETURNING id';`;
const CRM_SCHEMA = `
  CREATE TABLE customers (id int PRIMARY KEY, name text, tier text);
  INSERT INTO customers VALUES (1, 'Ada', 'gold'), (2, 'Bo', 'silver'), (3, 'Cy', 'gold');`;
const PRODUCTS = [
  { id: 1, title: 'Box' },
  { id: 2, title: 'Jam' },
];
export const LONG_RUNNING_SQL =
  'SELECT COUNT_BIG(*) FROM GENERATE_SERIES(1, 99999) a, GENERATE_SERIES(1, 99999) b, GENERATE_SERIES(1, 999) c WHERE (a.value ^ b.value) % 7 = c.value % 5';

export const stack = useStack({ TZ: 'Pacific/Auckland', KIWI_QUERY_DISK_BYTES: String(2 ** 23) });
export let sales: Database;

export const runQuery = (sql: string, parameters?: object) =>
  stack.api.requestOk('POST', '/api/query', { sql, parameters });
export const queryRowValues = async (sql: string, parameters?: object) =>
  (await runQuery(sql, parameters)).rows.map(Object.values);
export const getQueryProblem = async (sql: string) => (await stack.api.post('/api/query', { sql })).body;
export const registerCapability = (fields: object) => stack.api.requestOk('POST', '/api/capabilities', fields);
export const fetchQueryResponse = (sql: string, accept: string, signal?: AbortSignal) =>
  fetch(`${stack.fabric.url}/api/query`, {
    method: 'POST',
    headers: { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json', accept },
    body: JSON.stringify({ sql }),
    signal,
  });
export const registerRestResource = (tableName: string, fields: object = {}) =>
  registerCapability({
    dataSourceName: 'service',
    tableName,
    columns: [
      { name: 'id', type: 'int' },
      { name: 'title', type: 'string' },
    ],
    ...fields,
  });

beforeAll(async () => {
  const [salesDatabase, crm] = await Promise.all([
    stack.createDatabase(SALES_SCHEMA),
    stack.createDatabase(CRM_SCHEMA),
  ]);
  sales = salesDatabase;
  await stack.api.addDatabase('sales', sales.url);
  await stack.api.addDatabase('crm', crm.url);
  await registerRestResource('products', { options: { rowsPath: 'data.items' } });
});
beforeEach(() => stack.service.on('/products', { body: { data: { items: PRODUCTS } } }));
