import { Worker } from 'bullmq';
import { waitUntil } from '../../support/wait-until.ts';
import { startBullMqBroker, startRabbitMqBroker, type TestBroker } from '../../triggers/brokers.ts';
import type { InterfaceEnvironment } from './environment.ts';
import { buildArray, defineFeature } from './feature.ts';
import { buildSaga, countSucceededSteps, createSagaRunTrial } from './sagas.ts';

type BrokerName = TestBroker['name'];

/** Starts a broker with the queues `events` and `triggers`, once. BullMQ also gets a worker for the queue `jobs`. */
function ensureBroker({ ensureFixture, client, disposables }: InterfaceEnvironment, name: BrokerName) {
  return ensureFixture(name, async (): Promise<TestBroker> => {
    const broker = await (name === 'bullmq' ? startBullMqBroker(['--appendonly', 'yes']) : startRabbitMqBroker());
    disposables.defer(() => broker.destroy());
    for (const queue of ['events', 'triggers']) await broker.createQueue(queue);
    await client.createDataSource({ name, type: 'Queue', connectionStringTemplate: broker.url });
    if (name === 'bullmq') {
      const worker = new Worker('jobs', () => Promise.resolve(1), { connection: { url: broker.url } });
      disposables.defer(() => worker.close());
    }
    return broker;
  });
}

function defineStepFeature(name: string, dataSource: BrokerName, fields: object) {
  return defineFeature(name, 10, 'steps', async (environment, size) => {
    await ensureBroker(environment, dataSource);
    const steps = buildArray(size, (index) => ({ id: `s${index}`, dataSource, data: { index }, ...fields }));
    return createSagaRunTrial(environment, buildSaga(...steps), countSucceededSteps);
  });
}

function defineTriggerFeature(name: string, dataSource: BrokerName) {
  return defineFeature(name, 20, 'messages', async (environment, size) => {
    const { client, ensureFixture, generateName } = environment;
    const broker = await ensureBroker(environment, dataSource);
    await ensureFixture(name, () =>
      client.saveDefinition(name, {
        trigger: { dataSource, queue: 'triggers', sagaId: 'parameters.id' },
        steps: [{ id: 'value', operation: 'compute', value: 1 }],
      }),
    );
    const idPrefix = `${generateName()}-`;
    const messages = buildArray(size, (index) => ({ body: JSON.stringify({ id: idPrefix + index }) }));
    return {
      async sdk() {
        await broker.sendMessages('triggers', messages);
        return waitUntil(async () => {
          const { sagas } = await client.listSagas({ search: idPrefix, status: 'succeeded', limit: size });
          if (sagas.length < size) throw new Error(`${sagas.length} of ${size} triggered sagas have succeeded.`);
          return sagas;
        });
      },
      countItems: (sagas) => sagas.length,
    };
  });
}

export const QUEUE_FEATURES = [
  defineStepFeature('saga-job', 'bullmq', { operation: 'job', queue: 'jobs', jobName: 'run' }),
  defineStepFeature('saga-publish', 'bullmq', { operation: 'publish', queue: 'events' }),
  defineTriggerFeature('trigger', 'bullmq'),
  defineStepFeature('rabbitmq-publish', 'rabbitmq', { operation: 'publish', queue: 'events' }),
  defineTriggerFeature('rabbitmq-trigger', 'rabbitmq'),
];
