import { restDriver } from '../../../libs/drivers/rest/driver.ts';
import { startRestStore } from '../../support/rest-store.ts';
import {
  APPLIED_OUTCOME,
  matchConflict,
  matchFailure,
  createAttemptContext,
  createStepRunner,
} from '../postgres/target.ts';

const columns = ['id long', 'n int', 'updatedAt long']
  .map((pair) => pair.split(' '))
  .map(([name, type]) => ({ name, type, isNullable: true }));
const INITIAL_ROWS = [
  { id: 1, n: 10 },
  { id: 2, n: 20 },
];

let store: Awaited<ReturnType<typeof startRestStore>>;
beforeEach(async () => {
  store = await startRestStore();
  store.tables.set(
    't',
    INITIAL_ROWS.map((row) => ({ ...row })),
  );
});
afterEach(() => store.close());

const getRows = () => store.tables.get('t')!;

async function openSource(options = {}, tableOptions = {}) {
  const connector = await restDriver.open(
    { name: 'shop', connectionStringTemplate: store.url, options },
    { concurrency: 1, maxUndoRows: 100 },
  );
  const table: any = {
    ...(await connector.describeTable('/t', 'Table', { options: tableOptions })),
    columns,
    key: ['id'],
  };
  return { ...createStepRunner(connector), table };
}

/** Records each request as its method and path. */
function recordRequests() {
  const requests: string[] = [];
  store.setInterceptor(
    (request, defaultHandler) => (
      requests.push(`${request.method} ${request.url.pathname}${request.url.search}`),
      defaultHandler(request)
    ),
  );
  return requests;
}

it('writes with POST, PATCH and DELETE, and lists rows only for a filter on a non-key column', async () => {
  const db = await openSource({}, { filterParameters: { n: 'n' } });
  const requests = recordRequests();

  expect((await db.insert(db.table, { n: 30 })).output.rows).toEqual([{ id: 3, n: 30, updatedAt: null }]);
  await db.update(db.table, { n: { $increment: 1 } }, { id: 3 });
  await db.delete(db.table, { n: 31 });

  expect(requests).toEqual(['POST /t', 'GET /t/3', 'GET /t/3', 'PATCH /t/3', 'GET /t?n=31', 'GET /t/3', 'DELETE /t/3']);
});

it('percent-encodes a key so that it stays in one path segment', async () => {
  const db = await openSource();
  const table = { ...db.table, columns: [{ name: 'id', type: 'string' }] };
  const requests = recordRequests();

  expect(await db.delete(table, { id: { $in: ['..', '.', '', '../t/1', '1?a#b', '$&'] } })).toMatchObject(
    matchFailure(/matched 0 rows/),
  );

  expect(requests.sort()).toEqual(['GET /t/%24%26', 'GET /t/..%2Ft%2F1', 'GET /t/1%3Fa%23b']);
});

it('finds rows in an envelope, and a new key in Location', async () => {
  const db = await openSource({}, { rowPath: 'item' });
  store.setInterceptor((request, defaultHandler) => {
    const [status, item] = defaultHandler(request)!;
    return request.method === 'POST' ? [201, undefined, { location: `/t/${(item as any).id}` }] : [status, { item }];
  });

  const step = await db.insert(db.table, { n: 30 });

  expect(step.output.rows).toMatchObject([{ id: 3, n: 30 }]);
  expect([await step.undo(), getRows()]).toEqual([APPLIED_OUTCOME, INITIAL_ROWS]);
});

it('undoes an insert whose Location encodes the key differently', async () => {
  const db = await openSource();
  const table = { ...db.table, columns: [{ name: 'id', type: 'string' }] };
  store.setInterceptor((request, defaultHandler) =>
    request.method === 'POST'
      ? (defaultHandler(request), [201, undefined, { location: '/t/ann@example.com' }])
      : defaultHandler(request),
  );

  const step = await db.insert(table, { id: 'ann@example.com' });

  expect([await step.undo(), getRows()]).toEqual([APPLIED_OUTCOME, INITIAL_ROWS]);
});

it.each([true, false])(
  'replaces and restores an entire nested object, when the service merges patches: %s',
  async (shouldMergePatches) => {
    const db = await openSource();
    const table = { ...db.table, columns: [...columns, { name: 'address', type: 'Json' }] };
    getRows()[0]!.address = { city: 'Oslo', floor: 2 };
    store.setInterceptor((request, defaultHandler) => {
      if (request.method !== 'PATCH' || !shouldMergePatches) return defaultHandler(request);
      const members = Object.entries({ ...(getRows()[0]!.address as object), ...request.body.address });
      return defaultHandler({
        ...request,
        body: { address: Object.fromEntries(members.filter(([, value]) => value !== null)) },
      });
    });

    const step = await db.update(table, { address: { city: 'Rome', zip: '00100' } }, { id: 1 });

    expect(getRows()[0]!.address).toEqual({ city: 'Rome', zip: '00100' });
    expect([await step.undo(), getRows()[0]!.address]).toEqual([APPLIED_OUTCOME, { city: 'Oslo', floor: 2 }]);
  },
);

