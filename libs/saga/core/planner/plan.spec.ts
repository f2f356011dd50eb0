import { planSagaInSlices } from '../index.ts';

function countSlices(parameterLength: number, actionBody?: number[]) {
  const steps = Array.from({ length: 4 }, (_, index) => ({
    id: `step${index}`,
    operation: 'restcall',
    actionUrl: 'http://service.invalid/{text}',
    actionBody: actionBody && [...actionBody],
  }));
  const request = { steps, parameters: { text: 'x'.repeat(parameterLength) } };
  const submission = { sagaId: 'saga', request, maxSteps: 10, usage: { referencedLength: 0 } };
  return [...planSagaInSlices(submission, { sources: [] })].length;
}

it('yields between steps only when they check large parameters', () => {
  expect([countSlices(10), countSlices(1_500_000)]).toEqual([0, 2]);
});

it('yields after each step whose body has many values', () => {
  expect([countSlices(10, Array(2000).fill(1)), countSlices(10, Array(200_000).fill(1))]).toEqual([0, 4]);
});
