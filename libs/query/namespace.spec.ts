import { Settings } from '#runtime';
import { collectRelationNodes } from '#tsql';
import { openEngine, parseCases } from '../../test/support/tsql.ts';
import { bindStatement } from './binding.ts';
import type { QueryNamespace } from './namespace.ts';

const ID = { name: 'id', type: 'int', isNullable: false };
const buildTable = (source: string, name: string, sourceName: string, columns: object[] = [ID], kind = 'Table') => ({
  name,
  kind,
  source: { name: source },
  schema: { name: sourceName.split('.').at(-1)!.replaceAll('`', ''), sourceName, columns },
});
const namespace = {
  tables: [
    buildTable('shop', 'Orders', 'public.orders', [
      ID,
      { name: 'total', type: 'decimal', precision: 8, scale: 2, isNullable: true },
      { name: 'note', type: 'string', isNullable: true },
    ]),
    buildTable('shop', 'archive_orders', 'archive.orders'),
    buildTable('shop', 'refund', 'public.refund', [], 'SpWrite'),
    buildTable('crm', 'crm_orders', '`crm`.`orders`'),
    buildTable('crm', 'a.b.c', '`crm`.`dotted`'),
  ],
  virtualTables: [
    { name: 'recent', sql: 'DECLARE @min int = 5 SELECT id AS n FROM shop..orders WHERE id > @min' },
    { name: 'broken', sql: 'SELECT nothing FROM orders' },
    { name: 'column_names', sql: 'SELECT COLUMN_NAME FROM INFORMATION_SCHEMA.COLUMNS' },
  ],
} as unknown as QueryNamespace;
const bindSql = (sql: string) => bindStatement(sql, namespace, new Settings({}));

it.each(
  parseCases(`
    SELECT orders.id, dbo.orders.id, shop.dbo.orders.id FROM SHOP.dbo.orders => Orders
    SELECT * FROM [shop]..[orders] => Orders
    SELECT * FROM shop.public.orders => Orders
    SELECT * FROM shop.archive.orders => archive_orders
    SELECT * FROM crm.dbo.crm_orders => crm_orders
    SELECT shop.dbo.orders.total FROM shop..orders, crm..orders => Orders,crm_orders
    SELECT * FROM a.b.c => a.b.c
    WITH orders AS (SELECT 1 AS id) SELECT * FROM crm..orders => crm_orders
    USE shop DECLARE @n int = (SELECT MAX(id) FROM orders) USE crm SELECT @n FROM orders => crm_orders,Orders
    DECLARE @n int SET @n = (SELECT MAX(id) FROM orders) USE crm SELECT @n => Orders
    USE crm SELECT orders.id FROM dbo.orders, recent, shop.archive.orders o => crm_orders,Orders,archive_orders`),
)('resolves %s', (sql, expected) => {
  const { relations } = collectRelationNodes(bindSql(sql).root);

  expect(relations.flatMap((node) => (node.kind === 'scan' ? node.table : [])).join()).toBe(expected);
});

it.each(
  parseCases(`
    SELECT * FROM crm.dbo.archive_orders => There is no table "archive_orders" in the source "crm".
    SELECT * FROM shop.sales.orders => There is no table "sales.orders" in the source "shop".
    USE master SELECT * FROM orders => There is no table "orders" in the source "master".
    SELECT * FROM nowhere.INFORMATION_SCHEMA.TABLES => in the source "nowhere".
    SELECT orders.id FROM shop..orders, crm..orders => "orders" names two tables.
    SELECT * FROM shop..refund => is a procedure that writes`),
)('rejects %s', (sql, message) => {
  expect(() => bindSql(sql)).toThrow(message);
});

it('lists the tables and columns that a statement can read', async () => {
  const engine = await openEngine();
  const runQuery = (sql: string) => engine.formatRows(bindSql(sql));

  expect(await runQuery('SELECT * FROM shop.information_schema.tables ORDER BY TABLE_NAME')).toBe(
    'shop|dbo|archive_orders|BASE TABLE;shop|dbo|Orders|BASE TABLE',
  );
  expect(
    await runQuery(`SELECT TABLES.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_TYPE = 'view' ORDER BY 1`),
  ).toBe('broken;column_names;recent');
  expect(
    (
      await runQuery(`SELECT * FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'orders' OR TABLE_CATALOG IS NULL
      ORDER BY TABLE_NAME, ORDINAL_POSITION`)
    ).split(';'),
  ).toEqual([
    'NULL|dbo|column_names|COLUMN_NAME|1|NULL|YES|varchar|-1|NULL|NULL|NULL',
    'shop|dbo|Orders|id|1|NULL|NO|int|NULL|10|0|NULL',
    'shop|dbo|Orders|total|2|NULL|YES|decimal|NULL|8|2|NULL',
    'shop|dbo|Orders|note|3|NULL|YES|varchar|-1|NULL|NULL|NULL',
    'NULL|dbo|recent|n|1|NULL|YES|int|NULL|10|0|NULL',
  ]);
  engine.close();
});
