import { ExactNumber } from '#json';
import { listCompensatedStepIds, getGapReasons, getStepStatuses } from '../support/api.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';
import { buildStep, useShop } from './shop-fixture.ts';

const { stack, getShop, runSteps } = useShop();

describe('a checkout', () => {
  const customer = { $from: 'parameters.customer' };
  const orderId = { $from: 'steps.order.row.id' };
  const checkout = {
    parameters: { customer: 1 },
    steps: [
      buildStep('order', 'INSERT', 'Orders', { payload: { CUSTOMER_ID: customer, total: 19.99 } }),
      buildStep('lines', 'insert', 'order_lines', {
        payload: ['A', 'B'].map((sku) => ({ order_id: orderId, sku, quantity: 1 })),
      }),
      buildStep('email', 'update', 'customers', {
        setClauses: { email: `o'brien@example.test` },
        filter: { id: customer },
      }),
      buildStep('basket', 'delete', 'baskets', {
        filter: { customer_id: customer, sku: { $in: ['A', 'B'] } },
        expectRows: 2,
      }),
      buildStep('note', 'rawsql', 'notes', {
        actionSql: 'INSERT INTO notes VALUES (@text)',
        compensationSql: 'DELETE FROM notes WHERE text = @text',
        parameters: { text: `'); DROP TABLE notes; --` },
      }),
      buildStep('points', 'execute', 'award', {
        spParameters: { customer, amount: 5 },
        compensationTable: 'award',
        compensationSpParameters: { customer, amount: -5 },
      }),
      buildCallStep('charge', {
        dependsOn: ['lines', 'email', 'basket', 'note', 'points'],
        actionBody: { order: orderId },
        compensationUrl: '/charges/{chargeId}/refund',
        parameters: { chargeId: { $from: 'steps.charge.body.id' } },
      }),
      buildCallStep('ship', { dependsOn: ['charge'] }),
    ],
  };

  it('restores the tables and refunds the charge by its id when the last step fails', async () => {
    stack.service.on('/charge', { status: 201, body: { id: 'ch_1' } });
    stack.service.on('/ship', { status: 422 });
    const dumpBefore = await getShop().dump();

    const result = await stack.api.run(checkout);

    expect(result).toMatchObject({ status: 'compensated', gaps: [] });
    expect(listCompensatedStepIds(result)).toHaveLength(7);
    expect(stack.service.listCalls('/charges/ch_1/refund')).toHaveLength(1);
    expect(await getShop().dump()).toEqual(dumpBefore);
  });

  it('commits every write when it succeeds', async () => {
    const result = await stack.api.run(checkout);

    const [order] = await getShop().sql('SELECT id FROM orders');
    expect(result.steps[0].output).toEqual({ rowCount: 1, rows: [{ id: order.id, customer_id: 1, total: 19.99 }] });
    expect(result.steps[5].output.out).toEqual({ balance: 5 });
    expect(JSON.parse(stack.service.listCalls('/charge')[0]!.body)).toEqual({ order: order.id });
    expect(await getShop().dump()).toMatchObject({
      'public.order_lines': [`(${order.id},A,1)`, `(${order.id},B,1)`],
      'public.baskets': [],
      'public.notes': [`("'); DROP TABLE notes; --")`],
      'public.customers': expect.arrayContaining([`(1,o'brien@example.test,5,0.0000000000)`]),
    });
    expect((await stack.api.requestOk('GET', '/api/sagas?table=ORDER_LINES&limit=1')).sagas[0].sagaId).toBe(
      result.sagaId,
    );
  });

  it('is planned without side effects', async () => {
    const dumpBefore = await getShop().dump();

    const plan = await stack.api.requestOk('POST', '/api/sagas/plan', {
      ...checkout,
      steps: [...checkout.steps, buildCallStep('mail', { compensationUrl: undefined })],
    });

    expect(plan.levels).toEqual([
      ['order', 'email', 'basket', 'note', 'points', 'mail'],
      ['lines'],
      ['charge'],
      ['ship'],
    ]);
    expect(plan.steps.slice(3, 7).map(({ guarantee, compensation }: any) => `${guarantee} ${compensation}`)).toEqual([
      'exactly_once automatic',
      'exactly_once sql',
      'exactly_once procedure',
      'at_most_once restcall',
    ]);
    expect(plan.possibleGaps).toContainEqual(expect.objectContaining({ stepId: 'mail', reason: 'no_compensation' }));
    expect([await getShop().dump(), stack.service.calls]).toEqual([dumpBefore, []]);
  });
});

