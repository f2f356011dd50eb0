import { setTimeout as sleep } from 'node:timers/promises';
import { type FlowJob, FlowProducer, Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { startRedis } from '../../support/redis-server.ts';
import { runLoad } from '../load.ts';
import { computePercentile } from '../measure.ts';
import { readPeakMegabytes } from '../usage.ts';
import { measureDurationMs, queryRows, type ScenarioContext } from './trial.ts';

const QUEUE_NAME = 'work';
const JOB_NAMES = ['reserve', 'charge', 'ship'];
const CALLER_COUNTS = [1, 64, 256];
const WARM_UP_MS = 3000;
const ROUND_MS = 2000;
const ROUND_COUNT = 3;
const OUTSTANDING_JOB_COUNT = 50_000;
const IDLE_MS = 12_000;
/** The configuration that docs/queues.md recommends. Flows and sagas use the same Redis. */
const REDIS_ARGS = ['--appendonly', 'yes'];

const buildJobStep = (jobName: string, fields: object) => ({
  id: jobName,
  operation: 'job',
  dataSource: 'workers',
  queue: QUEUE_NAME,
  jobName,
  data: { orderId: 7 },
  ...fields,
});

async function startBroker({ api }: ScenarioContext) {
  const server = await startRedis(REDIS_ARGS);
  const connection = new Redis(server.url, { maxRetriesPerRequest: null });
  const source = { name: 'workers', type: 'Queue', connectionStringTemplate: server.url };
  await api.requestOk('POST', '/api/datasources', source);
  let worker: Worker | undefined;
  return {
    connection,
    startWorker: () =>
      (worker = new Worker(QUEUE_NAME, async () => ({ ok: true }), {
        connection,
        concurrency: 256,
        removeOnComplete: { count: 0 },
      })),
    async [Symbol.asyncDispose]() {
      await worker?.close();
      connection.disconnect();
      await server.destroy();
    },
  };
}

/** Compares three `job` steps in sequence with a BullMQ flow of the same jobs. Each caller waits for its last job. */
export async function measureJobChains(context: ScenarioContext) {
  await using broker = await startBroker(context);
  const flowProducer = new FlowProducer({ connection: broker.connection });
  // The worker is in this process, so a flow's caller learns of its end at no cost.
  const flowWaiters = new Map<string, () => void>();
  broker.startWorker().on('completed', ({ id }) => flowWaiters.get(id!)?.());
  const flow = JOB_NAMES.reduce<FlowJob[]>(
    (children, name) => [{ name, queueName: QUEUE_NAME, data: { orderId: 7 }, children }],
    [],
  )[0]!;
  const steps = JOB_NAMES.map((name, index) => buildJobStep(name, { dependsOn: JOB_NAMES.slice(0, index).slice(-1) }));
  const body = JSON.stringify({ steps });

  async function measureFlowRate(callerCount: number, durationMs: number) {
    const startedAt = performance.now();
    let flowCount = 0;
    const runCaller = async () => {
      for (; performance.now() - startedAt < durationMs; flowCount++) {
        const jobId = crypto.randomUUID();
        const completion = new Promise<void>((resolve) => flowWaiters.set(jobId, resolve));
        await Promise.all([flowProducer.add({ ...flow, opts: { jobId } }), completion]);
        flowWaiters.delete(jobId);
      }
    };
    await Promise.all(Array.from({ length: callerCount }, runCaller));
    return (1000 * flowCount) / (performance.now() - startedAt);
  }

  async function measureSagaRate(callerCount: number, durationMs: number) {
    const deadline = performance.now() + durationMs;
    const { latenciesMs, seconds } = await runLoad(context.system.endpoint, {
      callerCount,
      shouldContinue: () => performance.now() < deadline,
      buildBody: () => body,
      isExpectedResponse: (status, text) => status === 200 && JSON.parse(text).status === 'succeeded',
    });
    return latenciesMs.length / seconds;
  }

  await measureFlowRate(64, WARM_UP_MS);
  await measureSagaRate(64, WARM_UP_MS);
  const lines = [];
  for (const callerCount of CALLER_COUNTS) {
    const [flowRates, sagaRates]: number[][] = [[], []];
    for (let round = 0; round < ROUND_COUNT; round++) {
      flowRates!.push(await measureFlowRate(callerCount, ROUND_MS));
      sagaRates!.push(await measureSagaRate(callerCount, ROUND_MS));
    }
    const [flowRate, sagaRate] = [computePercentile(flowRates!, 50), computePercentile(sagaRates!, 50)];
    lines.push(
      `${callerCount} callers: ${sagaRate.toFixed(0)} sagas/s, ${flowRate.toFixed(0)} flows/s, ratio ${(sagaRate / flowRate).toFixed(2)}`,
    );
  }
  await flowProducer.close();
  return lines;
}

/** Measures sagas whose jobs wait for a worker. They should need one connection, and the sweeper should not read them. */
export async function measureOutstandingJobs(context: ScenarioContext) {
  const { environment, system } = context;
  await using broker = await startBroker(context);
  const countSagas = async (condition: string) =>
    Number((await queryRows(environment.stateUrl, `SELECT count(*) FROM kiwi_sagas WHERE ${condition}`))[0].count);
  const waitUntilNone = async (condition: string) => {
    while ((await countSagas(condition)) > 0) await sleep(200);
  };
  const body = JSON.stringify({ steps: [buildJobStep('charge', { timeoutMs: 3_600_000 })] });
  const endpoint = { ...system.endpoint, headers: { ...system.endpoint.headers, prefer: 'respond-async' } };
  await runLoad(endpoint, {
    callerCount: 64,
    shouldContinue: (sentCount) => sentCount < OUTSTANDING_JOB_COUNT,
    buildBody: () => body,
    isExpectedResponse: (status) => status === 202,
  });
  await waitUntilNone('NOT is_dormant');
  await sleep(IDLE_MS);

  // One of the connections is the benchmark's own.
  const connectionCount = ((await broker.connection.client('LIST')) as string).trim().split('\n').length - 1;
  const queue = new Queue(QUEUE_NAME, { connection: broker.connection });
  const waitingCount = await queue.getWaitingCount().finally(() => queue.close());
  const sweptCount = await countSagas('due_at <> wake_at');
  const peakMegabytes = readPeakMegabytes(system.processes.map(({ pid }) => pid));
  let startCount = 0;
  broker.startWorker().on('active', () => startCount++);
  const drainMs = await measureDurationMs(() => waitUntilNone(`status = 'running'`));
  return [
    `${waitingCount} waiting jobs: ${connectionCount} connection to Redis, peak memory ${peakMegabytes.toFixed(0)} MB, ${sweptCount} sagas swept in ${IDLE_MS / 1000} s`,
    `a worker ran ${startCount} jobs, and ${await countSagas(`status = 'succeeded'`)} sagas succeeded, in ${(drainMs / 1000).toFixed(1)} s`,
  ];
}
