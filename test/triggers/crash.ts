import { Worker } from 'bullmq';
import pLimit from 'p-limit';
import type { Fabric } from '../support/fabric.ts';
import { waitUntil } from '../support/wait-until.ts';
import type { TestBroker } from './brokers.ts';
import type { TriggerEnvironment } from './environment.ts';

/** What happened to the messages of one broker. All but the first two counts must be 0. */
export interface CrashReport {
  sagaCount: number;
  succeededPublishCount: number;
  /** Messages that started no saga or several. */
  mismatchedMessageCount: number;
  /** Messages of succeeded `publish` steps that are not in their queue. */
  lostPublishCount: number;
  /** Jobs that were added again after they had run. BullMQ's own restart of a stalled job does not count. */
  repeatedJobCount: number;
}

const DEFINITION_PREFIX = 'crash-';
const TIMEOUT_MS = 100_000;

/**
 * Sends `messageCount` messages to a trigger on each broker. In each of `roundCount` rounds it kills a node in the
 * middle of a commit, and then both brokers and a second node at once. The last messages are sent after the faults,
 * since an outage may fail every saga that has started before it.
 */
export async function runCrashScenario(environment: TriggerEnvironment, messageCount: number, roundCount: number) {
  const { bullmq, rabbitmq, database, node: firstNode } = environment;
  const brokers = [bullmq, rabbitmq];
  const firstStartCounts = new Map<string, number>();
  const worker = new Worker(
    'crash-work',
    async ({ data, attemptsStarted }) => {
      if (attemptsStarted === 1) firstStartCounts.set(data.sagaId, (firstStartCounts.get(data.sagaId) ?? 0) + 1);
    },
    { connection: bullmq.redis, concurrency: 50, lockDuration: 3000, stalledInterval: 1000, runRetryDelay: 200 },
  ).on('error', () => {});

  let sentCount = 0;
  async function sendSlice() {
    const length = Math.min(Math.ceil(messageCount / (2 * roundCount + 1)), messageCount - sentCount);
    const messages = Array.from({ length }, () => ({ id: `m${sentCount}`, body: `{"number":${sentCount++}}` }));
    await Promise.all(brokers.map((broker) => broker.sendMessages(DEFINITION_PREFIX + broker.name, messages)));
  }
  const countRows = async (sql: string) => Number((await database.query(`SELECT count(*) FROM ${sql}`)).rows[0].count);
  const waitForRows = (sql: string, minCount: number) =>
    waitUntil(async () => {
      const count = await countRows(sql);
      if (count < minCount) throw new Error(`${sql} has ${count} rows; expected ${minCount}.`);
    }, TIMEOUT_MS);
  const sagasSql = `kiwi_sagas WHERE name LIKE '${DEFINITION_PREFIX}%'`;
  const restartNode = (node: Fabric) => node.start({ KIWI_MAX_UNFINISHED_SAGAS: undefined });

  /** The blocked statements commit after the kill, so their sagas exist and their messages are unacknowledged. */
  async function killNodeDuringCommit() {
    const client = await database.connect();
    await client.query('BEGIN; LOCK kiwi_sagas IN SHARE MODE');
    await sendSlice();
    await waitForRows(`pg_locks WHERE NOT granted AND relation = 'kiwi_sagas'::regclass`, 1);
    await firstNode.stop('SIGKILL');
    await client.query('COMMIT').finally(() => client.release());
  }

  try {
    for (const broker of brokers) await saveCrashDefinition(environment, broker);
    let secondNode: Fabric | undefined;
    for (let round = 0; round < roundCount; round++) {
      await killNodeDuringCommit();
      if (secondNode) await restartNode(secondNode);
      else secondNode = await environment.cluster.addNode();
      const sagaCount = await countRows(sagasSql);
      const priorSentCount = sentCount;
      await sendSlice();
      // About a third of the backlog has then started.
      await waitForRows(sagasSql, sagaCount + Math.ceil((priorSentCount + sentCount - sagaCount) / 3));
      await Promise.all([secondNode.stop('SIGKILL'), ...brokers.map((broker) => broker.stop())]);
      await Promise.all([restartNode(firstNode), ...brokers.map((broker) => broker.start())]);
    }
    const endedSagasSql = `${sagasSql} AND status NOT IN ('running', 'compensating')`;
    await waitForRows(endedSagasSql, 2 * sentCount);
    await sendSlice();
    await waitForRows(endedSagasSql, 2 * messageCount);
    // A redelivery of a message whose saga exists may still be pending.
    await waitUntil(async () => {
      const jobCount = await bullmq.getQueue(`${DEFINITION_PREFIX}bullmq`).getJobCountByTypes('waiting', 'active');
      if (jobCount > 0) throw new Error(`${jobCount} jobs of the trigger are unfinished.`);
    }, TIMEOUT_MS);
    return {
      bullmq: await auditBroker(environment, bullmq, messageCount, firstStartCounts),
      rabbitmq: await auditBroker(environment, rabbitmq, messageCount, firstStartCounts),
    };
  } finally {
    await worker.close();
  }
}

async function saveCrashDefinition(environment: TriggerEnvironment, broker: TestBroker) {
  const queue = DEFINITION_PREFIX + broker.name;
  const data = { sagaId: { $from: 'saga.id' } };
  const retry = { attempts: 6, backoffMs: 200 };
  await broker.createQueue(queue);
  await broker.createQueue(`${queue}-results`);
  await environment.saveDefinition(queue, {
    trigger: { dataSource: broker.name, queue },
    steps: [
      { id: 'work', operation: 'job', dataSource: 'bullmq', queue: 'crash-work', jobName: 'work', data, retry },
      { id: 'notify', operation: 'publish', dataSource: broker.name, queue: `${queue}-results`, data, retry },
    ],
  });
}

async function auditBroker(
  environment: TriggerEnvironment,
  broker: TestBroker,
  messageCount: number,
  firstStartCounts: ReadonlyMap<string, number>,
): Promise<CrashReport> {
  const name = DEFINITION_PREFIX + broker.name;
  const sagaIds = await environment.listSagaIds(name);
  const sagaIdsByMessageId = Map.groupBy(sagaIds, (sagaId) => sagaId.split(':')[2]);
  const messageIds = Array.from({ length: messageCount }, (_, index) => `m${index}`);
  const sagas = await pLimit(8).map(sagaIds, (sagaId) => environment.api.getSaga(sagaId));
  const publishingSagas = sagas.filter(({ steps }) =>
    steps.some(({ id, status }: any) => id === 'notify' && status === 'succeeded'),
  );
  const results = await broker.readWaitingMessages(`${name}-results`);
  const publishedSagaIds = new Set(results.map(({ body }) => JSON.parse(body).sagaId));
  return {
    sagaCount: sagaIds.length,
    succeededPublishCount: publishingSagas.length,
    mismatchedMessageCount: messageIds.filter((id) => sagaIdsByMessageId.get(id)?.length !== 1).length,
    lostPublishCount: publishingSagas.filter(({ sagaId }) => !publishedSagaIds.has(sagaId)).length,
    repeatedJobCount: sagaIds.filter((sagaId) => firstStartCounts.get(sagaId)! > 1).length,
  };
}
