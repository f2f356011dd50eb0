import { type Job, Queue, Worker, type WorkerOptions } from 'bullmq';
import { Redis } from 'ioredis';
import { type Proxy, startProxy } from '../../support/proxy.ts';
import { startRedis } from '../../support/redis-server.ts';
import { useStack } from '../../support/stack.ts';
import { SHORT_BACKOFF_RETRY } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';

export type QueueEnvironment = ReturnType<typeof useQueueEnvironment>;

const PREFIX = 'app';

/** Starts a server with the BullMQ source "broker", which it reaches through `proxy`. Each test gets a new `queue`. */
export function useQueueEnvironment() {
  const stack = useStack();
  const workers: Worker[] = [];
  let server: Awaited<ReturnType<typeof startRedis>>;
  let queueCount = 0;

  const environment = {
    stack,
    proxy: undefined as unknown as Proxy,
    redis: undefined as unknown as Redis,
    queue: undefined as unknown as Queue,
    /** The jobs that the test's workers have started, in order. */
    startedJobs: [] as Job[],
    listStartedNames: () => environment.startedJobs.map(({ name }) => name),
    startWorker: (processJob: (job: Job) => unknown = () => 'done', options: Partial<WorkerOptions> = {}) => {
      const { queue, redis, startedJobs } = environment;
      const runJob = async (job: Job) => {
        startedJobs.push(job);
        return await processJob(job);
      };
      const worker = new Worker(queue.name, runJob, { connection: redis, prefix: PREFIX, concurrency: 5, ...options });
      workers.push(worker.on('error', () => {}));
      return worker;
    },
    /** Returns a step whose job is named `id`, and is compensated by `undo ID`. */
    buildJobStep: (id: string, fields: object = {}) => ({
      id,
      operation: 'job',
      dataSource: 'broker',
      queue: environment.queue.name,
      jobName: id,
      compensationJobName: `undo ${id}`,
      retry: SHORT_BACKOFF_RETRY,
      compensationRetry: SHORT_BACKOFF_RETRY,
      ...fields,
    }),
    waitForWaitingJobs: (count: number) =>
      waitUntil(async () => {
        const jobs = await environment.queue.getWaiting();
        expect(jobs).toHaveLength(count);
        return jobs;
      }),
    waitForStarts: (count: number) => waitUntil(() => expect(environment.startedJobs).toHaveLength(count)),
  };

  beforeAll(async () => {
    server = await startRedis();
    environment.proxy = await startProxy(server.url);
    environment.redis = new Redis(server.url, { maxRetriesPerRequest: null });
    await stack.api.requestOk('POST', '/api/datasources', {
      name: 'broker',
      type: 'Queue',
      connectionStringTemplate: environment.proxy.toProxyUrl(server.url),
      options: { prefix: PREFIX },
    });
  });
  beforeEach(() => {
    environment.queue = new Queue(`work${++queueCount}`, { connection: environment.redis, prefix: PREFIX });
    environment.startedJobs = [];
  });
  afterEach(async () => {
    await Promise.all(workers.splice(0).map((worker) => worker.close(true)));
    await environment.queue.close();
  });
  afterAll(async () => {
    environment.redis.disconnect();
    await Promise.all([environment.proxy.close(), server.destroy()]);
  });
  return environment;
}
