export const ORDER_TEAM = 'orders';
export const CARRIER_RATE_LIMIT = { limit: 4, intervalMs: 1000 };

/** The total backoff exceeds the longest outage of a chaos run. */
const RETRY_FIELDS = { retry: { attempts: 1000, backoffMs: 200 }, idempotent: true };
const JOB_DATA = { orderId: { $from: 'parameters.orderId' }, customer: { $from: 'parameters.customer' } };
const QUEUE_FIELDS = { dataSource: 'broker', data: JOB_DATA, timeoutMs: 600_000, ...RETRY_FIELDS };

export const ORDER_DEFINITION = {
  team: ORDER_TEAM,
  trigger: { dataSource: 'broker', queue: 'orders', sagaId: 'parameters.orderId' },
  locks: [{ $from: 'parameters.customer' }],
  sensitive: ['parameters.card'],
  onFailure: 'pause',
  steps: [
    {
      id: 'reserve',
      operation: 'job',
      queue: 'stock',
      jobName: 'reserve',
      compensationJobName: 'revert',
      compensationData: JOB_DATA,
      ...QUEUE_FIELDS,
    },
    {
      id: 'ship',
      operation: 'restcall',
      dependsOn: ['reserve'],
      dataSource: 'carrier',
      actionUrl: '/shipments',
      actionBody: { ...JOB_DATA, card: { $from: 'parameters.card' }, isDeclined: { $from: 'parameters.isDeclined' } },
      compensation: 'none',
      ...RETRY_FIELDS,
    },
    { id: 'announce', operation: 'publish', dependsOn: ['ship'], queue: 'shipped', ...QUEUE_FIELDS },
    { id: 'release', operation: 'job', dependsOn: ['announce'], queue: 'stock', jobName: 'release', ...QUEUE_FIELDS },
  ],
};
