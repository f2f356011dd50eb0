import type { Json, JsonObject } from '#json';
import type { SagaRequest } from '../model/request.ts';
import { evaluateCondition } from './condition.ts';
import { getOutputValue } from './reference.ts';
import { ReferenceResolver } from './resolver.ts';

function createResolver(): ReferenceResolver {
  const request = {
    parameters: { count: 2, name: 'saga', nested: { $from: 'saga.id' } },
    steps: [{ id: 'b', parameters: { name: 'step' } }],
  } as unknown as SagaRequest;
  const output = { rows: [{ OrderId: 7 }] };
  return new ReferenceResolver({ sagaId: 'order-1', request }, 0, (reference) =>
    'path' in reference ? getOutputValue(output, reference.path) : undefined,
  );
}

it('replaces references, and treats literals and referenced values as data', () => {
  const value: Json = [
    { $from: 'saga.id' },
    { $from: 'steps.a.row.orderid' },
    { $literal: { $from: 'item' } },
    { $from: 'parameters.nested' },
  ];

  expect(createResolver().resolve(value, '')).toEqual(['order-1', 7, { $from: 'item' }, { $from: 'saga.id' }]);
});

it("prefers the step's parameter to the saga's", () => {
  expect(['name', 'count'].map((name) => createResolver().resolveParameter(name, ''))).toEqual(['step', 2]);
});

it('reports a reference without a value, with its pointer', () => {
  const resolver = createResolver();

  resolver.resolve({ id: { $from: 'steps.a.rows.length' } }, '/payload');

  expect(resolver.formatFirstIssue()).toBe(
    'The reference "steps.a.rows.length" has no value in the stored output of step "a". (at /steps/0/payload/id)',
  );
});

it.each<[JsonObject, boolean]>([
  [{ 'parameters.count': 2 }, true],
  [{ 'parameters.count': { $gt: 1, $lt: 2 } }, false],
  [{ 'steps.a.row.OrderId': { $in: [6, 7] } }, true],
  [{ 'parameters.name': 'other', 'steps.a.row.missing': 1 }, false],
])('evaluates the condition %j to %s', (when, expected) => {
  expect(evaluateCondition(createResolver(), when)).toBe(expected);
});
