import { getGapReasons } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';
import { buildStep, useShop } from './shop-fixture.ts';

const { stack, getShop, runSteps, runWithConcurrentWrite } = useShop({
  KIWI_PUBLIC_URL: 'https://fabric.example.test',
});

describe('a row that one branch inserts and another later deletes', () => {
  const insertStep = buildStep('add', 'insert', 'stock', { payload: { sku: 'N', quantity: 1 } });
  const deleteStep = buildStep('drop', 'delete', 'stock', { filter: { sku: 'N' } });
  const selectInsertedRows = () => getShop().sql(`SELECT FROM stock WHERE sku = 'N'`);
  const runBranches = (laterStep: { id: string }) => {
    stack.service.on('/await', () =>
      waitUntil(async () => expect(await selectInsertedRows()).toHaveLength(1)).then(() => ({})),
    );
    return runSteps(
      insertStep,
      ...chainSteps(buildCallStep('await'), laterStep, buildCallStep('last'), buildRejectedStep()),
    );
  };

  it('is absent after compensation when the two steps use different data sources', async () => {
    await stack.api.addDatabase('twin', getShop().url, { prefix: 'twin_' });
    stack.service.on('/last/undo', { delayMs: 200 });

    expect((await runBranches({ ...deleteStep, table: 'twin_stock' } as any)).status).toBe('compensated');
    expect(await selectInsertedRows()).toEqual([]);
  });

  it('blocks the undo of the insert while a gap blocks the undo of the delete', async () => {
    stack.service.on('/last/undo', { status: 401 }, { status: 401 }, { status: 401 }, {});
    const resultWithGaps = await runBranches(deleteStep);

    expect(getGapReasons(resultWithGaps)).toMatchObject({
      add: 'blocked',
      drop: 'blocked',
      last: 'compensation_failed',
    });
    expect((await stack.api.repairGap(resultWithGaps.sagaId, 'last', { action: 'retry' })).status).toBe('compensated');
    expect(await selectInsertedRows()).toEqual([]);
  });

  it('is a conflict while a gap blocks the undo of raw SQL that may have deleted it', async () => {
    stack.service.on('/last/undo', { status: 401 }, { status: 401 }, { status: 401 }, {});
    const sql = {
      actionSql: `DELETE FROM stock WHERE sku = 'N'`,
      compensationSql: `INSERT INTO stock VALUES ('N', 1)`,
    };
    const { sagaId } = await runBranches(buildStep('drop', 'rawsql', 'stock', sql));

    expect(getGapReasons(await stack.api.repairGap(sagaId, 'last', { action: 'retry' }))).toEqual({ add: 'conflict' });
    expect((await stack.api.repairGap(sagaId, 'add', { action: 'retry' })).status).toBe('compensated');
    expect(await selectInsertedRows()).toEqual([]);
  });
});

