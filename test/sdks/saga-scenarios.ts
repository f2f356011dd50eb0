import { ExactNumber } from '#json';
import { listCompensatedStepIds, getStepStatuses } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { GATEWAY_FAULTS } from './gateway.ts';
import { buildHttpStep, expectConsistentWithServer, type ScenarioContext } from './scenario-context.ts';

/** Defines the tests of sagas that each of the four SDKs must pass. */
export function defineSagaScenarios(getContext: () => ScenarioContext) {
  let { sdk, namePrefix, stack, shop, gateway } = {} as ScenarioContext;
  beforeEach(() => void ({ sdk, namePrefix, stack, shop, gateway } = getContext()));

  it('lists locks, and reports what a saga waits for', async () => {
    const name = `${namePrefix} lock`;
    const saga = { locks: [name], steps: [{ id: 'wait', operation: 'wait', signal: 'go' }] };

    const holder = await sdk.call('sagas.submit', saga);
    const waiter = await sdk.call('sagas.submit', saga);

    expect((await sdk.call('sagas.plan', saga)).locks).toEqual([name]);
    expect(waiter.waitingFor).toEqual({ kind: 'lock', name });
    expect((await sdk.call('sagas.locks', { limit: 10 })).locks).toContainEqual({
      name,
      team: 'default',
      sagaId: holder.sagaId,
      waiterCount: 1,
    });
  });

  it('returns a compensated saga as a result', async () => {
    const initialDump = await shop.dump();
    const steps = [
      { id: 'order', operation: 'insert', table: 'orders', payload: { customer_id: 1, total: 19.99 } },
      buildHttpStep('charge', '/status/402', { dependsOn: ['order'] }),
    ];

    const result = await sdk.call('sagas.run', { steps });

    expect(result).toMatchObject({ success: false, status: 'compensated', errorMessage: expect.stringMatching(/402/) });
    expect(result.steps[0].output.rows).toMatchObject([{ customer_id: 1, total: 19.99 }]);
    expect(listCompensatedStepIds(result)).toEqual(['order']);
    expect(await shop.dump()).toEqual(initialDump);
  });

  it('shows the last error and the next attempt of a pending retry', async () => {
    const steps = [buildHttpStep('throttled', '/status/429', { retry: { backoffMs: 600_000 } })];
    const { sagaId } = await sdk.call('sagas.submit', { steps });
    const { errorMessage, nextAttemptAt } = await waitUntil(async () => {
      const [step] = (await stack.api.getSaga(sagaId)).steps;
      expect(step.nextAttemptAt).toBeDefined();
      return step;
    });

    const [step] = (await sdk.call('sagas.get', sagaId)).steps;

    expect([step.errorMessage, Date.parse(step.nextAttemptAt)]).toEqual([errorMessage, Date.parse(nextAttemptAt)]);
    await stack.api.requestOk('POST', `/api/sagas/${sagaId}/cancel`);
  });

  it("tests a saga's compensations", async () => {
    const row = { id: 900, name: 'Tess' };
    const steps = [
      { id: 'add', operation: 'insert', table: 'customers', payload: row, compensation: 'none' },
      buildHttpStep('notify', '/notify', { dependsOn: ['add'], pivot: true }),
    ];

    const result = await sdk.call('sagas.test', { saga: { steps } });
    await shop.sql('DELETE FROM customers WHERE id = 900');

    expect(result).toMatchObject({
      passed: false,
      uncomparedStepIds: [],
      runs: [
        { failedStepId: 'add', passed: true, status: 'compensated', differences: [] },
        {
          failedStepId: 'notify',
          passed: false,
          gaps: [{ reason: 'no_compensation' }],
          differences: [{ dataSource: 'shop', table: 'customers', key: { id: 900 }, before: null, after: row }],
        },
      ],
    });
  });

  it('plans, submits, cancels and lists sagas', async () => {
    const steps = [
      buildHttpStep('slow', '/slow', { compensationUrl: '/undo' }),
      buildHttpStep('next', '/next', { dependsOn: ['slow'] }),
    ];
    const releaseResponse = stack.service.deferResponses('/slow');
    const name = `${namePrefix} & co+`;

    const plan = await sdk.call('sagas.plan', { steps });
    const { sagaId, status } = await sdk.call('sagas.submit', { name, steps });
    await stack.service.waitForCalls('/slow');
    await sdk.call('sagas.cancel', sagaId);
    releaseResponse();
    const result = await sdk.call('sagas.wait', sagaId);
    const laterSaga = await sdk.call('sagas.run', { name, steps });
    const filter = { name, limit: 1, from: '2020-01-01T00:00:00+02:00' };
    const page = await sdk.call('sagas.list', filter);

    expect(plan).toMatchObject({ levels: [['slow'], ['next']], possibleGaps: expect.any(Array) });
    expectConsistentWithServer(await stack.api.requestOk('POST', '/api/sagas/plan', { steps }), plan);
    expect(status).toBe('running');
    expect(getStepStatuses(result)).toEqual({ slow: 'succeeded', next: 'cancelled', 'slow:compensation': 'succeeded' });
    expect(page.sagas).toMatchObject([{ sagaId: laterSaga.sagaId, success: true }]);
    expect((await sdk.call('sagas.list', { ...filter, cursor: page.nextCursor })).sagas).toMatchObject([{ sagaId }]);
    expect(await sdk.callExpectingError('sagas.cancel', laterSaga.sagaId)).toMatchObject({
      kind: 'Conflict',
      code: 'SAGA_FINISHED',
    });
  });

  it('finds a saga by its labels, cancels it in bulk, and reruns it', async () => {
    const labels = { sdk: namePrefix, order: 'a:b & c' };
    const label = [`sdk:${namePrefix}`, 'order:a:b & c'];
    const steps = [{ id: 'approval', operation: 'wait', when: { 'parameters.isHeld': true }, signal: 'go' }];
    const { sagaId } = await sdk.call('sagas.submit', { labels, parameters: { isHeld: true }, steps });
    await sdk.call('sagas.run', { labels: { sdk: namePrefix }, parameters: { isHeld: false }, steps });
    const request = { action: 'cancel', filter: { label }, note: 'Withdrawn.' };
    const rerunId = `${namePrefix}-rerun`;

    const page = await sdk.call('sagas.list', { label, status: 'running,succeeded' });
    const dryRun = await sdk.call('bulkOperations.create', { ...request, dryRun: true });
    const { id } = await sdk.call('bulkOperations.create', { ...request, dryRun: false });
    const operation = await sdk.call('bulkOperations.wait', id);
    await sdk.call('sagas.rerun', sagaId, { sagaId: rerunId, parameters: { isHeld: false } });

    expect(page.sagas).toMatchObject([{ sagaId, labels }]);
    expect([dryRun.id ?? null, dryRun.matchedCount]).toEqual([null, 1]);
    expect(operation).toMatchObject({ id, status: 'completed', note: 'Withdrawn.', succeededCount: 1, failures: [] });
    expect(await sdk.call('bulkOperations.get', id)).toEqual(operation);
    expect(await sdk.call('bulkOperations.stop', id)).toEqual(operation);
    expect(await sdk.call('sagas.wait', rerunId)).toMatchObject({ status: 'succeeded', rerunOf: sagaId, labels });
    expect(await sdk.call('sagas.get', sagaId)).toMatchObject({ status: 'compensated', rerunAs: rerunId });
  });

  it('masks a sensitive parameter, and erases the saga', async () => {
    const sagaId = `${namePrefix}-erased`;
    const steps = [{ id: 'copy', operation: 'compute', value: { $from: 'parameters.card' } }];
    const request = { sagaId, sensitive: ['parameters.card'], parameters: { card: '4242424242424242' }, steps };

    const result = await sdk.call('sagas.run', request);
    const erasure = await sdk.call('sagas.erase', sagaId);

    expect(result.steps[0].output).toEqual({ value: '********' });
    expect(erasure).toEqual({ sagaId, pendingSources: [] });
    expect(await sdk.callExpectingError('sagas.run', request)).toMatchObject({ status: 410, code: 'SAGA_ERASED' });
  });

  it('lists and repairs a gap whose ids need URL escaping', async () => {
    const sagaId = `${namePrefix}/../a b?c#d%2F+é`;
    const result = await sdk.call('sagas.run', { sagaId, steps: [buildHttpStep('pay é', '/status/500')] });

    const { gaps } = await sdk.call('sagas.gaps', { limit: 100 });
    const repairResult = await sdk.call('sagas.repair', sagaId, 'pay é', {
      action: 'not_applied',
      note: 'Confirmed with the provider.',
    });

    expect(result).toMatchObject({ status: 'needs_attention', gaps: [{ reason: 'outcome_unknown' }] });
    expect(gaps).toContainEqual(expect.objectContaining({ sagaId, stepId: 'pay é' }));
    expect(repairResult.status).toBe('compensated');
    expect(await sdk.call('sagas.get', sagaId)).toMatchObject({ sagaId, status: 'compensated' });
    expect((await sdk.callExpectingError('sagas.get', '')).kind).toBe('Argument');
  });

  it('runs a version of a definition, which waits for a signal', async () => {
    const steps = [{ id: 'approval', operation: 'wait', signal: 'approval granted', timeoutMs: 60_000 }];
    const body = { by: new ExactNumber('9223372036854775783') };
    const firstVersion = { steps, parameterSchema: { type: 'object' }, output: { $from: 'steps.approval.body' } };
    await sdk.call('definitions.put', namePrefix, firstVersion);
    const secondVersion = await sdk.call('definitions.put', namePrefix, {
      steps: [buildHttpStep('a', '/')],
      schedule: { cron: '0 0 29 2 *' },
    });

    const { sagaId } = await sdk.call('sagas.submit', { definition: namePrefix, version: 1 });
    gateway.injectFaults(GATEWAY_FAULTS.dropResponse);
    await sdk.with({ url: gateway.url }).call('sagas.signal', sagaId, 'approval granted', body);
    const result = await sdk.call('sagas.wait', sagaId);

    expect(result).toMatchObject({ success: true, definition: namePrefix, version: 1, steps: [{ output: { body } }] });
    expect(result.output).toEqual(body);
    expect(secondVersion).toMatchObject({
      name: namePrefix,
      version: 2,
      nextRunAt: expect.stringContaining('-02-29T00:00:00'),
    });
    expect(await sdk.call('definitions.get', namePrefix)).toEqual(secondVersion);
    expect(await sdk.call('definitions.getVersion', namePrefix, 1)).toMatchObject({ version: 1, ...firstVersion });
    expect(await sdk.call('definitions.list')).toEqual([secondVersion]);
    await sdk.call('definitions.delete', namePrefix);
    expect(await sdk.call('definitions.list')).toEqual([]);
  });

  it('acts as one team where a sagaId is ambiguous', async () => {
    const sagaId = `${namePrefix} in two teams`;
    const steps = [{ id: 'fail', operation: 'fail', message: 'Stopped.' }];
    for (const team of ['east', 'west']) await sdk.with({ team }).call('sagas.run', { sagaId, name: team, steps });
    const eastSdk = sdk.with({ team: 'east' });

    expect((await sdk.callExpectingError('sagas.get', sagaId)).code).toBe('AMBIGUOUS_SAGA_ID');
    expect((await eastSdk.call('sagas.get', sagaId)).name).toBe('east');
    expect((await eastSdk.call('sagas.list', { name: 'east', limit: 1 })).sagas).toMatchObject([
      { sagaId, team: 'east' },
    ]);
  });

  it('forces an undo only if the details of its gap are as expected', async () => {
    const steps = [
      { id: 'add', operation: 'insert', table: 'customers', payload: { id: 901, name: 'Una' } },
      { id: 'wait', operation: 'wait', signal: 'go', dependsOn: ['add'] },
    ];
    const { sagaId } = await sdk.call('sagas.submit', { steps });
    await waitUntil(async () => expect((await stack.api.getSaga(sagaId)).steps[1].status).toBe('waiting'));
    await shop.sql("UPDATE customers SET name = 'Changed' WHERE id = 901");
    await sdk.call('sagas.cancel', sagaId);
    const [{ details }] = (await sdk.call('sagas.wait', sagaId)).gaps;

    const error = await sdk.callExpectingError('sagas.force', sagaId, 'add', { action: 'force', expectedDetails: {} });
    const result = await sdk.call('sagas.force', sagaId, 'add', { action: 'force', expectedDetails: details });

    expect([error.code, result.status]).toEqual(['PRECONDITION_FAILED', 'compensated']);
  });
}
