import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, getGapReasons } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import type { Fabric } from '../support/fabric.ts';
import type { Bank } from './bank.ts';
import { startPostgresBank } from './postgres-bank.ts';
import {
  buildCrashStep,
  buildCommitPattern,
  buildDeposit,
  buildLedgerInsert,
  buildRejectedCrashStep,
} from './steps.ts';

const cluster = useCluster();
let api: Api;
let worker: Fabric;
beforeEach(async () => {
  await cluster.reset();
  [{ api }, worker] = await Promise.all([cluster.addNode('api'), cluster.addProxiedNode('worker')]);
  await api.addService('service', cluster.service.url);
});

/** Suspends the worker with SIGSTOP after it claims a saga's first step and before it executes that step. */
async function freezeAfterClaim(request: object, onBeforeFreeze?: () => unknown) {
  const claim = cluster.storeProxy.pauseReply(buildCommitPattern(0, 'action', 'running'));
  const sagaId = await api.submit(request);
  await claim.waitUntilReached();
  onBeforeFreeze?.();
  worker.sendSignal('SIGSTOP');
  claim.resume();
  expect((await api.getSaga(sagaId)).steps[0].status).toBe('running');
  return sagaId;
}

/** Resumes the suspended worker and then stops it, which waits for its in-flight tasks. */
async function resumeAndDrainWorker(replacementWorker: Fabric) {
  await replacementWorker.stop();
  worker.sendSignal('SIGCONT');
  await waitUntil(() => expect(worker.getOutput()).toContain('declared this node dead'));
  expect((await api.run({ steps: [buildCrashStep('after-resume')] })).status).toBe('succeeded');
  expect(await worker.stop()).toBe(0);
}

it('does not send a call after SIGCONT when an operator has since declared the call not applied', async () => {
  const sagaId = await freezeAfterClaim({ steps: [buildCrashStep('charge')] });
  const replacementWorker = await cluster.addNode('worker');
  expect(getGapReasons(await api.waitUntilInactive(sagaId, 40_000))).toEqual({ charge: 'outcome_unknown' });
  const repairResult = await api.repairGap(sagaId, 'charge', { action: 'not_applied' });

  await resumeAndDrainWorker(replacementWorker);

  expect(cluster.service.listCalls('/charge')).toEqual([]);
  expect(await api.getSaga(sagaId)).toEqual({ ...repairResult, status: 'compensated' });
});

it('keeps its claim through a suspension that is shorter than its lease', async () => {
  // The other worker starts before the claim, since a reply that is paused during a slow start would time out.
  const otherWorker = await cluster.addNode('worker');
  otherWorker.sendSignal('SIGSTOP');
  const sagaId = await freezeAfterClaim({ steps: [buildCrashStep('charge')] }, () => otherWorker.sendSignal('SIGCONT'));
  await sleep(1500);

  worker.sendSignal('SIGCONT');

  expect((await api.waitUntilInactive(sagaId)).status).toBe('succeeded');
  expect(cluster.service.calls).toHaveLength(1);
});

describe('with writes to PostgreSQL', () => {
  let bank: Bank;
  beforeAll(async () => {
    bank = await startPostgresBank();
  });
  afterAll(() => bank.destroy());

  it('writes exactly once, whether suspended before or inside its transaction', async () => {
    await bank.resetAccounts(2, 100);
    await api.addDatabase('bank', bank.url);
    const stall = await bank.stallTransactions('write');
    await api.submit({ sagaId: 'inside', steps: [buildLedgerInsert('row', 0, 1)] });
    await api.submit({ sagaId: 'deposited', steps: [buildDeposit('deposit', 0, 10)] });
    await api.submit({
      sagaId: 'undone',
      steps: [buildDeposit('deposit', 1, 10), buildRejectedCrashStep(['deposit'])],
    });
    await stall.waitUntilBlocked(3);
    await freezeAfterClaim({ sagaId: 'before', steps: [buildLedgerInsert('row', 0, 2)] });
    await stall.release();

    const replacementWorker = await cluster.addNode('worker');
    const sagaIds = ['inside', 'deposited', 'undone', 'before'];
    const results = await Promise.all(sagaIds.map((sagaId) => api.waitUntilInactive(sagaId, 40_000)));
    await resumeAndDrainWorker(replacementWorker);

    expect(results.map(({ status }) => status)).toEqual(['succeeded', 'succeeded', 'compensated', 'succeeded']);
    expect(await Promise.all(sagaIds.map(api.getSaga))).toEqual(results);
    expect((await bank.getLedger()).map(({ transfer }) => transfer).sort()).toEqual(['before', 'inside']);
    expect(await bank.getBalances()).toEqual([110, 100]);
  });
});

it('is not declared dead by a node that is still reconnecting after a long outage of the state database', async () => {
  const releaseResponse = cluster.service.deferResponses('/charge');
  await worker.stop();
  const claimOwner = await cluster.addNode('worker');
  const sagaId = await api.submit({ steps: [buildCrashStep('charge', { timeoutMs: 300_000 })] });
  await cluster.service.waitForCalls('/charge');
  await worker.start();

  await cluster.postgres.stop('immediate');
  await sleep(10_000);
  claimOwner.sendSignal('SIGSTOP');
  const reconnection = cluster.storeProxy.pauseReply(/LISTEN/);
  await cluster.postgres.start();
  await reconnection.waitUntilReached();
  // Spans several sweep intervals.
  await sleep(1000);
  reconnection.resume();
  claimOwner.sendSignal('SIGCONT');
  releaseResponse();

  expect(await api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded', gaps: [] });
});
