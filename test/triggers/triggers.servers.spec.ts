import { registerBullMqCases } from './cases/bullmq.ts';
import { MAX_BODY_BYTES, MAX_UNFINISHED_SAGAS, registerConsumingCases } from './cases/consuming.ts';
import { registerDefinitionCases } from './cases/definitions.ts';
import { registerRabbitMqCases } from './cases/rabbitmq.ts';
import { registerRabbitMqPublishCases } from './cases/rabbitmq-publish.ts';
import { runCrashScenario } from './crash.ts';
import { startTriggerEnvironment, type TriggerEnvironment } from './environment.ts';

const environment = {} as TriggerEnvironment;

beforeAll(async () => {
  const settings = { KIWI_MAX_UNFINISHED_SAGAS: `${MAX_UNFINISHED_SAGAS}`, KIWI_MAX_BODY_BYTES: `${MAX_BODY_BYTES}` };
  Object.assign(environment, await startTriggerEnvironment(settings));
});
afterAll(() => environment.destroy());

describe('saving a trigger', () => {
  registerDefinitionCases(environment);
});

describe('BullMQ', () => {
  registerConsumingCases(environment, 'bullmq');
  registerBullMqCases(environment);
});

describe('RabbitMQ', () => {
  registerConsumingCases(environment, 'rabbitmq');
  registerRabbitMqCases(environment);
  registerRabbitMqPublishCases(environment);
});

it('starts one saga for each message while nodes and brokers are killed', async () => {
  const expectedReport = { sagaCount: 120, mismatchedMessageCount: 0, lostPublishCount: 0, repeatedJobCount: 0 };

  const { bullmq, rabbitmq } = await runCrashScenario(environment, 120, 1);

  expect([bullmq, rabbitmq]).toMatchObject([expectedReport, expectedReport]);
  expect(Math.min(bullmq.succeededPublishCount, rabbitmq.succeededPublishCount)).toBeGreaterThan(0);
});
