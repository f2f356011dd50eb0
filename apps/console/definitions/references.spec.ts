import type { Step } from '#client';
import { inferSignalSchema, listDependencyIds, listParameterNames } from './references.ts';

it('finds the steps and parameters that expressions name, outside string literals', () => {
  const step: Step = {
    id: 'total',
    operation: 'compute',
    when: 'outcomes.pay == "steps.text"',
    value: [{ $cel: 'steps["my-order"].row.steps.field * parameters.?rate.orValue(1)' }, { $from: 'steps.film.row' }],
  };

  expect(listDependencyIds(step)).toEqual(['my-order', 'film', 'pay']);
  expect(listParameterNames([step])).toEqual(['rate']);
});

it("finds the fields of a signal's body, and requires those that are read without a presence test", () => {
  const step: Step = {
    id: 'ship',
    operation: 'compute',
    when: 'steps.ok.body.approved && has(steps.ok.body.note) && steps.ok.body.note.size() > steps.ok.body.size()',
    value: [{ $cel: 'steps["ok"].body.?rate.orValue(1)' }, { $from: 'steps.other.body.id' }],
  };

  expect(inferSignalSchema('ok', [step], { $from: 'steps.ok.body.address.city' })).toEqual({
    properties: { rate: {}, approved: {}, note: {}, address: {} },
    required: ['approved', 'address'],
  });
});
