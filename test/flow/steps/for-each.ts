import { getGapReasons, buildSagaPath } from '../../support/api.ts';
import { buildCallStep, buildRejectedStep } from '../../support/steps.ts';
import { listRequestBodies, buildReference, waitForStepStatuses, runSteps, shop, stack } from './environment.ts';

describe('a forEach', () => {
  const buildForEachStep = (fields: object) =>
    buildCallStep('each', {
      actionUrl: '/each/{n}',
      parameters: { n: buildReference('item') },
      compensationBody: buildReference('item'),
      ...fields,
    });

  it('undoes exactly the items that ran when one fails midway', async () => {
    stack.service.on('/each/3', { status: 402 });

    const result = await runSteps(
      buildForEachStep({ forEach: [1, 2, 3, 4], concurrency: 1 }),
      buildCallStep('after', { dependsOn: ['each'] }),
    );

    expect(result.steps.map(({ id, status }: any) => `${id} ${status}`)).toEqual([
      'each failed',
      'each[0] succeeded',
      'each[1] succeeded',
      'each[2] failed',
      'each[3] cancelled',
      'after cancelled',
      'each[1]:compensation succeeded',
      'each[0]:compensation succeeded',
    ]);
    expect(listRequestBodies('/each/undo')).toEqual([2, 1]);
  });

  it('respects its concurrency, and a slow item does not block the others', async () => {
    const respondToFirstItem = stack.service.deferResponses('/each/1');
    const respondToThirdItem = stack.service.deferResponses('/each/3');
    const sagaId = await stack.api.submit({ steps: [buildForEachStep({ forEach: [1, 2, 3, 4], concurrency: 2 })] });

    await waitForStepStatuses(sagaId, {
      each: 'running',
      'each[0]': 'running',
      'each[2]': 'running',
      'each[3]': 'pending',
    });
    respondToThirdItem();
    await waitForStepStatuses(sagaId, { 'each[0]': 'running', 'each[3]': 'succeeded' });
    respondToFirstItem();

    expect((await stack.api.waitUntilInactive(sagaId)).status).toBe('succeeded');
  });

  it('writes a row for each row read, passes the outputs to later steps, and undoes every write', async () => {
    const actionSql = 'SELECT generate_series(1, 3) AS id';
    const result = await runSteps(
      { id: 'read', operation: 'rawsql', dataSource: 'shop', actionSql, compensationSql: 'SELECT 1' },
      {
        id: 'add',
        operation: 'insert',
        table: 'lines',
        forEach: buildReference('steps.read.rows'),
        payload: { id: buildReference('item.ID') },
      },
      buildCallStep('notify', {
        actionBody: { last: buildReference('steps.add.items.2.row.id'), all: buildReference('steps.add.items') },
      }),
      buildRejectedStep('notify'),
    );

    const expectedOutputs = [1, 2, 3].map((id) => ({ rowCount: 1, rows: [{ id, note: null }] }));
    expect(listRequestBodies('/notify')).toEqual([{ last: 3, all: expectedOutputs }]);
    expect(result).toMatchObject({ status: 'compensated', gaps: [] });
    expect(await shop.sql('TABLE lines')).toEqual([]);
  });

  it('resolves a failed item to null, both by index and as the item of another forEach', async () => {
    stack.service.on('/each/2', { status: 402 });

    await runSteps(
      buildForEachStep({ forEach: [1, 2], optional: true }),
      buildCallStep('one', {
        when: { 'steps.each.items.1': null },
        actionBody: [buildReference('steps.each.items.1')],
      }),
      buildCallStep('next', {
        forEach: buildReference('steps.each.items'),
        concurrency: 1,
        actionBody: [buildReference('item')],
      }),
    );

    expect(listRequestBodies('/one')).toEqual([[null]]);
    expect(listRequestBodies('/next')).toMatchObject([[{ status: 200 }], [null]]);
  });

  it("gives each item's compensation that item's output, and names the item in its gap and history", async () => {
    for (const item of [1, 2]) stack.service.on(`/each/${item}`, { body: { id: `id${item}` } });
    stack.service.on('/each/undo', ({ body }) => ({ status: body === '"id2"' ? 401 : 200 }));

    const result = await runSteps(
      buildForEachStep({ forEach: [1, 2], compensationBody: buildReference('steps.each.body.id') }),
      buildRejectedStep('each'),
    );

    expect(getGapReasons(result)).toEqual({ 'each[1]': 'compensation_failed' });
    stack.service.on('/each/undo', {});
    expect((await stack.api.repairGap(result.sagaId, 'each[1]', { action: 'retry' })).status).toBe('compensated');
    const { events } = await stack.api.requestOk('GET', `${buildSagaPath(result.sagaId)}/events`);
    expect(events).toContainEqual(expect.objectContaining({ type: 'gap_repaired', stepId: 'each[1]' }));
  });

  it.each([
    [[], { status: 'succeeded', output: { items: [] } }],
    ['text', { status: 'failed', errorMessage: expect.stringContaining('takes an array') }],
    [Array(49).fill(1), { status: 'failed', errorMessage: expect.stringContaining('limit of 50 steps') }],
  ])('runs no item for the output %#', async (list, expected) => {
    stack.service.on('/list', { body: { list } });

    const { steps } = await runSteps(
      buildCallStep('list'),
      buildForEachStep({ forEach: buildReference('steps.list.body.list') }),
    );

    expect(steps[1]).toMatchObject(expected);
    expect(stack.service.listCalls('/each/1')).toEqual([]);
  });
});
