// Writes the fixtures in format-1/ with a build of commit 2df5a26:
//   npx tsx --conditions=source test/upgrade/write-format-1.ts BUILT_CHECKOUT
// Never run it with a later build: the fixtures stand for what users have already stored.
import assert from 'node:assert/strict';
import { join, resolve } from 'node:path';
import { type Api, buildSagaPath } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startFabric } from '../support/fabric.ts';
import { type Proxy, startProxy } from '../support/proxy.ts';
import { runSql } from '../support/sql.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';
import { writeDumps, writeJsonFixture } from './dumps.ts';
import { startEnvironment } from './environment.ts';
import { createTables, registerCatalog } from './fixture-catalog.ts';

/** Timers must be pending when the dumps are written. They have all expired by the time a test loads the dumps. */
const TIMER_MS = 20_000;
const SLOW_RETRY = { attempts: 5, backoffMs: TIMER_MS };
const WAIT_STEP = { id: 'wait', operation: 'wait', signal: 'resume' };
/** Succeeds or fails with the HTTP status in the signal's body. */
const CONFIRM_STEP = buildCallStep('confirm', {
  actionUrl: '/status/{status}',
  parameters: { status: { $from: 'steps.wait.body.status' } },
});

const environment = await startEnvironment();
const { service, sourceUrls, adminUrls, nodeSettings } = environment;
const launcher = ['sh', '-c', 'exec "$1" "$0"', join(resolve(process.argv[2]!), 'dist/apps/server/start.cjs')];
const node = await startFabric(nodeSettings, launcher);
const proxy: Proxy = await startProxy(sourceUrls.postgres);
const api: Api = node.api;

try {
  await createTables(environment);
  await registerCatalog(api, environment, proxy.toProxyUrl(sourceUrls.postgres));
  await api.requestOk('POST', '/api/virtual-tables', { name: 'people_view', sql: 'SELECT name FROM file_people' });
  const { key: apiKey } = await api.requestOk('POST', '/api/keys', { name: 'checkout', scopes: ['saga'] });
  const initialRows = await readTables();

  await writeWaitingSagas();
  await writeInactiveSagas();
  await writeInterruptedSagas();
  await node.stop('SIGKILL');
  proxy.disconnectAll();

  // A node without a worker leaves the job in the queue, and changes no saga while the responses are recorded.
  await node.start({ KIWI_ROLE: 'api' });
  await api.submit({ sagaId: 'queued', steps: [buildCallStep('queued')] });
  const sagas: Record<string, object> = {};
  for (const { sagaId } of (await api.requestOk('GET', '/api/sagas?limit=1000')).sagas) {
    const { status, steps, gaps } = await api.getSaga(sagaId);
    const { events } = await api.requestOk('GET', `${buildSagaPath(sagaId)}/events`);
    sagas[sagaId] = {
      status,
      steps: steps.map(({ id, status: stepStatus, output }: any) => ({ id, status: stepStatus, output })),
      gaps: gaps.map(({ stepId, reason, details }: any) => ({ stepId, reason, details })),
      eventTypes: events.map(({ type }: any) => type).join(' '),
    };
  }
  const { capabilities } = await api.requestOk('GET', '/api/capabilities');
  await node.stop();

  writeJsonFixture('responses.json', { apiKey, sagas, capabilities, initialRows });
  writeJsonFixture('source-urls.json', { ...sourceUrls, postgres_proxied: proxy.toProxyUrl(sourceUrls.postgres) });
  await writeDumps(environment, node.dataDir);
} finally {
  await node.destroy();
  await Promise.all([proxy.close(), environment.destroy()]);
}

async function readTables() {
  const rowsByTable: Record<string, unknown> = {};
  for (const { tableName, kind, dataSourceName } of (await api.requestOk('GET', '/api/capabilities')).capabilities) {
    if (kind !== 'Table' || dataSourceName === 'sqlserver') continue;
    rowsByTable[tableName] = (
      await api.requestOk('POST', '/api/query', { sql: `SELECT * FROM ${tableName} ORDER BY id` })
    ).rows;
  }
  return rowsByTable;
}

function buildIncrement(id: string, table: string, rowId: number | object, fields: object = {}) {
  return {
    id,
    operation: 'update',
    table,
    setClauses: { quantity: { $increment: 5 } },
    filter: { id: rowId },
    ...fields,
  };
}

