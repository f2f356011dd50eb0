import { Queue } from 'bullmq';
import { listCodeBlocks } from '../../docs/manual.ts';
import { getGapReasons } from '../../support/api.ts';
import { buildRejectedStep, SHORT_BACKOFF_RETRY } from '../../support/steps.ts';
import type { QueueEnvironment } from './environment.ts';

export function registerPublishTests(environment: QueueEnvironment): void {
  const { stack, waitForWaitingJobs } = environment;
  const buildPublishStep = (fields: object = {}) => ({
    id: 'announce',
    operation: 'publish',
    dataSource: 'broker',
    queue: environment.queue.name,
    data: { event: 'placed' },
    retry: SHORT_BACKOFF_RETRY,
    ...fields,
  });

  it('publishes the message and its compensation, and masks the headers in responses', async () => {
    const headers = { Tenant: 'planted-tenant', retries: 2 };
    const step = buildPublishStep({ headers, compensationData: { cancels: { $from: 'steps.announce.messageId' } } });

    const result = await stack.api.run({ steps: [step, buildRejectedStep('announce')] });

    const { messageId } = result.steps[0].output;
    expect(result.status).toBe('compensated');
    expect((await waitForWaitingJobs(2)).map(({ id, name, data, opts }) => ({ id, name, data, opts }))).toMatchObject([
      { id: messageId, name: 'message', data: { event: 'placed' }, opts: { headers } },
      { id: `${messageId}.undo`, name: 'message', data: { cancels: messageId }, opts: { headers } },
    ]);
    const input = await stack.api.requestOk('GET', `/api/sagas/${result.sagaId}/steps/announce/input`);
    expect(input.input.headers).toEqual({ Tenant: '********', retries: '********' });
  });

  it('runs the saga of docs/queues.md', async () => {
    const { text } = listCodeBlocks('docs/queues.md').findLast(({ language }) => language === 'json')!;
    environment.startWorker(({ data }) => ({ chargeId: `ch_${data.orderId}` }));

    const result = await stack.api.run(text.replaceAll('workers', 'broker').replace('billing', environment.queue.name));

    const orders = new Queue('orders', environment.queue.opts);
    const message = await orders.getJob(result.steps[1].output.messageId).finally(() => orders.close());
    expect(message!.data).toEqual({ event: 'paid', chargeId: 'ch_7' });
  });

  it('leaves a gap without compensationData', async () => {
    const result = await stack.api.run({ steps: [buildPublishStep(), buildRejectedStep('announce')] });

    expect([result.status, getGapReasons(result)]).toEqual(['compensated_with_gaps', { announce: 'no_compensation' }]);
  });

  it.each([
    [undefined, { status: 'succeeded', attempts: 2 }],
    [false, { status: 'unknown', attempts: 1 }],
  ])('queues one message if the confirmation is lost and idempotent is %s', async (idempotent, expectedStep) => {
    const publish = environment.proxy.pauseReply(/"placed"/);
    const sagaId = await stack.api.submit({ steps: [buildPublishStep({ idempotent })] });
    await waitForWaitingJobs(1);

    publish.disconnect();

    expect((await stack.api.waitUntilInactive(sagaId)).steps).toMatchObject([expectedStep]);
    await waitForWaitingJobs(1);
  });
}
