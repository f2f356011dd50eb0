import { ExactNumber } from '#json';
import { getStepStatuses } from '../../support/api.ts';
import type { TriggerEnvironment } from '../environment.ts';

export function registerRabbitMqPublishCases(environment: TriggerEnvironment) {
  const buildStep = (id: string, fields: object) => ({
    id,
    operation: 'publish',
    dataSource: 'rabbitmq',
    data: {},
    idempotent: false,
    ...fields,
  });

  it('publishes a persistent JSON message with its headers and every digit', async () => {
    const { api, rabbitmq } = environment;
    await rabbitmq.withChannel(async (channel) => {
      await channel.assertQueue('events');
      await channel.bindQueue('events', 'amq.topic', 'order.*');
    });
    const id = new ExactNumber('9007199254740993');
    const fields = { exchange: 'amq.topic', routingKey: 'order.paid', data: { id }, headers: { id, count: 2 } };

    const { steps } = await api.run({ steps: [buildStep('event', fields)] });

    expect(await rabbitmq.peekMessages('events')).toMatchObject([
      {
        content: Buffer.from('{"id":9007199254740993}'),
        properties: {
          messageId: steps[0].output.messageId,
          contentType: 'application/json',
          deliveryMode: 2,
          headers: { id: '9007199254740993', count: 2 },
        },
      },
    ]);
  });

  it('fails each message that the broker rejects, and no concurrent one', async () => {
    const { api, rabbitmq } = environment;
    await rabbitmq.createQueue('valid');
    await rabbitmq.withChannel((channel) => channel.assertQueue('full', { maxLength: 0, overflow: 'reject-publish' }));
    const cases = [
      [{ queue: 'missing' }, 'failed', 'RabbitMQ has no queue "missing".'],
      [{ exchange: 'amq.topic', routingKey: 'unbound' }, 'failed', 'has no queue bound for the routing key "unbound"'],
      [{ exchange: 'missing', routingKey: 'key' }, 'failed', "no exchange 'missing'"],
      [{ queue: 'valid', headers: { text: 'x'.repeat(70_000) } }, 'failed', 'cannot be encoded'],
      [{ queue: 'full' }, 'unknown', 'nack'],
    ] as const;

    const results = await Promise.all(
      cases.map(async ([fields]) => {
        const sagaSteps = [buildStep('invalid', fields), buildStep('valid', { queue: 'valid' })];
        const [invalid, valid] = await Promise.all(sagaSteps.map((step) => api.run({ steps: [step] })));
        return [getStepStatuses(invalid).invalid, invalid.errorMessage, valid.status];
      }),
    );

    expect(results).toEqual(
      cases.map(([, status, message]) => [status, expect.stringContaining(message), 'succeeded']),
    );
    expect(await rabbitmq.readWaitingMessages('valid')).toHaveLength(cases.length);
  });
}
