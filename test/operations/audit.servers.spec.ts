import { tmpdir } from 'node:os';
import { AUDIT_ACTIONS } from '../../libs/auth/audit/audit-log.ts';
import { CLI_SCRIPT, getProcessOutput } from '../client/kiwi.ts';
import { type Api, buildSagaPath } from '../support/api.ts';
import { ADMIN_KEY, type Fabric, startFabric } from '../support/fabric.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { startRedis } from '../support/redis-server.ts';
import { type Service, startService } from '../support/service.ts';
import { dumpDatabase, runSql } from '../support/sql.ts';
import { buildCallStep, buildRejectedStep } from '../support/steps.ts';
import { waitUntil } from '../support/wait-until.ts';

const SECRET = 'planted-secret';
const WAIT_STEPS = [{ id: 'wait', operation: 'wait', signal: 'go' }];
const GAP_STEPS = [buildCallStep('charge', { compensationUrl: '/status/400' }), buildRejectedStep('charge')];

let postgres: Awaited<ReturnType<typeof startPostgres>>;
let redis: Awaited<ReturnType<typeof startRedis>>;
let service: Service;
let fabric: Fabric;
/** Uses the key "ops". */
let api: Api;

beforeAll(async () => {
  [postgres, redis, service] = await Promise.all([startPostgres(), startRedis(), startService()]);
  fabric = await startFabric({ DATABASE_URL: postgres.getUrl(), REDIS_URL: redis.url });
  api = fabric.api.withKey((await fabric.api.requestOk('POST', '/api/keys', { name: 'ops', scopes: ['admin'] })).key);
  await fabric.api.addService('service', service.url);
});
afterAll(async () => {
  await fabric?.destroy();
  await Promise.all([postgres?.destroy(), redis?.destroy(), service?.close()]);
});

const readPage = (query: string) => api.requestOk('GET', `/api/audit?${query}`);

/** Runs `makeChanges`, and returns the new entries, oldest first, as `[action, target, changedFields, details]`. */
async function collectEntries(makeChanges: () => Promise<unknown>) {
  const previousCount = (await readPage('limit=1000')).entries.length;
  await makeChanges();
  const entries: any[] = (await readPage('limit=1000')).entries.toReversed().slice(previousCount);
  expect(entries.filter(({ by }) => by !== 'ops')).toEqual([]);
  return entries.map(({ action, target, changedFields, details }) => [action, target, changedFields, details]);
}

it('records the changes to sources, capabilities and virtual tables, but no request that changes nothing', async () => {
  const url = await postgres.createDatabase();
  await runSql(url, 'CREATE TABLE stock (sku text PRIMARY KEY)');

  const entries = await collectEntries(async () => {
    await api.addDatabase('shop', url);
    await api.requestOk('PUT', '/api/datasources/SHOP', { description: SECRET, options: { concurrency: 3 } });
    await api.requestOk('PUT', '/api/datasources/shop', await api.requestOk('GET', '/api/datasources/shop'));
    await api.requestOk('POST', '/api/capabilities', {
      dataSourceName: 'shop',
      tableName: 'copy',
      sourceName: 'stock',
    });
    await api.requestOk('PUT', '/api/capabilities/copy', { supportsPaging: false });
    await api.requestOk('PUT', '/api/capabilities/copy', { supportsPaging: false });
    await api.requestOk('DELETE', '/api/capabilities/copy');
    await api.requestOk('POST', '/api/datasources/shop/discover', { register: true });
    await runSql(url, 'ALTER TABLE stock ADD quantity int');
    await api.requestOk('POST', '/api/datasources/shop/discover', { refresh: true });
    await api.requestOk('POST', '/api/virtual-tables', { name: 'skus', sql: 'SELECT sku FROM stock' });
    await api.requestOk('PUT', '/api/virtual-tables/skus', { sql: 'SELECT 1 AS sku' });
    await api.requestOk('DELETE', '/api/virtual-tables/skus');
    await api.requestOk('PUT', '/api/datasources/shop', { isActive: false });
    expect((await api.delete('/api/datasources/shop')).status).toBe(409);
    await api.requestOk('DELETE', '/api/capabilities/stock');
    await api.requestOk('DELETE', '/api/datasources/shop');
  });

  expect(entries.map((entry) => entry.slice(0, 3))).toEqual([
    ['source_created', 'shop', []],
    ['capability_created', 'stock', []],
    ['source_updated', 'shop', ['description', 'options']],
    ['capability_created', 'copy', []],
    ['capability_updated', 'copy', ['supportsPaging']],
    ['capability_deleted', 'copy', []],
    ['capability_updated', 'stock', ['columns']],
    ['virtual_table_created', 'skus', []],
    ['virtual_table_updated', 'skus', ['sql']],
    ['virtual_table_deleted', 'skus', []],
    ['source_updated', 'shop', ['isActive']],
    ['capability_deleted', 'stock', []],
    ['source_deleted', 'shop', []],
  ]);
});

