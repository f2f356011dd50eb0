import { waitUntil } from '../../support/wait-until.ts';
import type { TriggerEnvironment } from '../environment.ts';
import { ECHO_DEFINITION } from './consuming.ts';

export function registerRabbitMqCases(environment: TriggerEnvironment) {
  const saveTrigger = (queue: string) =>
    environment.saveDefinition(queue, { ...ECHO_DEFINITION, trigger: { dataSource: 'rabbitmq', queue } });
  const waitForError = (name: string, text: string) =>
    waitUntil(async () => expect(await environment.getLastError(name)).toContain(text));

  it('reports a missing or deleted queue, and consumes it when it exists', async () => {
    const { rabbitmq } = environment;
    await saveTrigger('late');
    await waitForError('late', "no queue 'late'");

    await rabbitmq.createQueue('late');
    await rabbitmq.sendMessages('late', [{ id: 'x'.repeat(250), body: '{}' }]);
    await waitUntil(async () => {
      expect(await environment.listSagaIds('late')).toEqual([expect.stringMatching(/^late:[\da-f]{64}$/)]);
      expect(await environment.getLastError('late')).toBeUndefined();
    });

    await rabbitmq.withChannel((channel) => channel.deleteQueue('late'));
    await waitForError('late', 'The trigger cannot consume the queue "late".');
  });

  it('keeps a rejected message until its copy is confirmed, and copies its properties and bytes', async () => {
    const { rabbitmq } = environment;
    const invalidUtf8 = Buffer.from('{"a":"\xff"}', 'latin1');
    await rabbitmq.withChannel(async (channel) => {
      await channel.assertQueue('copied');
      await channel.assertQueue('copied.failed', { maxLength: 0, overflow: 'reject-publish' });
      channel.sendToQueue('copied', Buffer.from('{}'), { correlationId: 'c1', expiration: 600_000, headers: { n: 1 } });
      channel.sendToQueue('copied', invalidUtf8, { messageId: 'm2' });
      await channel.waitForConfirms();
    });
    await saveTrigger('copied');
    await waitForError('copied', 'Cannot copy a message to "copied.failed".');

    await rabbitmq.withChannel((channel) => channel.deleteQueue('copied.failed'));

    const copies = await waitUntil(async () => {
      const messages = await rabbitmq.peekMessages('copied.failed');
      expect(messages).toHaveLength(2);
      return messages.sort((first, second) => first.content.length - second.content.length);
    });
    const noIdReason = 'The message has no message_id property, and the trigger has no "sagaId".';
    expect(copies).toMatchObject([
      {
        properties: {
          correlationId: 'c1',
          expiration: undefined,
          deliveryMode: 2,
          headers: { n: 1, 'x-kiwi-error': noIdReason },
        },
      },
      { content: invalidUtf8, properties: { messageId: 'm2' } },
    ]);
    await waitForError('copied', 'A message was rejected');
  });

  it.each([
    ['a wrong password', (url: string) => url.replace(':guest@', ':hunter2@'), 'ACCESS-REFUSED'],
    ['an unknown virtual host', (url: string) => `${url}/missing`, 'The virtual host does not exist'],
  ])('names %s when the source is tested', async (name, changeUrl, expectedMessage) => {
    const { api, rabbitmq } = environment;
    const source = { name, type: 'Queue', connectionStringTemplate: changeUrl(rabbitmq.url) };
    const created = await api.post('/api/datasources', source);

    const { text } = await api.post(`/api/datasources/${encodeURIComponent(name)}/test`);

    expect(text).toContain(expectedMessage);
    expect(created.text + text).not.toContain('hunter2');
  });
}
