import { buildSagaPath } from '../../support/api.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { createCaller, listSagaIds, runCli, stack } from './environment.ts';

const PATH = '/api/bulk-operations';
/** More than one batch. */
const SAGA_COUNT = 130;
const WAIT_STEP = { id: 'approval', operation: 'wait', signal: 'go' };

const createOperation = (body: object) => stack.api.requestOk('POST', PATH, body);
const countMatches = async (action: string, filter: object) =>
  (await createOperation({ action, filter, dryRun: true })).matchedCount;
const waitUntilCompleted = (id: string) =>
  waitUntil(async () => {
    const operation = await stack.api.requestOk('GET', `${PATH}/${id}`);
    expect(operation.status).toBe('completed');
    return operation;
  }, 60_000);
const waitForSagaCount = (query: string, count: number) =>
  waitUntil(async () => expect(await listSagaIds(`${query}&limit=1000`)).toHaveLength(count));

describe('a bulk operation', () => {
  it('cancels the sagas that matched at its creation, and lists those that it could not cancel', async () => {
    const labels = { batch: 'cancel' };
    const steps = chainSteps(buildCallStep('reserve'), WAIT_STEP);
    await stack.api.submit({ sagaId: 'waiting', labels, steps });
    await stack.api.submit({ sagaId: 'pivoted', labels, steps: [{ ...steps[0], pivot: true }, steps[1]] });
    await stack.api.run({ sagaId: 'ended', labels, steps: [buildCallStep('ping')] });
    await stack.api.submit({ sagaId: 'unlabelled', steps: [WAIT_STEP] });
    for (const sagaId of ['waiting', 'pivoted'])
      await waitUntil(async () => expect((await stack.api.getSaga(sagaId)).steps[1].status).toBe('waiting'));
    const filter = { label: 'batch:cancel' };
    expect(await createOperation({ action: 'cancel', filter, dryRun: true })).toEqual({ matchedCount: 2 });

    const { status, headers, body } = await stack.api.post(PATH, { action: 'cancel', filter, note: 'Withdrawn.' });
    await stack.api.submit({ sagaId: 'later', labels, steps: [WAIT_STEP] });

    expect([status, headers.location, body.matchedCount]).toEqual([202, `${PATH}/${body.id}`, 2]);
    expect(await waitUntilCompleted(body.id)).toMatchObject({
      action: 'cancel',
      filter,
      createdBy: 'admin',
      succeededCount: 1,
      failedCount: 1,
      failures: [{ sagaId: 'pivoted', code: 'PAST_PIVOT' }],
    });
    expect(await stack.api.waitUntilInactive('waiting')).toMatchObject({
      status: 'compensated',
      errorMessage: 'The saga was cancelled by "admin": Withdrawn.',
    });
    expect(await listSagaIds('label=batch:cancel&status=running')).toEqual(['later', 'pivoted']);
    expect((await stack.api.getSaga('unlabelled')).status).toBe('running');
    const { stdout, code } = await runCli(`bulk watch ${body.id}`);
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/^Applied "cancel" to 1 of 2 sagas\.\n.*pivoted +The saga has passed/s),
    ]);
  });

  it('retries each gap once across a kill, although the retry opens the gap again', async () => {
    const request = { name: 'restart', onFailure: 'pause', steps: [buildCallStep('charge', { idempotent: true })] };
    stack.service.on('/charge', { status: 402 });
    await Promise.all(Array.from({ length: SAGA_COUNT }, () => stack.api.run(request)));
    const releaseResponses = stack.service.deferResponses('/charge');

    const { id } = await createOperation({ action: 'retry', filter: { name: 'restart' } });
    await stack.service.waitForCalls('/charge', SAGA_COUNT + 1);
    await stack.fabric.stop('SIGKILL');
    releaseResponses({ status: 402 });
    await stack.fabric.start();

    expect(await waitUntilCompleted(id)).toMatchObject({
      matchedCount: SAGA_COUNT,
      succeededCount: SAGA_COUNT,
      failures: [],
    });
    await waitForSagaCount('name=restart&status=needs_attention', SAGA_COUNT);
    // Each run of a step has its own key, which a repeat after the kill reuses.
    const keys = new Set(stack.service.calls.map(({ headers }) => headers['idempotency-key']));
    expect(keys.size).toBe(2 * SAGA_COUNT);
  });

  it('stops after its current batch, and leaves the other matches unchanged', async () => {
    const request = { name: 'stop', onFailure: 'pause', steps: [buildCallStep('charge')] };
    stack.service.on('/charge', { status: 402 });
    await Promise.all(Array.from({ length: SAGA_COUNT }, () => stack.api.run(request)));
    // A batch waits for its steps, so the deferred responses keep the first batch running.
    const releaseResponses = stack.service.deferResponses('/charge');
    const { id } = await createOperation({ action: 'retry', filter: { name: 'stop' } });
    await stack.service.waitForCalls('/charge', SAGA_COUNT + 1);

    await stack.api.requestOk('POST', `${PATH}/${id}/stop`);
    releaseResponses({ status: 200 });

    expect((await runCli(`bulk stop ${id}`)).stdout).toBe(
      'Applied "retry" to 100 of 130 gaps.\nThe operation was stopped, and skipped 30 gaps.\n',
    );
    expect(await countMatches('retry', { name: 'stop' })).toBe(30);
    const { entries } = await stack.api.requestOk('GET', `/api/audit?target=${id}`);
    expect(entries.map(({ action }: any) => action)).toEqual(['bulk_operation_stopped', 'bulk_operation_created']);
    await waitForSagaCount('name=stop&status=succeeded', 100);
  });

  it('selects gaps by reason and source, and records itself in the history', async () => {
    const steps = [
      { id: 'check', operation: 'fail', message: 'Rejected.' },
      buildCallStep('declined', { actionUrl: '/status/402' }),
      buildCallStep('lost', { actionUrl: '/status/500' }),
    ];
    const { sagaId } = await stack.api.run({ name: 'gaps', onFailure: 'pause', steps });
    const filter = { name: 'gaps', reason: 'step_failed', dataSource: 'service' };
    expect(await countMatches('accept', { name: 'gaps' })).toBe(3);
    expect(await countMatches('retry', { name: 'gaps' })).toBe(2);
    expect(await countMatches('cancel', { name: 'gaps', reason: 'step_failed' })).toBe(1);
    expect(await countMatches('cancel', { name: 'gaps', reason: 'conflict' })).toBe(0);

    const { id } = await createOperation({ action: 'accept', filter, note: 'Paid by transfer.' });

    expect(await waitUntilCompleted(id)).toMatchObject({ matchedCount: 1, succeededCount: 1 });
    const { events } = await stack.api.requestOk('GET', `${buildSagaPath(sagaId)}/events`);
    expect(events.filter(({ type }: any) => type === 'gap_repaired')).toMatchObject([
      { stepId: 'declined', action: 'accept', by: 'admin', note: 'Paid by transfer.', bulkOperationId: id },
    ]);
  });

  it('reruns each compensated saga that has no rerun', async () => {
    stack.service.on('/charge', { status: 402 });
    for (let count = 0; count < 3; count++) await stack.api.run({ name: 'again', steps: [buildCallStep('charge')] });
    stack.service.on('/charge', { status: 200 });

    expect((await runCli('bulk rerun --name again --dry-run')).stdout).toBe('The filter matches 3 sagas.\n');
    expect((await runCli('bulk rerun --name again')).stdout).toBe('Applied "rerun" to 3 of 3 sagas.\n');

    await waitForSagaCount('name=again&status=succeeded', 3);
    const { id } = await createOperation({ action: 'rerun', filter: { name: 'again' } });
    expect(await stack.api.requestOk('GET', `${PATH}/${id}`)).toMatchObject({ status: 'completed', matchedCount: 0 });
  });

  it.each([
    [{ action: 'cancel' }, 'INVALID_FIELD'],
    [{ action: 'cancel', filter: {} }, 'EMPTY_FILTER'],
    [{ action: 'cancel', filter: { name: null } }, 'EMPTY_FILTER'],
    [{ action: 'cancel', filter: { label: [] } }, 'INVALID_FIELD'],
    [{ action: 'cancel', filter: { name: 'a', limit: '1' } }, 'UNKNOWN_FIELD'],
    [{ action: 'force', filter: { name: 'a' } }, 'INVALID_FIELD'],
    [{ action: 'rerun', filter: { reason: 'conflict' } }, 'INVALID_FIELD'],
  ])('rejects %j', async (request, code) => {
    expect((await stack.api.post(PATH, request)).body).toMatchObject({ status: 422, code });
  });

  it('needs the scope "operate", and "saga" as well for a rerun', async () => {
    const [submitter, operator] = [await createCaller('saga'), await createCaller('operate')];
    const filter = { name: 'none' };

    expect((await submitter.post(PATH, { action: 'cancel', filter })).status).toBe(403);
    expect((await operator.post(PATH, { action: 'rerun', filter })).status).toBe(403);
    expect((await operator.post(PATH, { action: 'cancel', filter })).status).toBe(202);
    expect((await operator.get(`${PATH}/missing`)).status).toBe(404);
  });
});
