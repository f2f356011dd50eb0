// `peers/sagas.js` implements the same workloads as workflow code.
import { CHECKOUT_WORKLOAD } from './checkout-workload.ts';
import { type EffectCounts, REFERENCE_PLACEHOLDER, selectItem, type Workload } from './workload.ts';

/** A workload whose requests contain their steps, and whose sagas all have the same outcome. */
interface UniformWorkload extends Pick<Workload, 'name' | 'steps'> {
  status: 'succeeded' | 'compensated';
  effects: EffectCounts;
}

const reference = REFERENCE_PLACEHOLDER;
const item = { $from: 'parameters.item' };

function buildCallStep(id: string, dependsOn: string[] = [], actionUrl = '/do') {
  return {
    id,
    operation: 'restcall',
    dataSource: 'service',
    dependsOn,
    actionUrl,
    actionBody: { item, reference, after: dependsOn[0] && { $from: `steps.${dependsOn[0]}.body.id` } },
    compensationUrl: '/undo',
    compensationBody: { id: { $from: `steps.${id}.body.id` } },
  };
}

const parallelStepIds = Array.from({ length: 8 }, (_, index) => `b${index}`);

const UNIFORM_WORKLOADS: UniformWorkload[] = [
  {
    name: 'rest3',
    status: 'succeeded',
    effects: { '/do': 3 },
    steps: [buildCallStep('a'), buildCallStep('b', ['a']), buildCallStep('c', ['b'])],
  },
  {
    name: 'sql3',
    status: 'succeeded',
    effects: {
      orders: 1,
      'order references': 1,
      'cents ordered': 1999,
      'stock taken': 1,
      entries: 1,
      'orders entered': 1,
    },
    steps: [
      { id: 'order', operation: 'insert', table: 'orders', payload: { item, reference, total: 19.99 } },
      {
        id: 'stock',
        operation: 'update',
        table: 'stock',
        dependsOn: ['order'],
        setClauses: { quantity: { $increment: -1 } },
        filter: { id: item },
      },
      {
        id: 'entry',
        operation: 'insert',
        table: 'ledger',
        dependsOn: ['stock'],
        payload: { order_id: { $from: 'steps.order.row.id' }, amount: 19.99 },
      },
    ],
  },
  {
    name: 'rest3-fail',
    status: 'compensated',
    effects: { '/do': 2, '/reject': 1, '/undo': 2 },
    steps: [buildCallStep('a'), buildCallStep('b', ['a']), buildCallStep('c', ['b'], '/reject')],
  },
  {
    name: 'diamond',
    status: 'succeeded',
    effects: { '/do': 10 },
    steps: [
      buildCallStep('a'),
      ...parallelStepIds.map((id) => buildCallStep(id, ['a'])),
      buildCallStep('c', parallelStepIds),
    ],
  },
];

export const WORKLOADS: Workload[] = [
  ...UNIFORM_WORKLOADS.map(({ name, steps, status, effects }) => ({
    name,
    steps,
    buildParameters: (requestNumber: number) => ({ item: selectItem(requestNumber) }),
    getExpectedStatus: () => status,
    getExpectedEffects: () => effects,
  })),
  CHECKOUT_WORKLOAD,
];