async function submitUntilWaiting(request: object) {
  const sagaId = await api.submit(request);
  await waitUntil(async () => {
    const saga = await api.getSaga(sagaId);
    assert.equal(saga.steps.find(({ id }: any) => id === 'wait').status, 'waiting', JSON.stringify(saga));
  });
}

/** Sagas that have written and wait for a signal: two per writer, on rows 1 to 3 and 4 to 6 of its table. */
async function writeWaitingSagas() {
  const { capabilities } = await api.requestOk('GET', '/api/capabilities');
  for (const { tableName: table } of capabilities) {
    if (!table.endsWith('_items') || table === 'sqlserver_items') continue;
    for (const [outcome, firstId] of [
      ['succeeds', 1],
      ['fails', 4],
    ] as const) {
      const vector = table === 'qdrant_items' && { vector: [0.5, 0.25] };
      const writes = [
        {
          id: 'insert',
          operation: 'insert',
          table,
          payload: { id: 10 + firstId, name: 'new', quantity: 1, ...vector },
        },
        { id: 'set', operation: 'update', table, setClauses: { name: 'renamed' }, filter: { id: firstId } },
        buildIncrement('increment', table, firstId + 1),
        { id: 'delete', operation: 'delete', table, filter: { id: firstId + 2 } },
      ];
      const wait = { ...WAIT_STEP, dependsOn: writes.map(({ id }) => id) };
      // Concurrent writes share a transaction.
      const steps = [
        ...(table === 'postgres_shared_items' ? writes : chainSteps(...writes)),
        ...chainSteps(wait, buildIncrement('after_wait', table, 10 + firstId), CONFIRM_STEP),
      ];
      await submitUntilWaiting({ sagaId: `${table}-${outcome}`, steps });
    }
  }
  const sharedTransactions = await runSql(
    adminUrls.postgres,
    'SELECT FROM kiwi_saga_receipts GROUP BY xmin::text HAVING count(*) > 1',
  );
  assert.notEqual(sharedTransactions.length, 0, 'No receipts were written in a shared transaction.');

  const cascades = ['postgres', 'mariadb', 'sqlite'].map((source) => ({
    id: source,
    operation: 'delete',
    table: `${source}_orders`,
    filter: { id: 1 },
  }));
  await submitUntilWaiting({ sagaId: 'cascades', steps: chainSteps(...cascades, WAIT_STEP) });
  const forEach = buildIncrement('each', 'stock', { $from: 'item' }, { forEach: [1, 2, 99], optional: true });
  const skipped = buildCallStep('skipped', { when: { 'saga.id': 'another' } });
  await submitUntilWaiting({ sagaId: 'for-each', steps: chainSteps(forEach, skipped, WAIT_STEP) });

  const customCompensations = chainSteps(
    {
      id: 'sql',
      operation: 'rawsql',
      dataSource: 'postgres',
      actionSql: 'UPDATE stock SET quantity = quantity + @amount WHERE id = 3',
      compensationSql: 'UPDATE stock SET quantity = quantity - @amount WHERE id = 3',
    },
    {
      id: 'procedure',
      operation: 'execute',
      table: 'adjust_stock',
      spParameters: { item: 4, amount: 7 },
      compensationTable: 'adjust_stock',
      compensationSpParameters: { item: 4, amount: -7 },
    },
    {
      id: 'soap',
      operation: 'execute',
      table: 'Reserve',
      spParameters: { sku: 'KIWI' },
      compensationTable: 'Release',
      compensationSpParameters: { reservationId: { $from: 'steps.soap.out.reservationId' } },
    },
    buildCallStep('charge', { compensationHeaders: { 'x-api-key': 'header-secret' } }),
    WAIT_STEP,
  );
  await api.requestOk('PUT', '/api/saga-definitions/custom', { steps: customCompensations });
  await submitUntilWaiting({ sagaId: 'from-definition', definition: 'custom', parameters: { amount: 3 } });
  await api.requestOk('PUT', '/api/saga-definitions/yearly', {
    steps: [buildCallStep('yearly', { actionHeaders: { 'x-api-key': 'definition-secret' } })],
    schedule: { cron: '0 9 1 1 *', timeZone: 'Europe/Berlin' },
  });
}

