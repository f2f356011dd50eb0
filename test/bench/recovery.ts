import { setTimeout as sleep } from 'node:timers/promises';
import { startBankOutage } from '../crash/bank-outage.ts';
import { waitForFinalStatuses } from '../crash/callers.ts';
import { buildCrashStep, getSagaId, buildArray } from '../crash/steps.ts';
import { startCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import type { Fabric } from '../support/fabric.ts';

const RUNNING_SAGA_COUNT = 100;
const QUEUED_SAGA_COUNT = 100;
const ROUNDS = 3;
const OUTAGE = { sagaCount: 300, durationMs: 30_000, targetMs: 10_000 };

interface Scenario {
  readonly name: string;
  readonly targetMs: number;
  /** Kills or suspends `targetNode`, and returns the timestamp from which recovery is measured. */
  injectFault(targetNode: Fabric): Promise<number>;
}

const cluster = await startCluster();
const { service } = cluster;

const createFailoverFault = (signal: NodeJS.Signals) => async (targetNode: Fabric) => {
  await cluster.addNode();
  const signalSentAt = Date.now();
  targetNode.sendSignal(signal);
  return signalSentAt;
};

const SCENARIOS: Scenario[] = [
  {
    name: 'kill -9, from the restarted node being ready',
    targetMs: 1000,
    async injectFault(targetNode) {
      await targetNode.stop('SIGKILL');
      await targetNode.start();
      return Date.now();
    },
  },
  { name: 'kill -9, on a surviving node', targetMs: 2000, injectFault: createFailoverFault('SIGKILL') },
  { name: 'SIGSTOP, on a surviving node', targetMs: 30_000, injectFault: createFailoverFault('SIGSTOP') },
];

/**
 * Returns the time until the last saga of the failed node sends its call. At the fault, half of the sagas have a call
 * in flight, and half are waiting for a concurrency permit.
 */
async function measureRecovery(scenario: Scenario, ageMs: number): Promise<number> {
  await cluster.reset();
  const targetNode = await cluster.addNode();
  await targetNode.api.addService('service', service.url, {
    options: { idempotent: true, concurrency: RUNNING_SAGA_COUNT },
  });
  service.deferResponses('/work');
  await Promise.all(
    buildArray(RUNNING_SAGA_COUNT + QUEUED_SAGA_COUNT, () =>
      targetNode.api.submit({ steps: [buildCrashStep('work', { timeoutMs: 120_000 })] }),
    ),
  );
  await service.waitForCalls('/work', RUNNING_SAGA_COUNT);
  await sleep(ageMs);
  // The calls in flight never get a response, and all later calls succeed.
  service.reset();

  const startedAt = await scenario.injectFault(targetNode);

  await waitUntil(() => {
    const resumedCount = new Set(service.calls.map(getSagaId)).size;
    if (resumedCount < RUNNING_SAGA_COUNT + QUEUED_SAGA_COUNT)
      throw new Error(`Only ${resumedCount} sagas have resumed.`);
  }, 90_000);
  return Math.max(0, Math.max(...service.calls.map(({ receivedAt }) => receivedAt)) - startedAt);
}

/** Returns the time from the end of a source's outage until every saga that waited for it is compensated. */
async function measureSourceOutage(): Promise<number> {
  await using resources = new AsyncDisposableStack();
  await cluster.reset();
  const { api } = await cluster.addNode();
  await api.addService('service', service.url, { options: { concurrency: OUTAGE.sagaCount } });
  const { restoreNetwork } = await startBankOutage(api, service, OUTAGE.sagaCount, resources);
  await sleep(OUTAGE.durationMs);
  await restoreNetwork();
  const restoredAt = Date.now();
  const statuses = await waitForFinalStatuses(api, 90_000);
  if (statuses.values().some((status) => status !== 'compensated')) throw new Error('Not every saga is compensated.');
  return Date.now() - restoredAt;
}

function reportTimes(name: string, timesMs: number[], targetMs: number) {
  const isTargetMet = Math.max(...timesMs) <= targetMs;
  console.log(`${name}: ${timesMs.join(', ')} ms (target ${targetMs}: ${isTargetMet ? 'met' : 'MISSED'})`);
  if (!isTargetMet) process.exitCode = 1;
}

try {
  console.log(
    `Time until the last of ${RUNNING_SAGA_COUNT + QUEUED_SAGA_COUNT} open sagas has resumed, in ${ROUNDS} rounds:`,
  );
  for (const scenario of SCENARIOS) {
    const timesMs: number[] = [];
    // The sweeper checks older sagas less often, so each round uses a different saga age.
    for (let roundIndex = 0; roundIndex < ROUNDS; roundIndex++)
      timesMs.push(await measureRecovery(scenario, roundIndex * 3000));
    reportTimes(scenario.name, timesMs, scenario.targetMs);
  }
  const outageName = `${OUTAGE.sagaCount} undos, after their database was unreachable for ${OUTAGE.durationMs} ms`;
  reportTimes(outageName, [await measureSourceOutage()], OUTAGE.targetMs);
} finally {
  await cluster.destroy();
}
