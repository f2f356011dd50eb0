import { restDriver } from '../../libs/drivers/rest/driver.ts';
import { type Reply, type Request, startRestStore } from '../support/rest-store.ts';
import {
  APPLIED_OUTCOME,
  matchConflict,
  matchFailure,
  createAttemptContext,
  createStepRunner,
} from '../drivers/postgres/target.ts';

const COLUMN_TYPES = { id: 'long', email: 'string', secret: 'string', status: 'string', amount: 'decimal' };
const ROW = { id: 7, email: 'ada@example.com', secret: 'old', status: 'paid', amount: 2 };
const KEY = { id: 7 };

let store: Awaited<ReturnType<typeof startRestStore>>;
beforeEach(async () => {
  store = await startRestStore();
  store.tables.set('users', [{ ...ROW }]);
});
afterEach(() => store.close());

const getRows = () => store.tables.get('users')!;

async function openTable(options = {}) {
  const config = { name: 'crm', connectionStringTemplate: store.url, options };
  const connector = await restDriver.open(config, { concurrency: 1, maxUndoRows: 100 });
  const columns = Object.entries(COLUMN_TYPES).map(([name, type]) => ({ name, type, isNullable: true }));
  const table: any = { ...(await connector.describeTable('users', 'Table')), columns, key: ['id'] };
  return { ...createStepRunner(connector), table };
}

/** Makes the service store `transformBody(body)` instead of each request body. */
function transformBodies(transformBody: (body: any, method: string) => object) {
  store.setInterceptor((request, handleRequest) =>
    handleRequest({ ...request, body: request.body && transformBody(request.body, request.method) }),
  );
}

/** Makes the service treat a POST as an update of the row that has the same `field`. */
function enableUpsert(field: string) {
  store.setInterceptor((request, handleRequest) => {
    const row =
      request.method === 'POST' && getRows().find((candidateRow) => candidateRow[field] === request.body[field]);
    return row ? [200, Object.assign(row, request.body)] : handleRequest(request);
  });
}

const hashSecret = (body: any) => ({ ...body, ...(body.secret && { secret: `hash(${body.secret})` }) });
const matchUnrestored = (message: RegExp, row: object) => ({
  kind: 'applied',
  unrestored: { message: expect.stringMatching(message), details: { rows: [row] } },
});

describe('an insert', () => {
  it('fails before its POST when the key exists and the service would upsert', async () => {
    const db = await openTable();
    enableUpsert('id');

    expect(await db.insert(db.table, [{ id: 8 }, { id: 7, status: 'new' }])).toMatchObject(
      matchFailure(/duplicate key/),
    );
    expect(getRows()).toEqual([ROW]);
  });

  it('is not undone when the response can be an existing row', async () => {
    const db = await openTable();
    enableUpsert('email');

    const step = await db.insert(db.table, { email: ROW.email });

    expect(await step.undo()).toMatchObject(matchConflict(/did not respond with 201/));
    expect(getRows()).toEqual([ROW]);
  });

  it.each([
    ['its key was unused', { id: 8 }, {}],
    ['postAlwaysCreates is set', { status: 'new' }, { postAlwaysCreates: true }],
  ])('is undone after a response of 200 when %s', async (_condition, row, options) => {
    const db = await openTable(options);
    store.setInterceptor((request, handleRequest) =>
      request.method === 'POST' ? [200, handleRequest(request)![1]] : handleRequest(request),
    );

    expect(await (await db.insert(db.table, row)).undo()).toEqual(APPLIED_OUTCOME);
    expect(getRows()).toEqual([ROW]);
  });

  it('accepts the row of its own earlier attempt on an idempotent service', async () => {
    const db = await openTable({ idempotent: true });
    const replies = new Map<unknown, Reply | undefined>();
    let isFailing = true;
    store.setInterceptor((request, handleRequest) => {
      if (request.method !== 'POST') return handleRequest(request);
      const reply = replies.getOrInsertComputed(request.headers['idempotency-key'], () => handleRequest(request));
      return isFailing ? [502] : reply;
    });
    const [command, key] = [await db.commands.insert(db.table, { id: 8 }), createAttemptContext()];
    expect(await db.run(command, key)).toMatchObject({ kind: 'unknown' });
    isFailing = false;

    const step = await db.run(command, key);

    expect(await db.run(command, createAttemptContext())).toMatchObject(matchFailure(/duplicate key/));
    expect([await step.undo(), getRows()]).toEqual([APPLIED_OUTCOME, [ROW]]);
  });

  it("is undone after another saga's undone update has changed updated_at", async () => {
    const [db, otherSaga] = [await openTable(), await openTable()];
    let updateCount = 0;
    transformBodies((body) => ({ ...body, updated_at: ++updateCount }));
    const insertOutcome = await db.insert(db.table, { id: 8, status: 'new' });
    const updateOutcome = await otherSaga.update(db.table, { status: 'paid' }, { id: 8 });

    expect([await updateOutcome.undo(), await insertOutcome.undo(), getRows()]).toEqual([
      APPLIED_OUTCOME,
      APPLIED_OUTCOME,
      [ROW],
    ]);
  });
});