it('records the changes to definitions, keys, storages and files, without their secrets', async () => {
  let key: any;
  let file: any;
  const changedDefinition = { steps: [buildCallStep('call', { actionHeaders: { 'x-token': SECRET } })] };

  const entries = await collectEntries(async () => {
    await api.requestOk('PUT', '/api/datasources/service', { password: SECRET });
    await api.requestOk('PUT', '/api/saga-definitions/call', { steps: [buildCallStep('call')] });
    await api.requestOk('PUT', '/api/saga-definitions/call', changedDefinition);
    await api.requestOk('PUT', '/api/saga-definitions/call', changedDefinition);
    await api.requestOk('DELETE', '/api/saga-definitions/call');
    key = await api.requestOk('POST', '/api/keys', { name: 'reports', scopes: ['query', 'files'] });
    await api.requestOk('PUT', `/api/keys/${key.id}`, { sources: ['service'] });
    await api.requestOk('DELETE', `/api/keys/${key.id}`);
    await api.requestOk('POST', '/api/storages', { id: 'drop', location: tmpdir(), areas: [{ id: 'a', path: 'a' }] });
    await api.requestOk('PUT', '/api/storages/drop', { areas: [{ id: 'b', path: 'b' }] });
    await api.requestOk('DELETE', '/api/storages/drop');
    file = await api.requestOk('POST', '/api/files', { fileName: 'a.csv', contentBase64: btoa('a\n1\n') });
    await api.requestOk('DELETE', `/api/files/${file.fileId}`);
  });

  expect(entries).toEqual([
    ['source_updated', 'service', ['password'], undefined],
    ['definition_created', 'call', [], { version: 1 }],
    ['definition_updated', 'call', ['steps'], { version: 2 }],
    ['definition_deleted', 'call', [], undefined],
    ['key_created', key.id, [], { name: 'reports', scopes: 'query,files' }],
    ['key_updated', key.id, ['sources'], { name: 'reports' }],
    ['key_revoked', key.id, [], { name: 'reports' }],
    ['storage_created', 'drop', [], undefined],
    ['storage_updated', 'drop', ['areas'], undefined],
    ['storage_deleted', 'drop', [], undefined],
    ['file_uploaded', file.fileId, [], { name: 'a.csv' }],
    ['file_deleted', file.fileId, [], { name: 'a.csv' }],
  ]);
  expect(await dumpDatabase(postgres.getUrl())).not.toMatch(new RegExp(`${SECRET}|${key.key}`));
});

it('records each cancel, repair and erasure once, also those of a bulk operation', async () => {
  const operationIds: string[] = [];
  const runBulkOperation = async (action: string) => {
    await api.requestOk('POST', '/api/bulk-operations', { action, filter: { search: 'bulk' }, dryRun: true });
    const { id } = await api.requestOk('POST', '/api/bulk-operations', { action, filter: { search: 'bulk' } });
    operationIds.push(id);
    await waitUntil(async () => expect((await api.get(`/api/bulk-operations/${id}`)).body.status).toBe('completed'));
  };

  const entries = await collectEntries(async () => {
    for (const sagaId of ['waiting', 'bulk-waiting']) await api.submit({ sagaId, steps: WAIT_STEPS });
    for (const sagaId of ['gap', 'bulk-gap']) await api.run({ sagaId, steps: GAP_STEPS });
    await Promise.all([1, 2, 3].map(() => api.requestOk('POST', `${buildSagaPath('waiting')}/cancel`)));
    await api.repairGap('gap', 'charge', { action: 'accept', note: SECRET });
    await api.requestOk(
      'POST',
      '/api/sagas?team=red',
      { sagaId: 'red', steps: WAIT_STEPS },
      { prefer: 'respond-async' },
    );
    await api.requestOk('POST', `${buildSagaPath('red')}/cancel?team=red`);
    const retry = { attempts: 10, backoffMs: 60_000 };
    await api.submit({ sagaId: 'retrying', steps: [buildCallStep('call', { actionUrl: '/status/429', retry })] });
    await waitUntil(async () => expect((await api.getSaga('retrying')).steps[0].nextAttemptAt).toBeDefined());
    await api.repairGap('retrying', 'call', { action: 'stop_retrying' });
    await runBulkOperation('cancel');
    await runBulkOperation('accept');
    await api.waitUntilInactive('waiting');
    await api.requestOk('DELETE', buildSagaPath('waiting'));
  });

  expect(entries).toEqual([
    ['saga_cancelled', 'waiting', [], undefined],
    ['saga_repaired', 'gap', [], { stepId: 'charge', action: 'accept' }],
    ['saga_cancelled', 'red', [], { team: 'red' }],
    ['saga_repaired', 'retrying', [], { stepId: 'call', action: 'stop_retrying' }],
    ['bulk_operation_created', operationIds[0], [], { action: 'cancel', matchedCount: 1 }],
    ['saga_cancelled', 'bulk-waiting', [], undefined],
    ['bulk_operation_created', operationIds[1], [], { action: 'accept', matchedCount: 1 }],
    ['saga_repaired', 'bulk-gap', [], { stepId: 'charge', action: 'accept', bulkOperationId: operationIds[1] }],
    ['saga_erased', 'waiting', [], { team: 'default' }],
  ]);
  const { events } = await api.requestOk('GET', `${buildSagaPath('gap')}/events`);
  expect(events[0]).toMatchObject({ type: 'saga_submitted', by: 'ops' });
});

