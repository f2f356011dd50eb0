import { FabricError } from '#errors';
import { MAX_WORK_UNITS, WorkBudget } from '#expression';
import { parseJson, stringifyJson } from '#json';
import { createSeededRandom } from '../support/seeded-random.ts';
import { createRandomExpression, evaluateText, UNBOUNDED_EXPRESSIONS } from './inputs.ts';

/** Returns `succeeded`, or the error's code. Throws any error that would be a 500. */
function classifyEvaluation(text: string, budget?: WorkBudget): string {
  try {
    const json = stringifyJson(evaluateText(text, budget));
    if (stringifyJson(parseJson(json)) !== json) throw new Error('The result does not survive storage.');
    return 'succeeded';
  } catch (error) {
    if (error instanceof FabricError && error.status === 422) return error.code;
    throw new Error(`${text} threw ${String(error)}`, { cause: error });
  }
}

it.each(Object.entries(UNBOUNDED_EXPRESSIONS))('stops %s at a limit', (_, text) => {
  expect(classifyEvaluation(text)).toBe('LIMIT_EXCEEDED');
});

it.each([
  ['length', `"${'a'.repeat(5000)}"`],
  ['depth', `${'('.repeat(100)}1${')'.repeat(100)}`],
  ['node count', `${'!'.repeat(4000)}true`],
])('rejects a text over the limit of its %s', (_, text) => {
  expect(classifyEvaluation(text)).toBe('LIMIT_EXCEEDED');
});

it('totals 2,000 rows in half of the budget', () => {
  const budget = new WorkBudget();

  expect(evaluateText('sum(rows.map(row, row.price * 2))', budget)).toBe(4_001_960);
  expect(budget.usedUnits).toBeLessThan(MAX_WORK_UNITS / 2);
});

it('gives a result or a 422 for 5,000 random expressions, and never a result over budget', () => {
  const random = createSeededRandom(21);
  const outcomes = Array.from({ length: 5000 }, () => {
    const budget = new WorkBudget();
    const outcome = classifyEvaluation(createRandomExpression(random), budget);
    return outcome === 'succeeded' && budget.usedUnits > MAX_WORK_UNITS ? 'over budget' : outcome;
  });

  expect(new Set(outcomes)).toEqual(
    new Set(['succeeded', 'INVALID_EXPRESSION', 'INVALID_REFERENCE', 'LIMIT_EXCEEDED']),
  );
  expect(outcomes.filter((outcome) => outcome === 'succeeded').length).toBeGreaterThan(500);
});
