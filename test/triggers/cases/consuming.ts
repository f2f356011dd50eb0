import { buildSagaPath } from '../../support/api.ts';
import { waitUntil } from '../../support/wait-until.ts';
import type { TestBroker } from '../brokers.ts';
import type { TriggerEnvironment } from '../environment.ts';

export const MAX_UNFINISHED_SAGAS = 12;
export const MAX_BODY_BYTES = 100_000;

export const ECHO_DEFINITION = {
  steps: [{ id: 'pause', operation: 'wait', durationMs: 1 }],
  output: { $cel: 'parameters' },
};

/** Registers the cases that both brokers share. Each has a definition and a queue of the same name. */
export function registerConsumingCases(environment: TriggerEnvironment, dataSource: TestBroker['name']) {
  const buildSagaId = (name: string, id: string) => `${name}:${name}:${id}${dataSource === 'bullmq' ? ':1000' : ''}`;
  const waitForSagaIds = (name: string, expectedIds: string[]) =>
    waitUntil(async () => expect(await environment.listSagaIds(name)).toEqual(expectedIds));

  async function createTrigger(label: string, trigger: object = {}, body: object = ECHO_DEFINITION) {
    const name = `${dataSource}-${label}`;
    const broker = environment[dataSource];
    const saveTrigger = (changes: object = {}) =>
      environment.saveDefinition(name, { ...body, trigger: { dataSource, queue: name, ...trigger, ...changes } });
    const waitForConsumers = (count: number) =>
      waitUntil(async () => expect(await broker.countConsumers(name)).toBe(count));
    await broker.createQueue(name);
    await saveTrigger();
    return { name, broker, saveTrigger, waitForConsumers };
  }

  it('starts a saga whose parameters are the body, with every digit and character', async () => {
    const { name, broker } = await createTrigger('exact');
    const body = '{"id":9007199254740993,"note":"é\\u0000"}';

    await broker.sendMessages(name, [{ id: 'm1', body }]);

    const sagaId = buildSagaId(name, 'm1');
    await waitForSagaIds(name, [sagaId]);
    expect(await environment.api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded', definition: name });
    expect((await environment.api.get(buildSagaPath(sagaId))).text).toContain(`"output":${body}`);
    expect(await environment.getLastError(name)).toBeUndefined();
  });

  it('starts one saga for each trigger.sagaId, and keeps each rejected message with its reason', async () => {
    const parameterSchema = { properties: { quantity: { type: 'integer' } } };
    const { name, broker } = await createTrigger(
      'rejected',
      { sagaId: `'${dataSource}-' + parameters.order` },
      { ...ECHO_DEFINITION, parameterSchema },
    );
    const sendBodies = (...bodies: string[]) =>
      broker.sendMessages(
        name,
        bodies.map((body) => ({ body })),
      );
    await sendBodies('{"order":"a"}');
    await waitForSagaIds(name, [`${dataSource}-a`]);
    const expectedReasons = {
      '{"order":"a","quantity":2}': 'belongs to a saga with a different body',
      '{"order":"b","quantity":"two"}': '/parameters/quantity',
      '{"quantity":1}': '/trigger/sagaId',
      '[1]': 'The body must be a JSON object.',
      [`{"order":"${'c'.repeat(200)}"}`]: '"sagaId" must be text of 1 to 200 characters',
      [`{"order":"${'d'.repeat(MAX_BODY_BYTES)}"}`]: `KIWI_MAX_BODY_BYTES is ${MAX_BODY_BYTES}`,
    };

    await sendBodies('{"order":"a"}', ...Object.keys(expectedReasons), `{"order":"z","text":"${'z'.repeat(50_000)}"}`);

    await waitForSagaIds(name, [`${dataSource}-a`, `${dataSource}-z`]);
    const rejectedMessages = await waitUntil(async () => {
      const messages = await broker.readRejectedMessages(name);
      expect(messages).toHaveLength(Object.keys(expectedReasons).length);
      return messages;
    });
    for (const { body, reason } of rejectedMessages) expect(reason).toContain(expectedReasons[body]);
    await waitUntil(async () => expect(await environment.getLastError(name)).toMatch(/^A message was rejected at /));
  });

  it('leaves messages in the queue while the trigger is paused, and after its definition is deleted', async () => {
    const { name, broker, saveTrigger, waitForConsumers } = await createTrigger('paused');
    const [firstMessage, secondMessage] = [
      { id: 'm1', body: '{}' },
      { id: 'm2', body: '{}' },
    ];
    const expectOnlyWaiting = async (message: object) => {
      await waitForConsumers(0);
      await waitUntil(async () => expect(await broker.readWaitingMessages(name)).toEqual([message]));
    };
    await waitForConsumers(1);

    await saveTrigger({ paused: true });
    await broker.sendMessages(name, [firstMessage]);
    await expectOnlyWaiting(firstMessage);
    expect(await environment.listSagaIds(name)).toEqual([]);

    await saveTrigger();
    await waitForSagaIds(name, [buildSagaId(name, 'm1')]);
    await environment.api.requestOk('DELETE', `/api/saga-definitions/${name}`);
    await broker.sendMessages(name, [secondMessage]);
    await expectOnlyWaiting(secondMessage);
  });

  it('starts no saga beyond KIWI_MAX_UNFINISHED_SAGAS, and continues when sagas finish', async () => {
    const steps = [{ id: 'approval', operation: 'wait', signal: 'approved' }];
    const { name, broker } = await createTrigger('limit', {}, { steps });
    const messages = Array.from({ length: MAX_UNFINISHED_SAGAS + 3 }, (_, index) => ({ id: `m${index}`, body: '{}' }));
    const finishedIds = new Set<string>();
    const finishSagas = async () => {
      for (const sagaId of new Set(await environment.listSagaIds(name)).difference(finishedIds)) {
        await environment.api.requestOk('POST', `${buildSagaPath(sagaId)}/signals/approved`, {});
        finishedIds.add(sagaId);
      }
    };

    await broker.sendMessages(name, messages);

    await waitUntil(async () => {
      expect(await environment.listSagaIds(name)).toHaveLength(MAX_UNFINISHED_SAGAS);
      expect(await environment.getLastError(name)).toContain(`The limit of ${MAX_UNFINISHED_SAGAS} unfinished sagas`);
    });
    await waitUntil(async () => {
      await finishSagas();
      expect([...finishedIds].sort()).toEqual(messages.map(({ id }) => buildSagaId(name, id)).sort());
      expect(await environment.getLastError(name)).toBeUndefined();
    });
  });
}
