import { type Api, getGapReasons } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { startProxy } from '../support/proxy.ts';
import { chainSteps } from '../support/steps.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startBankOutage } from './bank-outage.ts';
import { startPostgresBank } from './postgres-bank.ts';
import { buildCrashStep, buildDeposit, buildRejectedCrashStep } from './steps.ts';

const cluster = useCluster();
let api: Api;
beforeAll(async () => {
  ({ api } = await cluster.addNode());
  await api.addService('service', cluster.service.url);
});
beforeEach(() => cluster.service.reset());

const STOP = { action: 'stop_retrying' };

const waitForRetry = (sagaId: string, id: string, errorText: string) =>
  waitUntil(async () =>
    expect((await api.getSaga(sagaId)).steps).toContainEqual(
      expect.objectContaining({
        id,
        nextAttemptAt: expect.any(String),
        errorMessage: expect.stringContaining(errorText),
      }),
    ),
  );

it('opens the gap of a suspended undo, which can be retried when its database returns', async () => {
  await using resources = new AsyncDisposableStack();
  const { bank, sagaIds, restoreNetwork } = await startBankOutage(api, cluster.service, 1, resources);
  const sagaId = sagaIds[0]!;
  await waitForRetry(sagaId, 'reserve:compensation', 'Cannot connect');

  const result = await api.repairGap(sagaId, 'reserve', { ...STOP, note: 'retired' });

  expect(result).toMatchObject({
    status: 'needs_attention',
    gaps: [{ stepId: 'reserve', actions: ['retry', 'accept'] }],
  });
  expect(result.gaps[0].message).toMatch(/Cannot connect.* The retries were stopped by "admin" \(retired\)\.$/);
  expect((await api.get('/metrics')).text).not.toContain('kiwi_retrying_sagas{');
  await restoreNetwork();
  expect((await api.repairGap(sagaId, 'reserve', { action: 'retry' })).status).toBe('compensated');
  expect((await bank.getBalances())[0]).toBe(100);
});

it('leaves a committed write in doubt when its receipt check is stopped', async () => {
  await using resources = new AsyncDisposableStack();
  const bank = resources.adopt(await startPostgresBank(), (server) => server.destroy());
  const proxy = resources.adopt(await startProxy(bank.url), ({ close }) => close());
  await bank.resetAccounts(1, 100);
  await api.addDatabase('doubt', proxy.toProxyUrl(bank.url), { prefix: 'doubt_' });
  // The reply to the write is lost. Its amount identifies the request.
  const reply = proxy.pauseReply(/7654321/);
  const deposit = buildDeposit('deposit', 0, 7_654_321, { table: 'doubt_accounts', retry: { attempts: 1 } });
  const sagaId = await api.submit({ steps: [deposit] });
  await reply.waitUntilReached();
  await waitUntil(async () => expect(await bank.getBalances()).toEqual([7_654_421]));
  const restoreNetwork = await proxy.makeUnreachable();
  await waitForRetry(sagaId, 'deposit', 'The last check of its receipt failed');

  const result = await api.repairGap(sagaId, 'deposit', STOP);

  expect(getGapReasons(result)).toEqual({ deposit: 'outcome_unknown' });
  await restoreNetwork();
  await api.repairGap(sagaId, 'deposit', { action: 'retry' });
  expect((await api.getSaga(sagaId)).status).toBe('compensated');
  expect(await bank.getBalances()).toEqual([100]);
});

it('opens the gap of a step after the pivot', async () => {
  cluster.service.on('/after', { status: 429 });
  const steps = chainSteps(buildCrashStep('pivot', { pivot: true }), buildCrashStep('after'));
  const sagaId = await api.submit({ steps });
  await waitForRetry(sagaId, 'after', '429');

  expect(getGapReasons(await api.repairGap(sagaId, 'after', STOP))).toEqual({ after: 'step_failed' });
});

it('rejects a step that is not waiting for a retry', async () => {
  const { sagaId } = await api.run({ steps: [buildCrashStep('charge'), buildRejectedCrashStep(['charge'])] });

  const { status, body } = await api.post(`/api/sagas/${sagaId}/gaps/charge`, STOP);

  expect([status, body.code, body.detail]).toEqual([
    409,
    'ACTION_NOT_OFFERED',
    'Step "charge" is not waiting for a retry.',
  ]);
});