it('retries when If-Match detects a concurrent write between its read and its write', async () => {
  const db = await openSource();
  store.setInterceptor((request, defaultHandler) => {
    if (request.method === 'PATCH' && getRows()[0]!.n === 10) getRows()[0]!.n = 8;
    return defaultHandler(request);
  });

  await db.update(db.table, { n: { $increment: -3 } }, { id: 1 });

  expect(getRows()[0]).toEqual({ id: 1, n: 5 });
});

it("does not treat a timestamp from the saga's own update as a concurrent change", async () => {
  const db = await openSource();
  let updateCount = 0;
  store.setInterceptor((request, defaultHandler) =>
    defaultHandler({ ...request, body: request.body && { ...request.body, updatedAt: ++updateCount } }),
  );

  const steps = [
    await db.insert(db.table, { n: 1 }),
    await db.update(db.table, { n: 2 }, { id: 3 }),
    await db.delete(db.table, { id: 3 }),
  ];

  for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
  expect(getRows()).toEqual(INITIAL_ROWS);
});

it('reports a conflict when a deleted row would be restored under another key, unless forced', async () => {
  const db = await openSource();
  const step = await db.delete(db.table, { id: 1 });
  store.setInterceptor((request, defaultHandler) => defaultHandler({ ...request, body: { n: request.body.n } }));

  expect([await step.undo(), getRows()]).toMatchObject([matchConflict(/assigned a different key/), [{ id: 2 }]]);

  expect([await step.undo({ force: true }), getRows()]).toMatchObject([APPLIED_OUTCOME, [{ id: 2 }, { id: 3, n: 10 }]]);
});

it('reports a conflict for the undo of an insert when the service never returns the row', async () => {
  const db = await openSource();
  store.setInterceptor((request, defaultHandler) => (request.method === 'GET' ? [404] : defaultHandler(request)));

  expect(await (await db.insert(db.table, { n: 1 })).undo()).toMatchObject(matchConflict(/never returned the row/));
});

it('reverts the earlier rows when a later row is rejected, in a write and in an undo', async () => {
  const db = await openSource();
  const rejectSecondRow = (status: number) =>
    store.setInterceptor((request, defaultHandler) =>
      request.method === 'PATCH' && request.url.pathname === '/t/2' ? [status] : defaultHandler(request),
    );
  const updateAllRows = () => db.update(db.table, { n: { $increment: 1 } }, { n: { $gt: 0 } });

  rejectSecondRow(429);
  expect([await updateAllRows(), getRows()]).toMatchObject([{ kind: 'not_applied' }, INITIAL_ROWS]);

  recordRequests();
  const step = await updateAllRows();
  rejectSecondRow(422);
  expect([await step.undo(), getRows()]).toMatchObject([
    matchConflict(/rejected the undo: PATCH \/t\/2 returned status 422/),
    [{ n: 11 }, { n: 21 }],
  ]);
});

it('never repeats a write with an unknown outcome, and reports the row that may have changed', async () => {
  const db = await openSource();
  let deleteCount = 0;
  store.setInterceptor((request, defaultHandler) =>
    request.url.pathname === '/t/2' && request.method === 'DELETE'
      ? (deleteCount++, defaultHandler(request), [502])
      : defaultHandler(request),
  );

  const outcome = await db.delete(db.table, { n: { $gt: 0 } });

  expect(outcome).toMatchObject({
    kind: 'unknown',
    message: "DELETE /t/2 returned status 502. 1 of the step's 2 rows may be changed, and no others.",
    output: { rows: [{ before: { id: 2, n: 20 }, written: null }] },
  });
  expect([deleteCount, getRows(), db.writer.getTableWriteGuarantee!('insert')]).toEqual([
    1,
    [INITIAL_ROWS[0]],
    'at_most_once',
  ]);
});

it('retries with the same Idempotency-Key for an idempotent service, and guarantees idempotence only for inserts', async () => {
  const db = await openSource({ idempotent: true });
  const responsesByKey = new Map<unknown, any>();
  store.setInterceptor((request, defaultHandler) => {
    const key = request.headers['idempotency-key'];
    if (!key) return defaultHandler(request);
    return responsesByKey.get(key) ?? (responsesByKey.set(key, defaultHandler(request)), [500]);
  });
  const [insertCommand, key] = [await db.commands.insert(db.table, [{ n: 1 }, { n: 2 }]), createAttemptContext()];

  const [firstOutcome, repeatedOutcome] = [await db.run(insertCommand, key), await db.run(insertCommand, key)];
  const updateOutcome = await db.update(db.table, { n: { $increment: 1 } }, { id: 1 });

  expect(repeatedOutcome.output).toEqual(firstOutcome.output);
  expect(getRows().map(({ n }) => n)).toEqual([11, 20, 1, 2]);
  expect([await updateOutcome.undo(), await repeatedOutcome.undo(), getRows()]).toEqual([
    APPLIED_OUTCOME,
    APPLIED_OUTCOME,
    INITIAL_ROWS,
  ]);
  expect((['insert', 'update', 'delete'] as const).map((kind) => db.writer.getTableWriteGuarantee!(kind))).toEqual([
    'idempotent',
    'at_most_once',
    'at_most_once',
  ]);
});
