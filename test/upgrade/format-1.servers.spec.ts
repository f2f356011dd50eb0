// Loads what commit 2df5a26 stored, and opens, resumes and compensates it with the current build. See write-format-1.ts.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { type Api, getGapReasons, buildSagaPath } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { type Fabric, startFabric } from '../support/fabric.ts';
import { loadDumps, readJsonFixture } from './dumps.ts';
import { type Environment, startEnvironment } from './environment.ts';

const recorded = readJsonFixture('responses.json');
const WRITER_TABLES = Object.keys(recorded.initialRows).filter((table) => table.endsWith('_items'));

let environment: Environment;
let dataDirectory: string;
let node: Fabric;
let api: Api;

beforeAll(async () => {
  [environment, dataDirectory] = await Promise.all([startEnvironment(), mkdtemp(join(tmpdir(), 'kiwi-upgrade-'))]);
  await loadDumps(environment, dataDirectory);
  node = await startFabric({ ...environment.nodeSettings, KIWI_DATA_DIR: dataDirectory, KIWI_ROLE: 'api' });
  api = node.api;
});
afterAll(async () => {
  await node?.destroy();
  await Promise.all([environment.destroy(), rm(dataDirectory, { recursive: true, force: true })]);
});

async function selectRows(table: string) {
  return (await api.requestOk('POST', '/api/query', { sql: `SELECT * FROM ${table} ORDER BY id` })).rows;
}

async function selectQuantity(table: string, id: number) {
  return (await selectRows(table)).find((row: any) => row.id === id)?.quantity;
}

async function resumeSaga(sagaId: string, confirmationStatus = 200) {
  await api.requestOk('POST', `${buildSagaPath(sagaId)}/signals/resume`, { status: confirmationStatus });
  return api.waitUntilInactive(sagaId);
}

async function cancelSaga(sagaId: string) {
  await api.requestOk('POST', `${buildSagaPath(sagaId)}/cancel`);
  return api.waitUntilInactive(sagaId);
}

describe('a node without a worker', () => {
  it('reports the recorded result and history of a saga in every status', async () => {
    const statuses = new Set<string>();
    for (const [sagaId, { eventTypes, ...expected }] of Object.entries<any>(recorded.sagas)) {
      const { events } = await api.requestOk('GET', `${buildSagaPath(sagaId)}/events`);
      expect(await api.getSaga(sagaId)).toMatchObject({ sagaId, ...expected });
      expect(events.map(({ type }: any) => type).join(' ')).toBe(eventTypes);
      statuses.add(expected.status);
    }
    expect(statuses.size).toBe(6);
  });

  it.each(WRITER_TABLES)('finds the stored sagas of the table %s', async (table) => {
    const { sagas } = await api.requestOk('GET', `/api/sagas?table=${table}`);

    expect(sagas.map(({ sagaId }: any) => sagaId)).toEqual(
      expect.arrayContaining([`${table}-succeeds`, `${table}-fails`]),
    );
  });

  it('opens the source and the capabilities of each driver', async () => {
    const { dataSources } = await api.requestOk('GET', '/api/datasources');

    expect(dataSources.filter(({ isActive, lastError }: any) => !isActive || lastError)).toEqual([]);
    expect((await api.requestOk('GET', '/api/capabilities')).capabilities).toMatchObject(recorded.capabilities);
  });

  it.each(['file_people', 's3_people'])('queries %s', async (table) => {
    expect(await selectRows(table)).toEqual(recorded.initialRows[table]);
  });

  it('queries a stored virtual table', async () => {
    const { rows } = await api.requestOk('POST', '/api/query', { sql: 'SELECT name FROM people_view ORDER BY name' });

    expect(rows).toEqual([{ name: 'Ada' }, { name: 'Zoë' }]);
  });

  it('accepts a stored API key, which still sees the stored sagas', async () => {
    const storedKeyApi = api.withKey(recorded.apiKey);
    const listSagaIds = async (caller: typeof api) =>
      (await caller.requestOk('GET', '/api/sagas')).sagas.map(({ sagaId }: any) => sagaId);

    expect(await storedKeyApi.requestOk('GET', '/api/me')).toMatchObject({ name: 'checkout', team: 'default' });
    expect(await listSagaIds(storedKeyApi)).toEqual(await listSagaIds(api));
  });
});