describe('a conflict', () => {
  const restockStep = buildStep('restock', 'update', 'stock', { setClauses: { quantity: 20 }, filter: { sku: 'B' } });
  const getQuantityOfB = async () => (await getShop().sql(`SELECT quantity FROM stock WHERE sku = 'B'`))[0].quantity;
  const forceGap = (sagaId: string, { stepId, details }: any) =>
    stack.api.repairGap(sagaId, stepId, { action: 'force', expectedDetails: details });

  it('reports the previous, written and current values, and is overridden by "force"', async () => {
    const resultWithGaps = await runWithConcurrentWrite(
      [buildCallStep('first'), restockStep],
      `UPDATE stock SET quantity = 77 WHERE sku = 'B'`,
    );

    expect(getGapReasons(resultWithGaps)).toEqual({ first: 'blocked', restock: 'conflict' });
    expect(resultWithGaps.gaps[1]).toMatchObject({
      target: 'stock',
      operation: 'update',
      actions: ['retry', 'force', 'accept'],
    });
    expect(JSON.stringify(resultWithGaps.gaps[1].details)).toMatch(/"B".*10.*20.*77/);
    expect(await getQuantityOfB()).toBe(77);

    expect((await stack.api.repairGap(resultWithGaps.sagaId, 'restock', { action: 'force' })).status).toBe(
      'compensated',
    );
    expect(await getQuantityOfB()).toBe(10);
  });

  it('is overridden by "force" with "expectedDetails" only while the rows are as expected', async () => {
    const { sagaId, gaps } = await runWithConcurrentWrite(
      [restockStep],
      `UPDATE stock SET quantity = 77 WHERE sku = 'B'`,
    );
    const sendRepair = (expectedDetails: object, action = 'force') =>
      stack.api.post(`/api/sagas/${sagaId}/gaps/restock`, { action, expectedDetails });
    await getShop().sql(`UPDATE stock SET quantity = 78 WHERE sku = 'B'`);

    const [reopenedGap] = (await sendRepair(gaps[0].details)).body.gaps;

    expect(reopenedGap).toMatchObject({ reason: 'conflict', details: { rows: [{ current: { quantity: 78 } }] } });
    expect((await sendRepair(gaps[0].details)).body).toMatchObject({ status: 412, code: 'PRECONDITION_FAILED' });
    expect((await sendRepair(reopenedGap.details, 'retry')).body.code).toBe('INVALID_FIELD');
    expect(await getQuantityOfB()).toBe(78);
    expect((await sendRepair(reopenedGap.details)).body.status).toBe('compensated');
    expect(await getQuantityOfB()).toBe(10);
  });

  it('is reopened by "force" with "expectedDetails" if a changed row has since got a child row', async () => {
    const order = buildStep('order', 'insert', 'orders', { payload: { total: 1 } });
    const { sagaId, gaps } = await runWithConcurrentWrite([order], 'UPDATE orders SET total = 2');
    await getShop().sql(`INSERT INTO order_lines SELECT id, 'theirs', 1 FROM orders`);

    const [childGap] = (await forceGap(sagaId, gaps[0])).gaps;

    expect(childGap).toMatchObject({ reason: 'conflict', message: expect.stringContaining('order_lines') });
    expect(await getShop().sql('SELECT sku FROM order_lines')).toEqual([{ sku: 'theirs' }]);

    expect((await forceGap(sagaId, childGap)).status).toBe('compensated');
    expect(await getShop().sql('TABLE orders')).toEqual([]);
  });

  it('is overridden by "force" with "expectedDetails" when a row contains a callback URL', async () => {
    const basket = buildStep('basket', 'insert', 'baskets', {
      payload: { customer_id: 2, sku: { $from: 'signalUrls.paid' } },
    });
    const waitStep = { id: 'wait', operation: 'wait', signal: 'paid' };
    const sagaId = await stack.api.submit({ steps: chainSteps(basket, waitStep) });
    const changeBasketSql = `UPDATE baskets SET added = '2020-01-01' WHERE customer_id = 2 RETURNING 1`;
    await waitUntil(async () => expect(await getShop().sql(changeBasketSql)).toHaveLength(1));
    await stack.api.requestOk('POST', `/api/sagas/${sagaId}/cancel`, {});
    const { gaps } = await stack.api.waitUntilInactive(sagaId);

    expect(gaps[0].details.rows[0].key.sku).toMatch(/kiwicb_\*{8}$/);
    expect((await forceGap(sagaId, gaps[0])).status).toBe('compensated');
    expect(await getShop().sql('SELECT FROM baskets WHERE customer_id = 2')).toEqual([]);
  });

  it('preserves a child row that another transaction inserted, and a retry succeeds after that row is deleted', async () => {
    const order = buildStep('order', 'insert', 'orders', { payload: { total: 1 } });
    const resultWithGaps = await runWithConcurrentWrite(
      [order],
      `INSERT INTO order_lines SELECT id, 'theirs', 1 FROM orders`,
    );

    expect(getGapReasons(resultWithGaps)).toEqual({ order: 'conflict' });
    expect(await getShop().sql('DELETE FROM order_lines RETURNING sku')).toEqual([{ sku: 'theirs' }]);

    expect((await stack.api.repairGap(resultWithGaps.sagaId, 'order', { action: 'retry' })).status).toBe('compensated');
    expect(await getShop().sql('TABLE orders')).toEqual([]);
  });

  it('reports the deleted row, without a retry, when another transaction has reused its unique value', async () => {
    const deleteStep = buildStep('drop', 'delete', 'customers', { filter: { email: 'b@example.test' } });

    const resultWithGaps = await runWithConcurrentWrite(
      [deleteStep],
      `INSERT INTO customers VALUES (2, 'b@example.test')`,
    );

    expect(getGapReasons(resultWithGaps)).toEqual({ drop: 'conflict' });
    expect(JSON.stringify(resultWithGaps.gaps[0].details)).toContain('9007199254740992');
    expect(resultWithGaps.steps.at(-1)).toMatchObject({ id: 'drop:compensation', attempts: 1 });
  });

  it('reports only the columns that the capability declares', async () => {
    const columns = [
      { name: 'id', type: 'long' },
      { name: 'points', type: 'int' },
    ];
    await stack.api.requestOk('POST', '/api/capabilities', {
      dataSourceName: 'shop',
      tableName: 'points',
      sourceName: 'customers',
      columns,
    });

    const resultWithGaps = await runWithConcurrentWrite(
      [buildStep('join', 'insert', 'points', { payload: { id: 7 } })],
      `UPDATE customers SET email = 'hidden' WHERE id = 7`,
    );

    expect(resultWithGaps.gaps[0].details.rows).toEqual([
      { key: { id: 7 }, before: null, written: { id: 7, points: 0 }, current: { id: 7, points: 0 } },
    ]);
  });

  it('is reported for compensationSql that matches no row', async () => {
    const note = buildStep('note', 'rawsql', 'notes', {
      actionSql: `INSERT INTO notes VALUES ('x')`,
      compensationSql: 'DELETE FROM notes',
    });

    expect(getGapReasons(await runWithConcurrentWrite([note], 'DELETE FROM notes'))).toEqual({ note: 'conflict' });
  });
});

it('reports compensation_failed for an applied step whose receipt was deleted', async () => {
  const result = await runWithConcurrentWrite(
    [buildStep('order', 'insert', 'orders', { payload: {} })],
    'DELETE FROM kiwi_saga_receipts',
  );

  expect(getGapReasons(result)).toEqual({ order: 'compensation_failed' });
});
