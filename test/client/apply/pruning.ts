import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { startRedis } from '../../support/redis-server.ts';
import {
  stack,
  shop,
  root,
  runKiwi,
  writeFiles,
  runWithoutEffect,
  applyResources,
  listActions,
} from './environment.ts';

it('prunes only what applies of its own set declared, and nothing that a declared resource uses', async () => {
  await applyResources([{ kind: 'VirtualTable', name: 'other_set', sql: 'SELECT 1 AS one' }], { set: 'other' });
  await rm(join(root, 'shop/crm.json'));
  const rejected = await runWithoutEffect('apply shop --prune');
  await Promise.all(['a-notify.yaml', 'b-views.json'].map((name) => rm(join(root, 'shop', name))));
  const withoutPrune = await runWithoutEffect('apply shop');
  await writeFiles({ 'shop/files/suppliers.csv': 'sku,supplier,lead_days\nKIWI-BOX,Other Orchards,3\n' });

  const { stdout } = await runKiwi('apply shop --prune');

  expect(rejected.stderr).toMatch(/^error: shop\/a-notify\.yaml:14: .*"crm"/);
  expect(withoutPrune.stdout).toBe('0 resources changed, 11 unchanged.\n');
  expect(stdout.split('\n')).toEqual([
    'update DataSource supplier_list',
    'delete Definition notify',
    'delete VirtualTable low_stock',
    'delete DataSource crm',
    '4 resources changed, 10 unchanged.',
    '',
  ]);
  const { rows } = await stack.api.requestOk('POST', '/api/query', {
    sql: 'SELECT supplier, one FROM supplied_stock, other_set',
  });
  expect(rows).toEqual([{ supplier: 'Other Orchards', one: 1 }]);
  expect((await stack.api.requestOk('GET', '/api/files')).files).toHaveLength(1);
  expect((await stack.api.get('/api/datasources/service')).status).toBe(200);
});

it('does not prune a discovered table that was registered outside an apply', async () => {
  const source = { name: 'manual', type: 'Rdbms', connectionStringTemplate: shop.url };
  const applySource = (fields: object) =>
    applyResources([{ kind: 'DataSource', ...source, ...fields }], { set: 'manual', prune: true });
  await applySource({});
  const capability = { dataSourceName: 'manual', tableName: 'manual_stock', sourceName: 'stock' };
  await stack.api.requestOk('POST', '/api/capabilities', capability);

  const discovered = await applySource({ discover: { prefix: 'manual_', tables: ['stock', 'orders'] } });
  const pruned = await applySource({});

  expect(listActions(discovered)).toEqual(['create manual_orders']);
  expect(listActions(pruned)).toEqual(['delete manual_orders']);
});

it('does not prune a discovered Redis table that has become empty', async () => {
  const redis = await startRedis();
  const connection = new Redis(redis.url);
  const source = { kind: 'DataSource', name: 'cache', type: 'NoSql', connectionStringTemplate: redis.url };
  const applySource = async (fields: object) =>
    listActions(await applyResources([{ ...source, ...fields }], { set: 'cache', prune: true }));
  try {
    await connection.hset('carts:1', { total: 5 });
    expect(await applySource({ discover: true })).toEqual(['create cache', 'create carts']);
    await connection.del('carts:1');

    expect(await applySource({ discover: true })).toEqual([]);
    expect(await applySource({})).toEqual(['delete carts']);
    await applyResources([], { set: 'cache', prune: true });
  } finally {
    connection.disconnect();
    await redis.destroy();
  }
});

it('renames a column in a virtual table and in its dependent at once, and prunes dependents first', async () => {
  const buildTables = (column: string) => [
    { kind: 'VirtualTable', name: 'z_outer', sql: `SELECT ${column} FROM inner_table` },
    { kind: 'VirtualTable', name: 'inner_table', sql: `SELECT 1 AS ${column}` },
    { kind: 'VirtualTable', name: 'a_outer', sql: `SELECT ${column} FROM inner_table` },
  ];
  await applyResources(buildTables('a'), { set: 'views' });

  const renamed = await applyResources(buildTables('b'), { set: 'views' });
  const partlyRenamed = await applyResources(buildTables('c').slice(1), { set: 'views' });
  const pruned = await applyResources([], { set: 'views', prune: true });

  expect(listActions(renamed)).toEqual(['update a_outer', 'update inner_table', 'update z_outer']);
  expect(partlyRenamed.body.errors).toMatchObject([{ code: 'IN_USE', pointer: '/resources/0' }]);
  expect(listActions(pruned)).toEqual(['delete z_outer', 'delete inner_table', 'delete a_outer']);
});

it('names the table that is in use when it prunes several, and audits each deletion', async () => {
  const source = { kind: 'DataSource', name: 'copies', type: 'Rdbms', connectionStringTemplate: shop.url };
  const tableNames = ['copy_a', 'copy_b', 'copy_c'];
  const tables = tableNames.map((tableName) => ({
    kind: 'Capability',
    dataSourceName: 'copies',
    tableName,
    sourceName: 'stock',
  }));
  const pruneTables = () => applyResources([source], { set: 'copies', prune: true });
  await applyResources([source, ...tables], { set: 'copies' });

  await applyResources([{ kind: 'VirtualTable', name: 'reader', sql: 'SELECT sku FROM copy_b' }], { set: 'reader' });
  const usedByVirtualTable = await pruneTables();
  await applyResources([], { set: 'reader', prune: true });
  const steps = [
    { id: 'wait', operation: 'wait', signal: 'go' },
    { id: 'read', operation: 'query', sql: 'SELECT sku FROM copy_c', dependsOn: ['wait'] },
  ];
  await stack.api.submit({ sagaId: 'reader', steps });
  const usedBySaga = await pruneTables();
  await stack.api.requestOk('POST', '/api/sagas/reader/cancel', {}, { prefer: 'wait=60' });
  await pruneTables();

  expect([usedByVirtualTable.body.detail, usedBySaga.body.detail]).toEqual([
    '"copy_b" cannot be deleted: it is used by the virtual table "reader".',
    '"copy_c" cannot be deleted: it is used by the unfinished saga "reader".',
  ]);
  const { entries } = await stack.api.requestOk('GET', '/api/audit?limit=3');
  expect(entries).toMatchObject(tableNames.toReversed().map((target) => ({ action: 'capability_deleted', target })));
});
