import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../support/wait-until.ts';
import { runLoad } from '../load.ts';
import { WORKLOADS } from '../workloads.ts';
import { type ScenarioContext, queryRows } from './trial.ts';

const SAGA_COUNT = 10_000;
const BASELINE_MS = 4000;
const TIMEOUT_MS = 300_000;

const RESERVE_STEP = {
  id: 'reserve',
  operation: 'restcall',
  dataSource: 'service',
  actionUrl: '/reserve',
  compensationUrl: '/release',
};

/** Cancels sagas that wait for a signal, each with one step to undo. */
export function measureBulkCancel(context: ScenarioContext) {
  const steps = [RESERVE_STEP, { id: 'approval', operation: 'wait', signal: 'go', dependsOn: ['reserve'] }];
  return measureBulkOperation(context, { action: 'cancel', request: { steps }, expectedStatus: 'compensated' });
}

/** Retries gaps that open again, so that a second retry of any would show in the history. */
export async function measureBulkRetry(context: ScenarioContext) {
  const request = { onFailure: 'pause', steps: [{ ...RESERVE_STEP, actionUrl: '/reject', idempotent: true }] };
  const lines = await measureBulkOperation(context, { action: 'retry', request, expectedStatus: 'needs_attention' });
  const repairCounts = await queryRows(
    context.environment.stateUrl,
    `SELECT count(*)::int AS total, count(DISTINCT saga)::int AS sagas FROM kiwi_saga_log WHERE strpos(entry, '"bulkOperationId"') > 0`,
  );
  assert.deepEqual(repairCounts, [{ total: SAGA_COUNT, sagas: SAGA_COUNT }]);
  return lines;
}

/** Runs one operation beside a load that saturates the node, and kills the node when the operation is half done. */
async function measureBulkOperation(
  { environment, system, api }: ScenarioContext,
  { action, request, expectedStatus }: { action: string; request: object; expectedStatus: string },
) {
  const countSagas = async (condition: string): Promise<number> =>
    (
      await queryRows(environment.stateUrl, `SELECT count(*)::int FROM kiwi_sagas WHERE name = 'bulk' AND ${condition}`)
    )[0].count;
  const buildBody = system.createBodyBuilder(WORKLOADS[0]!);
  const measureRateDuring = async (activity: Promise<unknown>) => {
    let isRunning = true;
    const [{ latenciesMs, seconds }] = await Promise.all([
      runLoad(system.endpoint, {
        callerCount: 64,
        shouldContinue: () => isRunning,
        buildBody,
        isExpectedResponse: (status, body) => status === 200 && JSON.parse(body).success,
      }),
      activity.finally(() => (isRunning = false)),
    ]);
    return latenciesMs.length / seconds;
  };

  await runLoad(
    { ...system.endpoint, headers: { ...system.endpoint.headers, prefer: 'respond-async' } },
    {
      callerCount: 64,
      shouldContinue: (sentCount) => sentCount < SAGA_COUNT,
      buildBody: () => JSON.stringify({ name: 'bulk', ...request }),
      isExpectedResponse: (status) => status === 202,
    },
  );
  await waitUntil(async () => assert.equal(await countSagas('is_dormant'), SAGA_COUNT), TIMEOUT_MS);
  await measureRateDuring(sleep(BASELINE_MS));
  const baselineRate = await measureRateDuring(sleep(BASELINE_MS));

  const startedAt = performance.now();
  const creation = api.requestOk('POST', '/api/bulk-operations', { action, filter: { name: 'bulk' } });
  const waitForCount = async (count: number) => {
    const path = `/api/bulk-operations/${(await creation).id}`;
    for (; performance.now() - startedAt < TIMEOUT_MS; await sleep(250)) {
      const { succeededCount, failures } = await api.requestOk('GET', path);
      assert.deepEqual(failures, []);
      if (succeededCount >= count) return;
    }
    assert.fail(`succeededCount did not reach ${count} within ${TIMEOUT_MS} ms.`);
  };
  const rateBeforeKill = await measureRateDuring(waitForCount(SAGA_COUNT / 2));
  await system.restart!();
  const rateAfterKill = await measureRateDuring(waitForCount(SAGA_COUNT));
  const seconds = (performance.now() - startedAt) / 1000;
  await waitUntil(async () => assert.equal(await countSagas(`status = '${expectedStatus}'`), SAGA_COUNT), TIMEOUT_MS);

  const formatRate = (rate: number) => `${rate.toFixed(0)}/s (${(rate / baselineRate).toFixed(2)}×)`;
  return [
    `"${action}" of ${SAGA_COUNT} matches takes ${seconds.toFixed(0)} s, with one kill -9 and restart`,
    `rest3 does ${baselineRate.toFixed(0)}/s alone, ${formatRate(rateBeforeKill)} before the kill, and ${formatRate(rateAfterKill)} after it, which includes warming up`,
  ];
}
