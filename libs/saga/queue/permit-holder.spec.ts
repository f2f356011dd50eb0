import type { TaskMessage } from './job-format.ts';
import { CONCURRENCY_PER_ORIGIN, OriginPermits } from './origin-permits.ts';
import { PermitHolder } from './permit-holder.ts';
import { Semaphore } from './semaphore.ts';
import type { SourceQueue } from './source-queue.ts';
import { WaitingTasks } from './waiting-tasks.ts';

const MESSAGE: TaskMessage = { saga: 'saga', version: 0, stepIndex: 0, phase: 'action', fencingToken: 0 };

function createQueue(concurrency = 1) {
  return {
    permits: new Semaphore(concurrency, () => {}),
    originPermits: new OriginPermits(),
    waitingTasks: new WaitingTasks(),
  } as SourceQueue;
}

async function acquirePermit(queue: SourceQueue, origin?: string) {
  const permit = new PermitHolder();
  expect(await permit.acquire(queue, { ...MESSAGE, origin }, 0)).toBe('acquired');
  return permit;
}

it('releases its permit only once when releasePermit is called twice', async () => {
  const queue = createQueue();
  const permit = await acquirePermit(queue);
  const waiter = queue.permits.acquire(0);

  permit.releasePermit();
  permit.releasePermit();

  expect(await waiter).toBe(true);
  expect(queue.permits.acquiredCount).toBe(1);
});

it('holds a permit of only the new queue after a transfer', async () => {
  const [firstQueue, secondQueue] = [createQueue(), createQueue()];

  expect((await acquirePermit(firstQueue)).transferPermit(secondQueue)).toBe(true);
  expect([firstQueue.permits.acquiredCount, secondQueue.permits.acquiredCount]).toEqual([0, 1]);
});

// A transition runs again when another node has committed first.
it('needs a free permit to transfer to a queue whose permit it has released', async () => {
  const queue = createQueue();
  const permit = await acquirePermit(queue);
  permit.releasePermit();
  queue.permits.tryAcquire();
  expect(permit.transferPermit(queue)).toBe(false);

  queue.permits.release();
  expect(permit.transferPermit(queue)).toBe(true);
  expect(queue.permits.acquiredCount).toBe(1);
});

it('waits for a saturated origin without a queue permit, and drops a duplicate of the waiting task', async () => {
  const queue = createQueue(CONCURRENCY_PER_ORIGIN + 1);
  const permitHolders = await Promise.all(
    Array.from({ length: CONCURRENCY_PER_ORIGIN }, () => acquirePermit(queue, 'slow')),
  );
  const message: TaskMessage = { ...MESSAGE, stepIndex: 1, origin: 'slow' };

  const pendingAcquisition = new PermitHolder().acquire(queue, message, 0);

  expect(await new PermitHolder().acquire(queue, message, 0)).toBe('dropped');
  expect((await acquirePermit(queue, 'fast')).transferPermit(queue, 'slow')).toBe(false);
  expect([queue.permits.acquiredCount, queue.waitingTasks.count]).toEqual([CONCURRENCY_PER_ORIGIN, 1]);
  permitHolders[0]!.releasePermit();
  expect([await pendingAcquisition, queue.waitingTasks.count]).toEqual(['acquired', 0]);
});
