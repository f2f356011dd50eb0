import { MASK } from '#connector';
import { findFreePort } from '../../support/free-port.ts';
import { waitUntil } from '../../support/wait-until.ts';
import type { TriggerEnvironment } from '../environment.ts';
import { ECHO_DEFINITION } from './consuming.ts';

export function registerDefinitionCases(environment: TriggerEnvironment) {
  const putTrigger = (name: string, fields: object) =>
    environment.api.put(`/api/saga-definitions/${name}`, {
      ...ECHO_DEFINITION,
      trigger: { dataSource: 'bullmq', queue: 'validated', ...fields },
    });

  it.each([
    [{ dataSource: 'rabitmq' }, 'dataSource', 'There is no source "rabitmq".'],
    [{ queue: 'a:b' }, 'queue', 'BullMQ'],
    [{ dataSource: 7 }, 'dataSource', '"dataSource" must be'],
    [{ sagaId: 'parameters.' }, 'sagaId', 'column'],
    [{ dataSource: 'rabbitmq', queue: 'é'.repeat(200) }, 'queue', '248 bytes'],
    [{ sagaId: "'constant'" }, 'sagaId', 'must read "parameters"'],
    [{ sagaId: 'parameters.id + string(now)' }, 'sagaId', 'cannot read "now"'],
    [{ sagaId: { $from: 'steps.pause.body' } }, 'sagaId', 'cannot read "steps"'],
    [{ sagaId: { from: 'parameters.id' } }, 'sagaId', 'must be an expression'],
  ])('rejects the trigger %j', async (fields, field, expectedDetail) => {
    const { status, body } = await putTrigger('invalid', fields);

    expect(status).toBe(422);
    expect(body.errors).toMatchObject([
      { pointer: expect.stringContaining(`/trigger/${field}`), detail: expect.stringContaining(expectedDetail) },
    ]);
  });

  it('rejects a sagaId that reads a sensitive parameter, also one of a subsaga', async () => {
    await environment.saveDefinition('secretive', { ...ECHO_DEFINITION, sensitive: ['parameters.card'] });
    const parameters = { card: { $from: 'parameters.pan' } };
    const saveWithId = (sagaId: unknown) =>
      environment.api.put('/api/saga-definitions/sensitive-id', {
        sensitive: ['parameters.guests.*.email'],
        steps: [{ id: 'pay', operation: 'subsaga', definition: 'secretive', parameters }],
        trigger: { dataSource: 'bullmq', queue: 'sensitive-id', sagaId, paused: true },
      });

    for (const sagaId of [
      "'a' + parameters.guests[0].email",
      'parameters[parameters.key]',
      { $from: 'parameters.pan' },
    ])
      expect((await saveWithId(sagaId)).body.errors).toMatchObject([
        { pointer: '/trigger/sagaId', detail: expect.stringContaining('cannot read a sensitive parameter') },
      ]);
    expect((await saveWithId('parameters.guests[0].id')).status).toBe(201);
  });

  it("masks a message's sensitive parameters, and accepts its redelivery after erasure without a second run", async () => {
    const { api, bullmq } = environment;
    const trigger = { dataSource: 'bullmq', queue: 'erased', sagaId: 'parameters.id' };
    await environment.saveDefinition('erased', { ...ECHO_DEFINITION, sensitive: ['parameters.card'], trigger });
    const message = { body: '{"id":"erased-1","card":"4000056655665556"}' };
    await bullmq.sendMessages('erased', [message]);
    expect((await api.waitUntilInactive('erased-1')).output).toBe(MASK);
    await api.requestOk('DELETE', '/api/sagas/erased-1');

    await bullmq.sendMessages('erased', [message]);

    await waitUntil(async () => {
      const jobs = await bullmq.getQueue('erased').getCompleted();
      expect(jobs.map(({ returnvalue }) => returnvalue)).toEqual([{ sagaId: 'erased-1' }, { sagaId: 'erased-1' }]);
    });
    expect((await api.get('/api/sagas/erased-1')).body.code).toBe('SAGA_ERASED');
  });

  it('rejects a second trigger on one queue, unless it is paused', async () => {
    expect((await putTrigger('first', {})).status).toBe(201);

    expect((await putTrigger('second', { dataSource: 'BULLMQ' })).body.detail).toContain('already consumes');
    expect((await putTrigger('second', { paused: true })).status).toBe(201);
  });

  it("runs a team's definition in that team, and rejects a source outside its author's grants", async () => {
    const { api, bullmq } = environment;
    const grants = { name: 'author', scopes: ['saga', 'define'], team: 'blue', sources: ['bullmq'] };
    const teamApi = api.withKey((await api.requestOk('POST', '/api/keys', grants)).key);
    const saveAsTeam = (dataSource: string) =>
      teamApi.put('/api/saga-definitions/owned', {
        ...ECHO_DEFINITION,
        trigger: { dataSource, queue: 'owned', sagaId: { $from: 'parameters.id' } },
      });
    expect((await saveAsTeam('rabbitmq')).body.code).toBe('UNKNOWN_SOURCE');

    await saveAsTeam('bullmq');
    await bullmq.sendMessages('owned', [{ body: '{"id":9007199254740993}' }]);

    expect(await teamApi.waitUntilInactive('9007199254740993')).toMatchObject({
      status: 'succeeded',
      definition: 'owned',
    });
  });

  it.each([
    ['redis', 'Redis failed'],
    ['amqp', 'Cannot connect to RabbitMQ'],
  ])('shows that a %s broker is unreachable, and that its source was deleted', async (scheme, expectedError) => {
    const name = `unreachable-${scheme}`;
    const connectionStringTemplate = `${scheme}://kiwi:hunter2@127.0.0.1:${await findFreePort()}`;
    await environment.api.requestOk('POST', '/api/datasources', { name, type: 'Queue', connectionStringTemplate });
    const waitForError = (text: string) =>
      waitUntil(async () => expect(await environment.getLastError(name)).toContain(text));

    await putTrigger(name, { dataSource: name });
    await waitForError(expectedError);
    expect(await environment.getLastError(name)).not.toContain('hunter2');

    await environment.api.requestOk('DELETE', `/api/datasources/${name}`);
    await waitForError(`There is no Queue source "${name}".`);
  });
}
