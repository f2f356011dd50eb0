import { getGapReasons } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { type Database, useStack } from '../support/stack.ts';

const stack = useStack();
let shop: Database;

beforeAll(async () => {
  shop = await stack.createDatabase(`
    CREATE TABLE orders (id int PRIMARY KEY, total int, state text); INSERT INTO orders VALUES (1, 10, 'new');
    CREATE TABLE items (id int PRIMARY KEY, order_id int REFERENCES orders, amount int);
    CREATE TABLE notes (id serial PRIMARY KEY, order_id int REFERENCES orders);
    CREATE FUNCTION add_amount() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN UPDATE orders SET total = total + NEW.amount WHERE id = NEW.order_id; RETURN NULL; END';
    CREATE TRIGGER add_amount AFTER INSERT ON items FOR EACH ROW EXECUTE FUNCTION add_amount()`);
  await stack.api.addDatabase('shop', shop.url);
});

/** Submits a saga that makes one write and then waits for the signal `go`. */
async function startWaitingSaga(write: object) {
  const steps = [
    { id: 'write', ...write },
    { id: 'wait', operation: 'wait', signal: 'go', dependsOn: ['write'] },
  ];
  const sagaId = await stack.api.submit({ steps });
  await waitUntil(async () => expect((await stack.api.getSaga(sagaId)).steps[1].status).toBe('waiting'));
  return sagaId;
}

async function cancelSaga(sagaId: string) {
  await stack.api.requestOk('POST', `/api/sagas/${sagaId}/cancel`, {});
  return stack.api.waitUntilInactive(sagaId);
}

const waitUntilCompensated = (sagaId: string) =>
  waitUntil(async () => expect(await stack.api.getSaga(sagaId)).toMatchObject({ status: 'compensated', gaps: [] }));

it("warns of a trigger's write in the plan, and reports it as a gap that blocks no other undo", async () => {
  const steps = [
    { id: 'note', operation: 'insert', table: 'notes', payload: { order_id: 1 } },
    {
      id: 'item',
      operation: 'insert',
      table: 'items',
      payload: { id: 1, order_id: 1, amount: 5 },
      dependsOn: ['note'],
    },
    { id: 'fail', operation: 'delete', table: 'notes', filter: { id: -1 }, dependsOn: ['item'] },
  ];

  expect((await stack.api.requestOk('POST', '/api/sagas/plan', { steps })).possibleGaps).toEqual([
    { stepId: 'item', reason: 'not_restored', message: expect.stringContaining('public.orders') },
  ]);
  expect(await shop.sql("SELECT to_regclass('kiwi_saga_receipts') AS name")).toEqual([{ name: null }]);
  const result = await stack.api.run({ steps });

  const rows = [{ key: { id: 1 }, before: { total: 10 }, current: { total: 15 } }];
  expect(result).toMatchObject({
    status: 'compensated_with_gaps',
    gaps: [{ stepId: 'item', reason: 'not_restored', actions: ['accept'], details: { table: 'public.orders', rows } }],
  });
  expect(await shop.sql('SELECT id FROM notes UNION ALL SELECT id FROM items')).toEqual([]);
  const acceptResult = await stack.api.repairGap(result.sagaId, 'item', { action: 'accept' });
  expect(acceptResult).toMatchObject({ status: 'compensated_with_gaps', gaps: [{ accepted: { by: 'admin' } }] });
});

it('keeps an equal value that a succeeded saga has set', async () => {
  const payStep = { operation: 'update', table: 'orders', setClauses: { state: 'paid' }, filter: { id: 1 } };
  const sagaId = await startWaitingSaga(payStep);
  await stack.api.run({ steps: [{ id: 'pay', ...payStep }] });

  expect(getGapReasons(await cancelSaga(sagaId))).toEqual({ write: 'conflict' });

  expect(await shop.sql('SELECT state FROM orders')).toEqual([{ state: 'paid' }]);
});

it.each(['cancel', 'signals/go'])('leaves no row that another saga had deleted, after its %s', async (route) => {
  const insertSagaId = await startWaitingSaga({ operation: 'insert', table: 'notes', payload: { order_id: 1 } });
  const deleteSagaId = await startWaitingSaga({ operation: 'delete', table: 'notes', filter: { order_id: 1 } });
  expect(getGapReasons(await cancelSaga(insertSagaId))).toEqual({ write: 'conflict' });

  await stack.api.requestOk('POST', `/api/sagas/${deleteSagaId}/${route}`, {});

  await waitUntilCompensated(insertSagaId);
  expect(await shop.sql('SELECT id FROM notes')).toEqual([]);
});

it('keeps the value of a renamed column in the result of a forced undo', async () => {
  await shop.sql("INSERT INTO orders VALUES (2, 0, 'draft')");
  const sagaId = await startWaitingSaga({ operation: 'delete', table: 'orders', filter: { id: 2 } });
  await shop.sql('ALTER TABLE orders RENAME state TO status');
  await stack.api.requestOk('PUT', '/api/capabilities/orders', { columns: [] });
  await cancelSaga(sagaId);

  await stack.api.repairGap(sagaId, 'write', { action: 'force' });

  expect(await stack.api.waitUntilInactive(sagaId)).toMatchObject({
    status: 'compensated_with_gaps',
    gaps: [{ reason: 'not_restored', details: { rows: [{ before: { state: 'draft' } }] } }],
  });
});
