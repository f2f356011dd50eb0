import { setTimeout as sleep } from 'node:timers/promises';
import { fetchMetrics } from '../../support/metrics.ts';
import { useStack } from '../../support/stack.ts';
import { waitUntil } from '../../support/wait-until.ts';

const stack = useStack();
const SHORT_TIMEOUT_MS = 3000;

/** Registers a source with `concurrency` 1, whose steps block until `unblock` is called. */
async function addBlockedSource(name: string, options: object = {}) {
  const { url, sql } = await stack.createDatabase(
    `CREATE VIEW ${name}_gate AS SELECT 1 AS id FROM pg_advisory_xact_lock_shared(1)`,
  );
  await stack.api.addDatabase(name, url, { options: { concurrency: 1, ...options } });
  await sql('SELECT pg_advisory_lock(1)');
  return {
    waitUntilRunning: (stepCount: number) =>
      waitUntil(async () => {
        expect((await fetchMetrics(stack.api))[`kiwi_steps_running{source="${name}"}`]).toBe(stepCount);
        expect(await sql('SELECT FROM pg_locks WHERE NOT granted')).toHaveLength(1);
      }),
    unblock: () => sql('SELECT pg_advisory_unlock(1)'),
  };
}

it.each([
  ['with_receipts', true, 5],
  ['without_receipts', false, 1],
])('gives the source %s (%s) %d permits for one connection', async (dataSource, receipts, permitCount) => {
  const source = await addBlockedSource(dataSource, { receipts });
  const step = { operation: 'rawsql', dataSource, actionSql: `SELECT * FROM ${dataSource}_gate`, compensation: 'none' };

  const result = stack.api.run({ steps: Array.from({ length: 8 }, (_, index) => ({ ...step, id: `s${index}` })) });
  await source.waitUntilRunning(permitCount);
  await source.unblock();

  expect((await result).status).toBe('succeeded');
});

it("starts a query step's timeoutMs only when it is within the source's concurrency", async () => {
  const source = await addBlockedSource('queried');
  const step = { id: 'read', operation: 'query', sql: 'SELECT id FROM queried_gate', retry: { attempts: 1 } };
  const firstResult = stack.api.run({ steps: [step] });
  await source.waitUntilRunning(1);

  const secondResult = stack.api.run({ steps: [{ ...step, timeoutMs: SHORT_TIMEOUT_MS }] });
  await source.waitUntilRunning(2);
  await sleep(SHORT_TIMEOUT_MS);
  await source.unblock();

  expect([(await firstResult).status, (await secondResult).status]).toEqual(['succeeded', 'succeeded']);
});
