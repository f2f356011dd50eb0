import { ActiveJob } from './active-job.ts';

function startJob({ queueWaitMs = 0, idleTimeoutMs = 0 } = {}): ActiveJob {
  const job = new ActiveJob('source-shop', queueWaitMs, idleTimeoutMs, () => {});
  job.addChain();
  return job;
}

it('completes only after a saga that joined it is released, and is closed afterwards', async () => {
  const job = startJob();
  expect(job.tryJoin()).toBe(true);
  job.release();
  expect(await Promise.race([job.waitUntilComplete(), Promise.resolve('active')])).toBe('active');

  job.release();

  expect(await job.waitUntilComplete()).toBe(job.report);
  expect(job.tryJoin()).toBe(false);
});

it('can be joined during its idle timeout', async () => {
  const job = startJob({ idleTimeoutMs: 1 });
  job.release();

  expect(job.tryJoin()).toBe(true);

  job.release();
  await job.waitUntilComplete();
  expect(job.tryJoin()).toBe(false);
});

it('cannot be joined if it waited in a backlog', () => {
  expect(startJob({ queueWaitMs: 5000 }).tryJoin()).toBe(false);
});

it('rejects one saga at 100 chains, so that the next job starts, and all at 200', () => {
  const job = startJob();
  const rejectedIndexes: number[] = [];

  for (let index = 1; index <= 202; index++) {
    if (job.tryJoin()) job.addChain();
    else rejectedIndexes.push(index);
  }

  expect(rejectedIndexes).toEqual([100, 201, 202]);
});
