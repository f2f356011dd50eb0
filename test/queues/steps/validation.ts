import type { QueueEnvironment } from './environment.ts';

const JOB = { id: 'a', operation: 'job', dataSource: 'broker', queue: 'work', jobName: 'charge' };
const PUBLISH = { id: 'b', operation: 'publish', dataSource: 'broker', queue: 'events' };

export function registerValidationTests({ stack }: QueueEnvironment): void {
  it.each([
    ['/dataSource', 'is not of type Queue', { ...JOB, dataSource: 'service' }],
    ['/queue', 'cannot contain ":"', { ...JOB, queue: 'a:b' }],
    ['/compensationData', 'needs "compensationJobName"', { ...JOB, compensationData: {} }],
    ['/queue', 'exactly one of "queue" and "exchange"', { ...PUBLISH, queue: undefined }],
    ['/exchange', 'has no exchanges', { ...PUBLISH, queue: undefined, exchange: 'events' }],
    ['/routingKey', 'needs "exchange"', { ...PUBLISH, routingKey: 'placed' }],
    ['/headers/tenant', 'must be text, a number or a boolean', { ...PUBLISH, headers: { tenant: [] } }],
    ['/headers/tenant', 'is masked', { ...PUBLISH, headers: { tenant: '********' } }],
  ])('rejects %s that %s', async (pointer, detail, step) => {
    const { body } = await stack.api.post('/api/sagas', { steps: [step] });

    expect(body.errors).toMatchObject([{ pointer: `/steps/0${pointer}`, detail: expect.stringContaining(detail) }]);
  });

  it('plans the guarantee and the compensation of each step', async () => {
    const headers = { job: { $from: 'steps.a.jobId' } };
    const steps = [
      { ...JOB, compensationJobName: 'refund' },
      { ...PUBLISH, headers, compensationData: {} },
    ];

    expect((await stack.api.requestOk('POST', '/api/sagas/plan', { steps })).steps).toEqual([
      { id: 'a', dependsOn: [], guarantee: 'at_most_once', compensation: 'job' },
      { id: 'b', dependsOn: ['a'], guarantee: 'idempotent', compensation: 'publish' },
    ]);
  });

  it('tests the source, and rejects an unknown option', async () => {
    const source = {
      name: 'other',
      type: 'Queue',
      connectionStringTemplate: 'redis://127.0.0.1',
      options: { prefx: 'a' },
    };

    expect((await stack.api.requestOk('POST', '/api/datasources/broker/test')).ok).toBe(true);
    expect((await stack.api.post('/api/datasources', source)).body.errors).toMatchObject([
      { pointer: '/options/prefx' },
    ]);
  });
}
