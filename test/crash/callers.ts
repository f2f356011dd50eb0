import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { buildArray } from './steps.ts';

export type Callers = ReturnType<typeof startCallers>;

type Request = { sagaId: string; steps: object[] };

const WAIT_SECONDS = 2;
const RETRY_DELAY_MS = 50;

/**
 * Starts `callerCount` concurrent callers that submit sagas sequentially. A caller resubmits a saga under the same id
 * until a node acknowledges it. Callers stop when `getRequest` returns undefined, or when `stop` is called.
 */
export function startCallers(
  apis: Api[],
  callerCount: number,
  getRequest: (index: number) => Request | undefined | Promise<Request | undefined>,
  /** A caller tries the next node after this long without a response. */
  timeoutMs = 3000,
) {
  /** The status in each saga's acknowledgement, by saga id. */
  const acknowledgedStatuses = new Map<string, string>();
  /** The number of unacknowledged submissions, by HTTP status or "no response". */
  const failureCounts: Record<string, number> = {};
  let nextIndex = 0;
  let isStopped = false;

  async function submitUntilAcknowledged(request: Request, firstNodeIndex: number) {
    for (let nodeIndex = firstNodeIndex; ; nodeIndex++) {
      const response = await Promise.race([
        apis[nodeIndex % apis.length]!.post('/api/sagas', request, { prefer: `wait=${WAIT_SECONDS}` }).catch(
          () => undefined,
        ),
        sleep(timeoutMs, undefined, { ref: false }),
      ]);
      if (response && response.status < 300) return void acknowledgedStatuses.set(request.sagaId, response.body.status);
      if (response && response.status !== 503)
        throw new Error(`${request.sagaId} got ${response.status}: ${response.text}`);
      const failureKind = response?.status ?? 'no response';
      failureCounts[failureKind] = (failureCounts[failureKind] ?? 0) + 1;
      await sleep(RETRY_DELAY_MS);
    }
  }

  const completion = Promise.all(
    buildArray(callerCount, async () => {
      while (!isStopped) {
        const index = nextIndex++;
        const request = await getRequest(index);
        if (!request) return;
        await submitUntilAcknowledged(request, index);
      }
    }),
  );
  // Prevents an unhandled rejection. Code that awaits `completion` still receives the error.
  completion.catch(() => (isStopped = true));

  return {
    acknowledgedStatuses,
    failureCounts,
    completion,
    /** Waits until `additionalCount` more sagas have been acknowledged with the status "succeeded". */
    async waitForSuccesses(additionalCount: number) {
      const countSucceeded = () => [...acknowledgedStatuses.values()].filter((status) => status === 'succeeded').length;
      const targetCount = countSucceeded() + additionalCount;
      const targetReached = waitUntil(() => {
        if (countSucceeded() < targetCount)
          throw new Error(`${countSucceeded()} of ${targetCount} sagas have succeeded.`);
      });
      await Promise.race([targetReached, completion]);
    },
    async stop() {
      isStopped = true;
      await completion;
    },
  };
}

/** Waits until no saga is running or compensating, and returns every saga's status by id. */
export async function waitForFinalStatuses(api: Api, timeoutMs = 40_000): Promise<Map<string, string>> {
  await waitUntil(async () => {
    for (const status of ['running', 'compensating']) {
      const { sagas } = await api.requestOk('GET', `/api/sagas?status=${status}&limit=1`);
      if (sagas.length > 0)
        throw new Error(`Saga is still active: ${JSON.stringify(await api.getSaga(sagas[0].sagaId))}`);
    }
  }, timeoutMs);
  const statuses = new Map<string, string>();
  for (let cursor = ''; ;) {
    const { sagas, nextCursor } = await api.requestOk('GET', `/api/sagas?limit=1000${cursor}`);
    for (const { sagaId, status } of sagas) statuses.set(sagaId, status);
    if (!nextCursor) return statuses;
    cursor = `&cursor=${nextCursor}`;
  }
}
