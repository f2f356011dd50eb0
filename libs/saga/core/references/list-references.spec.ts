import type { Step } from '../model/request.ts';
import { listStepReferences } from './list-references.ts';

it('lists the references to outputs and items, and skips literals, parameters and other fields', () => {
  const step = {
    when: { 'steps.a.status': { $in: [{ $from: 'item' }] } },
    parameters: { id: { $from: 'steps.b.row.id' } },
    payload: [{ $literal: { $from: 'steps.c.body' } }, { $from: 'parameters.x' }, { 'a/b': { $from: 'item.sku' } }],
    actionBody: { $from: 'steps.d.body' },
  } as unknown as Step;

  expect(listStepReferences(step, [['payload']])).toEqual([
    { reference: { root: 'steps', stepId: 'a', path: ['status'] }, location: ['when', 'steps.a.status'] },
    { reference: { root: 'item', path: [] }, location: ['when', 'steps.a.status', '$in', 0] },
    {
      reference: { root: 'steps', stepId: 'b', path: ['rows', '0', 'id'] },
      location: ['parameters', 'id'],
    },
    { reference: { root: 'item', path: ['sku'] }, location: ['payload', 2, 'a/b'] },
  ]);
});
