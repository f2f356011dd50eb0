import { type Api, buildSagaPath } from '../../support/api.ts';
import { buildCallStep } from '../../support/steps.ts';
import { createCaller, listSagaIds, runCli, stack } from './environment.ts';

const steps = [
  buildCallStep('charge', {
    actionUrl: '/status/{status}',
    actionHeaders: { 'x-token': 'stored-secret' },
    actionBody: { $from: 'parameters.amount' },
  }),
];
const parameters = { status: 402, amount: 7 };
const rerunSaga = (sagaId: string, body?: object, api: Api = stack.api) =>
  api.post(`${buildSagaPath(sagaId)}/rerun`, body);

describe('a rerun', () => {
  it('has the secrets, labels and unchanged parameters of its original, and the two link to each other', async () => {
    await stack.api.run({ sagaId: 'declined', labels: { order: '7' }, startAt: '2020-01-01', parameters, steps });

    const { body: result, text } = await rerunSaga('declined', { sagaId: 'paid', parameters: { status: 200 } });

    expect(result).toMatchObject({ sagaId: 'paid', status: 'succeeded', rerunOf: 'declined', labels: { order: '7' } });
    expect(result).not.toHaveProperty('startAt');
    expect(text).not.toContain('stored-secret');
    const [firstCall, secondCall] = stack.service.calls;
    expect(secondCall).toMatchObject({ url: '/status/200', body: '7', headers: { 'x-token': 'stored-secret' } });
    expect(secondCall!.headers['idempotency-key']).not.toBe(firstCall!.headers['idempotency-key']);
    expect(await stack.api.getSaga('declined')).toMatchObject({ status: 'compensated', rerunAs: 'paid' });
    expect((await stack.api.getSaga('paid')).rerunOf).toBe('declined');
    expect(await listSagaIds('label=order:7')).toEqual(['paid', 'declined']);
  });

  it('starts once, however many requests are sent at once', async () => {
    const { sagaId } = await stack.api.run({ name: 'once', parameters, steps });

    const responses = await Promise.all(Array.from({ length: 10 }, () => rerunSaga(sagaId)));

    const { rerunAs } = await stack.api.getSaga(sagaId);
    expect(responses.map(({ body }) => body.sagaId)).toEqual(Array(10).fill(rerunAs));
    expect(await listSagaIds('name=once')).toEqual([rerunAs, sagaId]);
    expect(stack.service.calls).toHaveLength(2);
    for (const changes of [{ sagaId: 'second' }, { parameters: { status: 200 } }])
      expect((await rerunSaga(sagaId, changes)).body).toMatchObject({ status: 409, code: 'ALREADY_RERUN' });
    expect((await runCli(`saga rerun ${rerunAs} --param status=200`)).code).toBe(0);
  });

  it('is rejected unless the status is "compensated" and the new id is unused', async () => {
    const succeeded = await stack.api.run({ parameters: { ...parameters, status: 200 }, steps });
    const { sagaId } = await stack.api.run({ parameters, steps });

    expect((await rerunSaga(succeeded.sagaId)).body).toMatchObject({ status: 409, code: 'NOT_COMPENSATED' });
    expect((await rerunSaga('missing')).status).toBe(404);
    expect((await rerunSaga(sagaId, { sagaId })).body.code).toBe('SAGA_ID_REUSED');
    expect((await rerunSaga(sagaId, { steps })).body.code).toBe('UNKNOWN_FIELD');
    expect(await stack.api.getSaga(sagaId)).not.toHaveProperty('rerunAs');
  });

  it('checks its caller as a submission does, and takes the latest version of a definition', async () => {
    const caller = await createCaller('saga');
    const buildSteps = (status: number) => [
      {
        id: 'call',
        operation: 'restcall',
        actionUrl: `${stack.service.url.replace('127.0.0.1', 'localhost')}/status/${status}`,
      },
    ];
    const inlineResult = await stack.api.run({ steps: buildSteps(402) });
    await stack.api.requestOk('PUT', '/api/saga-definitions/fixed', { steps: buildSteps(402) });
    const definitionResult = await caller.run({ definition: 'fixed' });
    await stack.api.requestOk('PUT', '/api/saga-definitions/fixed', { steps: buildSteps(200) });

    expect((await rerunSaga(inlineResult.sagaId, {}, caller)).body.code).toBe('URL_NOT_ALLOWED');
    expect((await rerunSaga(definitionResult.sagaId, {}, caller)).body).toMatchObject({ version: 2, success: true });
  });
});
