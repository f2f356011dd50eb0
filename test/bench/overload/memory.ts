import assert from 'node:assert/strict';
import type { Environment } from './environment.ts';

// Each scenario throws if a saga fails or the node exits. `scale` multiplies its load.

const MEGABYTE = 1_000_000;
const CALL_STEP = { id: 'call', operation: 'restcall', dataSource: 'sink', actionUrl: '/call' };

export function buildRows(byteCount: number) {
  return Array.from({ length: Math.floor(byteCount / 100) }, (_, id) => ({ id, note: 'x'.repeat(78) }));
}

export async function runSharedStart({ sink, submitSagas, waitForSucceeded }: Environment, scale: number) {
  const sagaCount = 250 * scale;
  const steps = [{ ...CALL_STEP, actionBody: buildRows(MEGABYTE) }];
  // A saga that is submitted after `startAt` starts immediately.
  const startAt = new Date(Date.now() + 40 * sagaCount).toISOString();
  await submitSagas(sagaCount, () => ({ startAt, steps }));
  const earlyCount = sink.countCalls('/call');

  await waitForSucceeded(sagaCount);

  assert.equal(sink.countCalls('/call'), sagaCount);
  return `${sagaCount} sagas of 1 MB share a startAt, and ${sagaCount - earlyCount} were still pending after the last submission`;
}

/** Runs one saga whose `forEach` has `500 * scale` items. */
export function runLargeResponses(environment: Environment, scale: number) {
  return runForEachSagas(environment, 1, 500 * scale);
}

/** Runs `scale` concurrent sagas of 500 items each. */
export function runConcurrentLargeResponses(environment: Environment, scale: number) {
  return runForEachSagas(environment, scale, 500);
}

async function runForEachSagas({ api, sink, post }: Environment, sagaCount: number, itemCount: number) {
  await api.requestOk('PUT', '/api/datasources/sink', { options: { concurrency: 1000 } });
  const step = { ...CALL_STEP, actionMethod: 'GET', actionUrl: '/large', forEach: [...Array(itemCount).keys()] };

  await Promise.all(
    Array.from({ length: sagaCount }, async () => {
      const { status, steps } = JSON.parse((await post('/api/sagas', JSON.stringify({ steps: [step] }))).text);
      assert.equal(status, 'succeeded');
      const bodyCount = steps[0].output.items.filter(({ body }: any) => body?.length === 25_000).length;
      assert.ok(
        bodyCount >= 25,
        `${bodyCount} outputs have their body, although KIWI_MAX_SAGA_OUTPUT_BYTES allows more.`,
      );
    }),
  );

  assert.equal(sink.countCalls('/large'), sagaCount * itemCount);
  return `${sagaCount} × forEach of ${itemCount} GETs of 1.7 MB`;
}

export async function runLargeBodies({ sink, post, countRejected }: Environment, scale: number) {
  const sagaCount = 40 * scale;
  const body = Buffer.from(JSON.stringify({ steps: [{ ...CALL_STEP, actionBody: buildRows(15 * MEGABYTE) }] }));

  const responses = await Promise.all(Array.from({ length: sagaCount }, () => post('/api/sagas', body)));

  for (const { text } of responses) assert.equal(JSON.parse(text).status, 'succeeded', text);
  assert.equal(sink.countCalls('/call'), sagaCount);
  return `${sagaCount} bodies of 15 MB at once, with ${countRejected()} responses of 503`;
}