describe('a write', () => {
  const buildDecrementStep = (id: string, sku: unknown, amount: number) =>
    buildStep(id, 'update', 'stock', {
      setClauses: { quantity: { $increment: -amount } },
      filter: { sku, quantity: { $gte: amount } },
    });

  it('is undone correctly among 200 concurrent sagas, of which 100 fail', async () => {
    const results = await Promise.all(
      Array.from({ length: 200 }, (_, index) =>
        runSteps(
          ...chainSteps(buildDecrementStep('take', 'A', 1), index % 2 ? buildRejectedStep() : buildCallStep('pay')),
        ),
      ),
    );

    expect(results.flatMap(({ gaps }) => gaps)).toEqual([]);
    expect(await getShop().sql(`SELECT quantity FROM stock WHERE sku = 'A'`)).toEqual([{ quantity: 400 }]);
  });

  it('fails when its filter matches no row, or more rows than expectRows.max', async () => {
    const dumpBefore = await getShop().dump();

    const noRowsResult = await runSteps({ ...buildDecrementStep('take', 'B', 11), expectRows: { max: 1 } });
    const tooManyRowsResult = await runSteps({
      ...buildDecrementStep('take', { $ne: null }, 1),
      expectRows: { max: 1 },
    });

    expect([getStepStatuses(noRowsResult), getStepStatuses(tooManyRowsResult)]).toEqual([
      { take: 'failed' },
      { take: 'failed' },
    ]);
    expect(await getShop().dump()).toEqual(dumpBefore);
  });

  it.each([[{ $from: 'steps.look.body.absent' }], [{ $from: 'steps.look.body.operator' }]])(
    'changes no row when its filter is %j',
    async (sku) => {
      stack.service.on('/look', { body: { operator: { $ne: 'x' }, empty: {} } });
      const dumpBefore = await getShop().dump();

      const valueReferenceResult = await runSteps(
        buildCallStep('look'),
        buildStep('drop', 'delete', 'stock', { filter: { sku }, compensation: 'none' }),
      );
      const filterReferenceResult = await runSteps(
        buildCallStep('look'),
        buildStep('drop', 'delete', 'stock', { filter: { $from: 'steps.look.body.empty' }, compensation: 'none' }),
      );

      expect([getStepStatuses(valueReferenceResult).drop, getStepStatuses(filterReferenceResult).drop]).toEqual([
        'failed',
        'failed',
      ]);
      expect(await getShop().dump()).toEqual(dumpBefore);
    },
  );

  it('preserves every digit of a key and a value, and does not change the row with the adjacent key', async () => {
    const [id, credit] = [
      new ExactNumber('9007199254740993'),
      new ExactNumber('1234567890123456789012345678.0123456789'),
    ];
    const dumpBefore = await getShop().dump();

    const result = await runSteps(
      buildStep('credit', 'update', 'customers', { setClauses: { credit }, filter: { id } }),
      buildRejectedStep('credit'),
    );

    expect(result.steps[0].output.rows).toMatchObject([{ id, credit, email: 'c@example.test' }]);
    expect(await getShop().dump()).toEqual(dumpBefore);
  });

  it('is undone after a later write to the same row, also when neither depends on the other', async () => {
    const updateSteps = [1, 2, 3, 4, 5, 6].map((quantity) =>
      buildStep(`set${quantity}`, 'update', 'stock', { setClauses: { quantity }, filter: { sku: 'A' } }),
    );

    for (let iteration = 0; iteration < 5; iteration++) {
      expect((await runSteps(...updateSteps, buildRejectedStep(...updateSteps.map(({ id }) => id)))).status).toBe(
        'compensated',
      );
      expect(await getShop().sql(`SELECT quantity FROM stock WHERE sku = 'A'`)).toEqual([{ quantity: 500 }]);
    }
  });

  it('is undone although a trigger of a later step has changed its row', async () => {
    const fee = buildStep('fee', 'insert', 'fees', {
      payload: { id: 1, order_id: { $from: 'steps.order.row.id' }, amount: 2 },
    });

    const result = await runSteps(
      buildStep('order', 'insert', 'orders', { payload: { total: 1 } }),
      fee,
      buildRejectedStep('fee'),
    );

    expect(result.status).toBe('compensated');
    expect(await getShop().sql('TABLE orders')).toEqual([]);
  });

  it('that is still running when its sibling fails is awaited, then undone', async () => {
    const slowStep = buildStep('slow', 'rawsql', 'notes', {
      actionSql: `INSERT INTO notes SELECT 'late' FROM pg_sleep(1)`,
      compensationSql: 'DELETE FROM notes',
    });
    stack.service.on('/sibling', { status: 402, delayMs: 300 });

    const result = await runSteps(slowStep, buildCallStep('sibling'));

    expect(getStepStatuses(result)).toEqual({ slow: 'succeeded', sibling: 'failed', 'slow:compensation': 'succeeded' });
    expect(await getShop().sql('TABLE notes')).toEqual([]);
  });

  it('with compensation "none" is a gap, unless it changed no row', async () => {
    const buildUncompensatedDelete = (id: string, sku: string) =>
      buildStep(id, 'delete', 'stock', { filter: { sku }, expectRows: { min: 0 }, compensation: 'none' });

    const result = await runSteps(
      buildUncompensatedDelete('hit', 'A'),
      buildUncompensatedDelete('miss', 'Z'),
      buildRejectedStep('hit', 'miss'),
    );

    expect(getGapReasons(result)).toEqual({ hit: 'no_compensation' });
  });

  it('is undone on a source without receipts too', async () => {
    await stack.api.addDatabase('no_receipts', getShop().url, { prefix: 'no_receipts_', options: { receipts: false } });
    const steps = [
      buildStep('drop', 'delete', 'no_receipts_baskets', { filter: { customer_id: 1 } }),
      buildRejectedStep('drop'),
    ];
    const dumpBefore = await getShop().dump();

    expect((await stack.api.requestOk('POST', '/api/sagas/plan', { steps })).steps[0].guarantee).toBe('at_most_once');
    expect((await runSteps(...steps)).status).toBe('compensated');
    expect(await getShop().dump()).toEqual(dumpBefore);
  });
});
