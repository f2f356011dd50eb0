import { ExactNumber } from '#json';
import { buildCallStep } from '../../support/steps.ts';
import { api, cluster } from './environment.ts';

const ACCOUNT = new ExactNumber('9007199254740993');
const buildDefinition = (defaultAccount: unknown = ACCOUNT) => ({
  parameterSchema: {
    required: ['amount'],
    properties: {
      amount: { type: 'number', multipleOf: 0.01 },
      account: { type: 'integer', default: defaultAccount },
      code: { type: 'string', pattern: '^(a+)+$' },
    },
  },
  steps: [buildCallStep('pay', { actionBody: [{ $from: 'parameters.amount' }, { $from: 'parameters.account' }] })],
});
const saveDefinition = (name: string, body: object) => api.put(`/api/saga-definitions/${name}`, body);
const listPointers = ({ body }: any) => body.errors.map(({ pointer }: any) => pointer);

describe('parameterSchema', () => {
  beforeAll(() => saveDefinition('pay', buildDefinition()));

  it('gives a run its defaults, with every digit', async () => {
    await api.run({ definition: 'pay', parameters: { amount: 19.99 } });

    expect(cluster.service.calls.map(({ body }) => body)).toEqual(['[19.99,9007199254740993]']);
    expect(await api.requestOk('GET', '/api/saga-definitions/pay')).toMatchObject({
      parameterSchema: buildDefinition().parameterSchema,
    });
  });

  it.each(['/api/sagas', '/api/sagas/plan'])('rejects invalid parameters at %s, before any effect', async (path) => {
    const response = await api.post(path, { definition: 'pay', parameters: { account: 'x' } });

    expect([response.status, listPointers(response)]).toEqual([422, ['/parameters/amount', '/parameters/account']]);
    expect(cluster.service.calls).toEqual([]);
  });

  it('is checked when the definition is saved, as are the parameters of its schedule', async () => {
    const buildScheduled = (parameters: object) => ({
      ...buildDefinition(),
      schedule: { cron: '0 0 1 1 *', parameters },
    });

    expect(listPointers(await saveDefinition('bad', buildDefinition('x')))).toEqual([
      '/parameterSchema/properties/account/default',
    ]);
    expect(listPointers(await saveDefinition('bad', buildScheduled({ amount: 0.001 })))).toEqual([
      '/schedule/parameters/amount',
    ]);
    expect((await saveDefinition('yearly', buildScheduled({ amount: 1 }))).status).toBe(201);
  });

  it('gives a scheduled run its defaults', async () => {
    await saveDefinition('often', {
      ...buildDefinition(),
      schedule: { cron: '* * * * * *', parameters: { amount: 1 } },
    });

    const [call] = await cluster.service.waitForCalls('/pay');
    await api.requestOk('DELETE', '/api/saga-definitions/often');

    expect(call!.body).toBe('[1,9007199254740993]');
  });

  it('recognizes a duplicate submission after a default has changed', async () => {
    const request = { sagaId: 'pay-once', definition: 'changing', parameters: { amount: 1 } };
    await saveDefinition('changing', buildDefinition(1));
    await api.run(request);
    await saveDefinition('changing', buildDefinition(2));

    expect(await api.run(request)).toMatchObject({ status: 'succeeded', version: 1 });
    expect((await api.post('/api/sagas', { ...request, parameters: { amount: 2 } })).body.code).toBe('SAGA_ID_REUSED');
  });

  it('serves other requests while a pattern backtracks, and rejects its run at the timeout', async () => {
    let isPending = true;
    const rejection = api
      .post('/api/sagas', { definition: 'pay', parameters: { amount: 1, code: `${'a'.repeat(50)}!` } })
      .finally(() => (isPending = false));

    for (let count = 0; count < 10; count++) await api.requestOk('GET', '/api/me');

    expect(isPending).toBe(true);
    expect((await rejection).body).toMatchObject({ code: 'LIMIT_EXCEEDED', errors: [{ pointer: '/parameters' }] });
    expect((await api.run({ definition: 'pay', parameters: { amount: 1, code: 'aa' } })).status).toBe('succeeded');
  });
});