it('has recorded every action in the tests above', async () => {
  const { entries } = await readPage('limit=1000');

  const missingActions = new Set(AUDIT_ACTIONS).difference(new Set(entries.map(({ action }: any) => action)));

  // A stop needs an operation of several batches, so test/repair asserts its entry.
  expect([...missingActions]).toEqual(['bulk_operation_stopped']);
});

it('makes no change whose entry cannot be stored', async () => {
  await api.requestOk('POST', '/api/storages', { id: 'kept', location: tmpdir(), areas: [{ id: 'a', path: 'a' }] });
  const paths = ['datasources', 'virtual-tables', 'saga-definitions', 'storages', 'files'];
  const readState = () => Promise.all(paths.map((path) => api.requestOk('GET', `/api/${path}`)));
  const stateBefore = await readState();
  await runSql(postgres.getUrl(), 'ALTER TABLE kiwi_audit_entries ADD CONSTRAINT rejects_all CHECK (false) NOT VALID');

  const responses = await Promise.all([
    api.put('/api/datasources/service', { description: 'changed' }),
    api.post('/api/virtual-tables', { name: 'one', sql: 'SELECT 1 AS one' }),
    api.put('/api/saga-definitions/wait', { steps: WAIT_STEPS }),
    api.post('/api/keys', { name: 'unaudited', scopes: ['query'] }),
    api.delete('/api/storages/kept'),
    api.post('/api/files', { fileName: 'a.csv', contentBase64: btoa('a\n1\n') }),
  ]);

  await runSql(postgres.getUrl(), 'ALTER TABLE kiwi_audit_entries DROP CONSTRAINT rejects_all');
  expect(responses.map(({ status }) => status)).toEqual([500, 500, 500, 500, 500, 500]);
  expect(await readState()).toEqual(stateBefore);
  expect((await api.get('/api/keys')).text).not.toContain('unaudited');
});

it('filters and pages the entries, newest first', async () => {
  const { entries } = await readPage('limit=1000');
  const { at } = entries[10];
  const pagedEntries = [];

  for (let page = await readPage('limit=7'); ; page = await readPage(`limit=7&cursor=${page.nextCursor}`)) {
    pagedEntries.push(...page.entries);
    if (page.nextCursor === null) break;
  }

  expect(pagedEntries).toEqual(entries);
  expect((await readPage('by=admin')).entries).toMatchObject([{ target: 'service' }, { action: 'key_created' }]);
  expect((await readPage('target=shop&action=source_updated')).entries).toMatchObject([
    { changedFields: ['isActive'] },
    { changedFields: ['description', 'options'] },
  ]);
  expect((await readPage(`from=${at}&to=${at}`)).entries).toEqual(entries.filter((entry: any) => entry.at === at));
  for (const query of ['action=renamed', 'cursor=x', 'from=yesterday', 'limit=0'])
    expect((await api.get(`/api/audit?${query}`)).status).toBe(422);
});

it('prints the entries through the CLI', async () => {
  const args = [CLI_SCRIPT, 'fabric', 'audit', '--target', 'shop', '--action', 'source_updated'];

  const output = await getProcessOutput(process.execPath, args, {
    env: { KIWI_URL: fabric.url, KIWI_API_KEY: ADMIN_KEY },
  });

  expect(output).toMatch(/ops +source_updated +shop +isActive\n.* ops +source_updated +shop +description, options\n$/);
});