describe('a node with a worker', () => {
  beforeAll(async () => {
    await node.stop();
    await node.start({ KIWI_ROLE: 'all' });
  });

  it('runs the queued job', async () => {
    const [, jobKey] = readJsonFixture('queue.json').find((command: string[]) =>
      command.some((argument) => argument.startsWith('queued')),
    );
    const redis = new Redis(environment.queueUrl);

    await waitUntil(async () => expect(await redis.hget(jobKey, 'returnvalue')).toContain('queued')).finally(() =>
      redis.disconnect(),
    );

    expect((await api.waitUntilInactive('queued')).status).toBe('succeeded');
    expect(environment.service.listCalls('/queued')).toMatchObject([
      { headers: { authorization: 'Bearer service-token' } },
    ]);
  });

  it.each(WRITER_TABLES)('finishes one saga on %s and compensates another', async (table) => {
    const [first, second, , ...untouched] = recorded.initialRows[table];

    const results = [await resumeSaga(`${table}-succeeds`), await resumeSaga(`${table}-fails`, 402)];

    expect(results).toMatchObject([
      { status: 'succeeded', gaps: [] },
      { status: 'compensated', gaps: [], errorMessage: expect.stringContaining('402') },
    ]);
    expect(await selectRows(table)).toEqual([
      { ...first, name: 'renamed' },
      { ...second, quantity: 15 },
      ...untouched,
      expect.objectContaining({ id: 11, name: 'new', quantity: 6 }),
    ]);
  });

  it('restores deleted rows and their cascades', async () => {
    expect(await cancelSaga('cascades')).toMatchObject({ status: 'compensated', gaps: [] });

    for (const source of ['postgres', 'mariadb', 'sqlite']) {
      for (const table of [`${source}_orders`, `${source}_order_lines`])
        expect(await selectRows(table)).toEqual(recorded.initialRows[table]);
    }
  });

  it.each([
    ['in-doubt-committed', 1, 'succeeded', 15],
    ['in-doubt-lost', 5, 'compensated', 10],
    ['retrying-lost', 2, 'succeeded', 15],
    ['claimed-committed', 3, 'succeeded', 15],
    ['compensating', 4, 'compensated', 10],
  ])('resolves the interrupted saga %s', async (sagaId, rowId, status, quantity) => {
    expect(await api.waitUntilInactive(sagaId)).toMatchObject({ status, gaps: [] });
    expect(await selectQuantity('accounts', rowId)).toBe(quantity);
  });

  it('compensates the items of a forEach', async () => {
    expect(await cancelSaga('for-each')).toMatchObject({ status: 'compensated', gaps: [] });
    expect([await selectQuantity('stock', 1), await selectQuantity('stock', 2)]).toEqual([10, 10]);
  });

  it('runs the SQL, procedure, SOAP and HTTP compensations of a saga from a definition', async () => {
    expect(await cancelSaga('from-definition')).toMatchObject({ status: 'compensated', gaps: [] });

    expect([await selectQuantity('stock', 3), await selectQuantity('stock', 4)]).toEqual([10, 10]);
    expect(environment.service.listCalls('/erp')).toMatchObject([{ body: expect.stringMatching(/reservationId>42</) }]);
    expect(environment.service.listCalls('/charge/undo')).toMatchObject([
      { headers: { 'x-api-key': 'header-secret' } },
    ]);
  });

  it('runs a stored definition and keeps its schedule', async () => {
    expect(await api.run({ definition: 'yearly' })).toMatchObject({ status: 'succeeded', version: 1 });

    expect(environment.service.listCalls('/yearly').at(-1)!.headers['x-api-key']).toBe('definition-secret');
    expect((await api.get('/api/saga-definitions/yearly')).text).toMatch(/"nextRunAt":"\d{4}-01-01T08:00/);
  });

  it('fires the timers that expired during the upgrade', async () => {
    expect((await api.waitUntilInactive('timer')).status).toBe('succeeded');
    expect((await api.waitUntilInactive('start-at')).status).toBe('succeeded');
    expect((await api.waitUntilInactive('deadline')).status).toBe('compensated');
    expect(await selectQuantity('stock', 6)).toBe(10);
    const [delivery] = await environment.service.waitForCalls('/webhook');
    expect(JSON.parse(delivery!.body)).toMatchObject({ sagaId: 'webhook', status: 'succeeded' });
  });

  it.each([
    ['conflict', 'set', 'force', 'compensated', {}],
    ['compensation-failed', 'refund', 'retry', 'compensated', {}],
    ['outcome-unknown', 'unknown', 'not_applied', 'compensated', {}],
    ['step-failed', 'after_pivot', 'retry', 'succeeded', {}],
    ['no-compensation', 'email', 'accept', 'compensated_with_gaps', { email: 'no_compensation' }],
  ])('repairs the gap of saga %s', async (sagaId, stepId, action, status, remainingGaps) => {
    const result = await api.repairGap(sagaId, stepId, { action });

    expect([result.status, getGapReasons(result)]).toEqual([status, remainingGaps]);
  });

  it('returns the stored result when a finished saga is submitted again', async () => {
    const { request } = await api.requestOk('GET', `${buildSagaPath('succeeded')}/submission`);

    expect(await api.run(request)).toMatchObject({ status: 'succeeded', steps: [{ attempts: 1 }] });
  });
});
