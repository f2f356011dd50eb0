import { setTimeout as sleep } from 'node:timers/promises';
import { ORDER_ID_PREFIX } from '../../soak/orders/orders.ts';
import { createSeededRandom } from '../../support/seeded-random.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { type Callers, waitForFinalStatuses, startCallers } from '../callers.ts';
import { buildArray } from '../steps.ts';
import { COUNT_ACTIVE_SAGAS, startAdmission } from './admission.ts';
import { findViolations } from './audit.ts';
import { runQuery, startChaosEnvironment } from './environment.ts';
import { planFaults } from './faults.ts';
import { findUnjustifiedGaps, isUnknownPayment, loadFinalGaps } from './gap-audit.ts';
import { serveNotifications } from './notifications.ts';
import { startOrderCallers } from './order-callers.ts';
import { servePayments } from './payments.ts';
import { buildTransferRequest, generateTransfer } from './transfers.ts';

export interface ChaosOptions {
  readonly sagaCount: number;
  readonly faultCount: number;
  /** The duration of a source outage. Black holes and clock skews last a fraction of it. */
  readonly outageMs: number;
  /** Determines the transfers and the faults. The timing of each fault depends on the machine. */
  readonly seed: number;
  /** Adds sagas that use triggers, locks, queues, flow control, teams and erasure. */
  readonly includesOrders?: boolean;
  readonly logLine?: (line: string) => void;
}

/** Each caller waits up to 2 s for a result, so this also sets the rate of submissions during an outage. */
const CALLER_COUNT = 400;
/** A shorter timeout makes the callers multiply the load on a busy machine. */
const CALLER_TIMEOUT_MS = 10_000;
const PROGRESS_TIMEOUT_MS = 180_000;
const MAX_MS_PER_SAGA = 100;

/** Runs transfers between two databases while injecting a series of faults, and audits the final state. */
export async function runChaos({ sagaCount, faultCount, outageMs, seed, includesOrders, logLine }: ChaosOptions) {
  await using environment = await startChaosEnvironment();
  const { cluster, banks, apis } = environment;
  const random = createSeededRandom(seed);
  const { faults, losses } = planFaults(random, faultCount, outageMs, environment);
  const transfers = buildArray(sagaCount, (index) => generateTransfer(random, index));
  const listActiveNotifications = serveNotifications(cluster.service);
  const paymentService = servePayments(cluster.service);
  await using orderCallers = includesOrders ? await startOrderCallers(environment) : undefined;

  // One batch of sagas precedes each fault. The batch is admitted when the fault's target has recovered from its
  // previous fault, together with 90% of the next batch, so that sagas are in flight during every fault.
  const batchSize = Math.floor(sagaCount / (faultCount + 1));
  await using admission = startAdmission(cluster.getDatabaseUrl(), () => callers.acknowledgedStatuses.size);
  const getRequest = async (index: number) => {
    if (index >= sagaCount) return undefined;
    await admission.waitUntilAdmitted(index);
    return buildTransferRequest(transfers[index]!, outageMs);
  };
  const callers: Callers = startCallers(apis, CALLER_COUNT, getRequest, CALLER_TIMEOUT_MS);

  const recoveryByTarget = new Map<string, Promise<void>>();
  for (const [index, fault] of faults.entries()) {
    await recoveryByTarget.get(fault.target);
    admission.scheduleSagas((index + 1.9) * batchSize);
    await waitUntilAcknowledged(callers, (index + 1) * batchSize);
    const progress = `${callers.acknowledgedStatuses.size} sagas (${admission.getInactiveCount()} finished)`;
    logLine?.(`Fault ${index + 1}, after ${progress}: ${fault.target}, ${fault.name}`);
    const recovery = fault.inject();
    // Prevents an unhandled rejection: the promise is awaited later.
    recovery.catch(() => {});
    recoveryByTarget.set(fault.target, recovery);
  }
  admission.scheduleSagas(sagaCount);
  await Promise.all([waitUntilAcknowledged(callers, sagaCount), ...recoveryByTarget.values()]);

  const orders = await orderCallers?.stop();
  await waitUntilDrained(cluster.getDatabaseUrl());
  await paymentService.waitUntilIdle();
  const gaps = await loadFinalGaps(apis[0]!, cluster.getDatabaseUrl(), losses);
  for (const { sagaId, stepId } of gaps.filter(isUnknownPayment)) {
    const action = paymentService.payments.applied.includes(sagaId) ? 'applied' : 'not_applied';
    await apis[0]!.repairGap(sagaId, stepId, { action });
  }

  const statuses = await waitForFinalStatuses(apis[0]!, PROGRESS_TIMEOUT_MS);
  for (const sagaId of statuses.keys()) if (sagaId.startsWith(ORDER_ID_PREFIX)) statuses.delete(sagaId);
  const bankStates = await Promise.all(
    banks.map(async (bank) => ({
      balances: await bank.getBalances(),
      ledger: [...(await bank.getLedger()), ...(await runQuery(bank.url, 'SELECT * FROM plain_ledger'))],
    })),
  );
  const { acknowledgedStatuses, failureCounts } = callers;
  const { payments } = paymentService;
  return {
    orderCount: orders?.orderCount ?? 0,
    violations: [
      ...(orders?.violations ?? []),
      ...findUnjustifiedGaps(gaps, losses),
      ...findViolations({
        transfers,
        acknowledgedStatuses,
        statuses,
        banks: bankStates,
        notifications: listActiveNotifications(),
        payments,
      }),
    ],
    statusCounts: countValues(statuses.values()),
    gapCounts: countValues(gaps.map(({ reason }) => reason)),
    failureCounts,
    totalBalance: bankStates.flatMap(({ balances }) => balances).reduce((sum, balance) => sum + balance),
  };
}

/**
 * Waits until no saga is active. Callers wait only briefly for each result, so a busy machine ends the run with a
 * backlog of any length. Throws only if that backlog has not shrunk for `PROGRESS_TIMEOUT_MS`.
 */
async function waitUntilDrained(databaseUrl: string) {
  for (let previousCount = Infinity; previousCount > 0;) {
    previousCount = await waitUntil(async () => {
      await sleep(500);
      const [{ count, example }] = await runQuery(databaseUrl, COUNT_ACTIVE_SAGAS);
      if (count >= previousCount) throw new Error(`${count} sagas make no progress, among them "${example}".`);
      return count;
    }, PROGRESS_TIMEOUT_MS);
  }
}

function countValues(values: Iterable<string>) {
  return Object.fromEntries([...Map.groupBy(values, String)].map(([value, { length }]) => [value, length]));
}

async function waitUntilAcknowledged({ acknowledgedStatuses, completion }: Callers, count: number) {
  const countReached = waitUntil(
    () => {
      if (acknowledgedStatuses.size < count)
        throw new Error(`Only ${acknowledgedStatuses.size} of ${count} sagas were acknowledged.`);
    },
    PROGRESS_TIMEOUT_MS + (count - acknowledgedStatuses.size) * MAX_MS_PER_SAGA,
  );
  await Promise.race([countReached, completion]);
}