describe('an undo reports as unrestored', () => {
  it('a value that the service hashes again', async () => {
    const db = await openTable();
    transformBodies(hashSecret);

    const step = await db.update(db.table, { secret: 'new' }, KEY);

    expect(await step.undo()).toMatchObject(
      matchUnrestored(/other values in secret/, { before: { secret: 'old' }, current: { secret: 'hash(old)' } }),
    );
  });

  it('a value that the service echoes but does not store', async () => {
    const db = await openTable();
    const step = await db.update(db.table, { status: 'void' }, KEY);
    store.setInterceptor((request, handleRequest) =>
      request.method === 'PATCH' ? [200, { ...ROW, ...request.body }] : handleRequest(request),
    );

    expect(await step.undo()).toMatchObject(matchUnrestored(/in status/, { current: { status: 'void' } }));
  });

  it.each([false, true])('a field that was renamed after a delete, with force: %s', async (force) => {
    const db = await openTable();
    const step = await db.delete(db.table, KEY);
    transformBodies(({ status: _renamed, ...body }) => body);

    expect(await step.undo({ force })).toMatchObject(
      matchUnrestored(/in status/, { before: { status: 'paid' }, current: { status: null } }),
    );
  });

  it('a row that still exists after its DELETE', async () => {
    const db = await openTable();
    const step = await db.insert(db.table, { id: 8 });
    store.setInterceptor((request, handleRequest) => (request.method === 'DELETE' ? [204] : handleRequest(request)));

    expect(await step.undo()).toMatchObject(matchUnrestored(/still exists/, { current: { id: 8 } }));
  });

  it('a row that it cannot read back', async () => {
    const db = await openTable();
    const step = await db.update(db.table, { status: 'void' }, KEY);
    store.setInterceptor((request, handleRequest) =>
      getRows()[0]!.status === 'paid' ? [403] : handleRequest(request),
    );

    expect(await step.undo()).toMatchObject(matchUnrestored(/could not be read back.*403/, { key: KEY }));
  });

  it.each([
    ['write-only', undefined],
    ['partly masked', '****1234'],
  ])('a %s field, and restores the others', async (_kind, returnedSecret) => {
    const db = await openTable();
    store.setInterceptor((request, handleRequest) => [
      200,
      { ...(handleRequest(request)![1] as object), secret: returnedSecret },
    ]);

    const step = await db.update(db.table, { secret: 'new', status: 'void' }, KEY);

    expect(await step.undo()).toMatchObject(matchUnrestored(/earlier value of secret/, { key: KEY }));
    expect(getRows()).toEqual([{ ...ROW, secret: 'new' }]);
  });

  it('a partly masked field of a deleted row', async () => {
    const db = await openTable();
    getRows()[0]!.email = 'a***@example.com';

    const step = await db.delete(db.table, KEY);

    expect(await step.undo()).toMatchObject(matchUnrestored(/earlier value of email/, { key: KEY }));
  });
});

