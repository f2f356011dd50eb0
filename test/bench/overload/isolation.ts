import assert from 'node:assert/strict';
import { waitUntil } from '../../support/wait-until.ts';
import { measureDurationMs } from '../scale/trial.ts';
import type { Environment } from './environment.ts';

// Each scenario throws unless an unrelated saga finishes before the hanging calls reach their timeout of 30 s.

const SHORT_WAIT = { id: 'wait', operation: 'wait', durationMs: 10 };
const CONCURRENCY_PER_ORIGIN = 1000;
const TIMEOUT_MS = 20_000;

async function waitForSaturation({ slowSink }: Environment) {
  await waitUntil(() => assert.ok(slowSink.countCalls('/hang') >= CONCURRENCY_PER_ORIGIN), 60_000);
}

export async function runHangingWebhooks(environment: Environment, scale: number) {
  const { api, sink, slowSink, submitSagas, waitForSucceeded } = environment;
  const sagaCount = 2100 * scale;
  const steps = [{ ...SHORT_WAIT, durationMs: 0 }];
  await submitSagas(sagaCount, () => ({ webhookUrl: `${slowSink.url}/hang`, steps }));
  await waitForSucceeded(sagaCount);
  await waitForSaturation(environment);

  const durationMs = await measureDurationMs(async () => {
    await api.submit({ webhookUrl: `${sink.url}/webhook`, steps });
    await waitUntil(() => assert.equal(sink.countCalls('/webhook'), 1), TIMEOUT_MS);
  });

  return `behind ${sagaCount} webhooks to a receiver that hangs, another receiver's takes ${durationMs.toFixed(0)} ms`;
}

export async function runHangingCalls(environment: Environment, scale: number) {
  const { api, slowSink, cluster, submitSagas } = environment;
  const sagaCount = 1500 * scale;
  const buildCall = (actionUrl: string) => ({ id: 'call', operation: 'restcall', actionMethod: 'GET', actionUrl });
  await submitSagas(sagaCount, () => ({ steps: [buildCall(`${slowSink.url}/hang`)] }));
  await waitForSaturation(environment);

  const measureSaga = (step: object) =>
    measureDurationMs(async () => {
      const { status } = await api.requestOk(
        'POST',
        '/api/sagas',
        { steps: [step] },
        { prefer: `wait=${TIMEOUT_MS / 1000}` },
      );
      assert.equal(status, 'succeeded');
    });
  const [waitMs, callMs] = [await measureSaga(SHORT_WAIT), await measureSaga(buildCall(cluster.service.url))];

  return (
    `behind ${sagaCount} hanging calls to an unregistered URL, a wait of 10 ms takes ${waitMs.toFixed(0)} ms, ` +
    `and a call to another unregistered URL ${callMs.toFixed(0)} ms`
  );
}
