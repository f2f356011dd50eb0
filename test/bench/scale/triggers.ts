import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { startBullMqBroker, startRabbitMqBroker, type TestBroker } from '../../triggers/brokers.ts';
import { runLoad } from '../load.ts';
import { computePercentile } from '../measure.ts';
import type { ScenarioContext } from './trial.ts';

const SAGA_COUNT = 4000;
const ROUND_COUNT = 3;
const CALLER_COUNT = 200;
const DEFINITION_PATH = '/api/saga-definitions/started';
const STEPS = [{ id: 'call', operation: 'restcall', dataSource: 'service', actionUrl: '/do', actionBody: {} }];

/**
 * Compares how fast a backlog of messages and concurrent HTTP callers start the same one-step definition. Each rate is
 * taken from the sagas' creation times. The rounds are interleaved, after one that warms up.
 */
export async function measureTriggers({ environment, system, api }: ScenarioContext) {
  // Redis runs without persistence, as the node's own does.
  const brokers = await Promise.all([startBullMqBroker([]), startRabbitMqBroker()]);
  const database = new pg.Pool({ connectionString: environment.stateUrl });
  let messageCount = 0;

  async function submitOverHttp() {
    await runLoad(
      { ...system.endpoint, headers: { ...system.endpoint.headers, prefer: 'respond-async' } },
      {
        callerCount: CALLER_COUNT,
        shouldContinue: (sentCount) => sentCount < SAGA_COUNT,
        buildBody: () =>
          `{"sagaId":"m${messageCount}","definition":"started","parameters":{"number":${messageCount++}}}`,
        isExpectedResponse: (status) => status === 200 || status === 202,
      },
    );
  }

  async function consumeBacklog(broker: TestBroker) {
    const messages = Array.from({ length: SAGA_COUNT }, () => ({
      id: `m${messageCount}`,
      body: `{"number":${messageCount++}}`,
    }));
    await broker.sendMessages('started', messages);
    await api.requestOk('PUT', DEFINITION_PATH, {
      steps: STEPS,
      trigger: { dataSource: broker.name, queue: 'started' },
    });
  }

  async function measureRate(startSagas: () => Promise<void>) {
    await api.requestOk('PUT', DEFINITION_PATH, { steps: STEPS });
    const startedAt = new Date();
    await startSagas();
    const sql = `SELECT count(*)::int AS count, extract(epoch FROM max(created_at) - min(created_at))::float AS seconds
      FROM kiwi_sagas WHERE created_at >= $1 AND status = 'succeeded'`;
    for (const deadline = performance.now() + 60_000; performance.now() < deadline; await sleep(500)) {
      const [{ count, seconds }] = (await database.query(sql, [startedAt])).rows;
      if (count === SAGA_COUNT) return count / seconds;
    }
    throw new Error(`The round did not end with ${SAGA_COUNT} succeeded sagas.`);
  }

  try {
    for (const broker of brokers) {
      await broker.createQueue('started');
      const source = { name: broker.name, type: 'Queue', connectionStringTemplate: broker.url };
      await api.requestOk('POST', '/api/datasources', source);
    }
    const methods = [
      { name: 'HTTP', startSagas: submitOverHttp, rates: [] as number[] },
      ...brokers.map((broker) => ({
        name: broker.name,
        startSagas: () => consumeBacklog(broker),
        rates: [] as number[],
      })),
    ];
    for (let round = 0; round <= ROUND_COUNT; round++) {
      for (const { startSagas, rates } of methods) {
        const rate = await measureRate(startSagas);
        if (round > 0) rates.push(Math.round(rate));
      }
    }
    return methods.map(
      ({ name, rates }) => `${name} starts ${computePercentile(rates, 50)} sagas/s (${rates.join(', ')})`,
    );
  } finally {
    await Promise.all([database.end(), ...brokers.map((broker) => broker.destroy())]);
  }
}