it('fails before it overwrites or deletes a fully masked field, unless the step has no undo', async () => {
  const db = await openTable();
  store.setInterceptor((request, handleRequest) => [
    200,
    { ...(handleRequest(request)![1] as object), secret: '********' },
  ]);

  expect(await db.update(db.table, { secret: 'new' }, KEY)).toMatchObject(matchFailure(/masks "secret"/));
  expect(await db.delete(db.table, KEY)).toMatchObject(matchFailure(/masks "secret"/));
  expect(await (await db.update(db.table, { status: 'void' }, KEY)).undo()).toEqual(APPLIED_OUTCOME);
  expect(getRows()).toEqual([ROW]);

  expect(await db.delete(db.table, KEY, { undoable: false })).toMatchObject(APPLIED_OUTCOME);
});

describe('an undo restores', () => {
  it('a field that the service resets on a POST, and ignores maintained fields', async () => {
    const db = await openTable();
    Object.assign(getRows()[0]!, { createdAt: 1, version: 5 });
    const step = await db.delete(db.table, KEY);
    const serverManagedFields = { createdAt: 2, version: 1 };
    transformBodies((body, method) => ({
      ...body,
      ...serverManagedFields,
      ...(method === 'POST' && { status: 'new' }),
    }));

    expect([await step.undo(), getRows()]).toEqual([APPLIED_OUTCOME, [{ ...ROW, ...serverManagedFields }]]);
  });

  it('a row whose other changed field is listed in maintainedFields', async () => {
    const db = await openTable({ maintainedFields: ['syncToken'] });
    getRows()[0]!.syncToken = 'a';
    transformBodies((body) => ({ ...body, syncToken: 'b' }));

    expect(await (await db.delete(db.table, KEY)).undo()).toEqual(APPLIED_OUTCOME);
  });

  it('only the part of an increment that a service with empty responses stored', async () => {
    const db = await openTable();
    store.setInterceptor((request, handleRequest) => {
      if (request.method !== 'PATCH') return handleRequest(request);
      handleRequest({ ...request, body: { amount: Math.max(request.body.amount, 0) } });
      return [204];
    });

    const step = await db.update(db.table, { amount: { $increment: -5 } }, KEY);

    expect([await step.undo(), getRows()]).toEqual([APPLIED_OUTCOME, [ROW]]);
  });

  it('a row on a service whose reads lag', async () => {
    const db = await openTable();
    const step = await db.update(db.table, { status: 'void' }, KEY);
    let readCount = 0;
    store.setInterceptor((request, handleRequest) =>
      request.method === 'GET' && ++readCount === 2 ? [200, { ...ROW, status: 'void' }] : handleRequest(request),
    );

    expect([await step.undo(), readCount]).toEqual([APPLIED_OUTCOME, 3]);
  });

  it('an amount whose scale was widened since the write', async () => {
    const db = await openTable();
    const step = await db.update(db.table, { amount: '9.00' }, KEY);
    getRows()[0]!.amount = '9.0000';
    transformBodies((body) => ({ amount: Number(body.amount).toFixed(4) }));

    expect([await step.undo(), getRows()[0]!.amount]).toEqual([APPLIED_OUTCOME, '2.0000']);
  });

  it('unique values that an increment shifted', async () => {
    const db = await openTable();
    getRows().push({ id: 8, amount: 3 });
    const isDuplicate = ({ method, body }: Request) =>
      method === 'PATCH' && getRows().some(({ amount }) => amount === body.amount);
    store.setInterceptor((request, handleRequest) => (isDuplicate(request) ? [409] : handleRequest(request)));

    const step = await db.update(db.table, { amount: { $increment: -1 } }, { amount: { $gt: 0 } });

    expect([await step.undo(), getRows().map(({ amount }) => amount)]).toEqual([APPLIED_OUTCOME, [2, 3]]);
  });
});