async function writeInactiveSagas() {
  const buildInsert = (id: number) => ({
    id: 'insert',
    operation: 'insert',
    table: 'stock',
    payload: { id, quantity: 1 },
  });
  await api.run({ sagaId: 'succeeded', name: 'named', steps: [buildInsert(21)] });
  await api.run({ sagaId: 'compensated', steps: [buildInsert(22), buildRejectedStep('insert')] });
  await api.run({
    sagaId: 'no-compensation',
    steps: [buildCallStep('email', { compensationUrl: undefined }), buildRejectedStep('email')],
  });
  await api.run({
    sagaId: 'outcome-unknown',
    steps: [buildCallStep('unknown', { actionUrl: '/status/500', compensationUrl: undefined })],
  });
  service.on('/after_pivot', { status: 402 });
  await api.run({
    sagaId: 'step-failed',
    steps: chainSteps(buildCallStep('pivot', { pivot: true }), buildCallStep('after_pivot')),
  });
  service.on('/refund/undo', { status: 402 });
  await api.run({ sagaId: 'compensation-failed', steps: [buildCallStep('refund'), buildRejectedStep('refund')] });

  const rename = { id: 'set', operation: 'update', table: 'stock', setClauses: { name: 'ours' }, filter: { id: 5 } };
  await submitUntilWaiting({ sagaId: 'conflict', steps: chainSteps(rename, WAIT_STEP) });
  await runSql(adminUrls.postgres, `UPDATE stock SET name = 'theirs' WHERE id = 5`);
  await api.requestOk('POST', `${buildSagaPath('conflict')}/cancel`);
  await api.waitUntilInactive('conflict');
}

/** Sagas that have a pending timer, or an attempt in flight, when the node is killed. */
async function writeInterruptedSagas() {
  await api.submit({ sagaId: 'timer', steps: [{ id: 'wait', operation: 'wait', durationMs: TIMER_MS }] });
  await api.submit({
    sagaId: 'start-at',
    startAt: new Date(Date.now() + TIMER_MS).toISOString(),
    steps: [buildCallStep('late')],
  });
  await submitUntilWaiting({
    sagaId: 'deadline',
    timeoutMs: TIMER_MS,
    steps: chainSteps(buildIncrement('increment', 'stock', 6), WAIT_STEP),
  });
  service.on('/webhook', { status: 503 });
  await api.run({
    sagaId: 'webhook',
    webhookUrl: `${service.url}/webhook`,
    webhookRetry: SLOW_RETRY,
    steps: [buildCallStep('notify')],
  });
  await service.waitForCalls('/webhook');

  service.deferResponses('/held/undo');
  await api.submit({
    sagaId: 'compensating',
    steps: [
      ...chainSteps(buildIncrement('increment', 'accounts', 4), buildCallStep('held')),
      buildRejectedStep('held'),
    ],
  });
  await service.waitForCalls('/held/undo');

  const cases = [
    ['in-doubt-committed', 1, 'pauseReply', 1],
    ['in-doubt-lost', 5, 'pauseRequest', 1],
    ['retrying-lost', 2, 'pauseRequest', 3],
    ['claimed-committed', 3, 'pauseReply', 3],
  ] as const;
  for (const [sagaId, rowId, pauseMethod, attempts] of cases) {
    const breakpoint = proxy[pauseMethod](new RegExp(sagaId));
    const setClauses = { name: sagaId, quantity: { $increment: 5 } };
    await api.submit({
      sagaId,
      steps: [
        buildIncrement('write', 'accounts', rowId, {
          setClauses,
          retry: { ...SLOW_RETRY, attempts },
          compensationRetry: SLOW_RETRY,
        }),
      ],
    });
    await breakpoint.waitUntilReached();
    if (sagaId.startsWith('claimed')) continue;
    const reopenProxy = await proxy.makeUnreachable();
    const retryPattern = attempts === 1 ? /step_settling.*retryAt/ : /retryAt/;
    await waitUntil(async () => assert.match((await api.get(`${buildSagaPath(sagaId)}/events`)).text, retryPattern));
    await reopenProxy();
  }
  await waitUntil(async () => {
    const rows = await runSql(adminUrls.postgres, 'SELECT quantity FROM accounts WHERE id <= 3 ORDER BY id');
    assert.deepEqual(
      rows.map(({ quantity }) => quantity),
      [15, 10, 15],
    );
  });
}
