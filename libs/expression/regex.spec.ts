import { createSeededRandom } from '../../test/support/seeded-random.ts';
import { compileExpression } from './expression.ts';
import { WorkBudget } from './limits.ts';
import { matchesPattern } from './regex.ts';

it('agrees with RegExp on 3,000 random patterns', () => {
  const random = createSeededRandom(1);
  const createPattern = (depth: number): string =>
    Array.from({ length: random.nextInt(4) }, () => {
      if (random.nextBoolean(0.2)) return random.pickItem(['^', '$', '\\b', '|']);
      const atom =
        depth > 0 && random.nextBoolean(0.3)
          ? `(${random.pickItem(['', '?:'])}${createPattern(depth - 1)})`
          : random.pickItem(['a', 'b', '.', '[^a]', '[a-b\\]]', '\\d', '\\.', '😀']);
      return atom + random.pickItem(['', '', '', '*', '+', '?', '+?', '{2}', '{0,2}', '{1,}']);
    }).join('');

  for (let run = 0; run < 3000; run++) {
    const pattern = createPattern(2);
    const text = Array.from({ length: random.nextInt(6) }, () => random.pickItem([...'aab1. 😀'])).join('');
    const isMatch = matchesPattern(text, pattern, new WorkBudget());
    expect([pattern, text, isMatch]).toEqual([pattern, text, new RegExp(pattern, 'u').test(text)]);
  }
});

it('takes linear work for a pattern that makes RegExp backtrack', () => {
  const measureUnits = (length: number) => {
    const budget = new WorkBudget();
    expect(matchesPattern(`${'a'.repeat(length)}!`, '^(a+)+$', budget)).toBe(false);
    return budget.usedUnits;
  };

  expect(measureUnits(3000) - measureUnits(2000)).toBe(measureUnits(2000) - measureUnits(1000));
});

it('accepts the flags and escapes of RE2', () => {
  expect(matchesPattern('É-1', String.raw`(?i)^(?P<letter>\p{Ll})\-\d$`, new WorkBudget())).toBe(true);
});

it.each(['(', 'a)', '[a', '*', 'a{2,1}', '(?=a)', '(a)\\1', '\\'])('rejects %s', (pattern) => {
  const expression = compileExpression('"a".matches(pattern)');

  expect(() => expression.evaluate(() => pattern)).toThrow('The pattern is not a valid regular expression');
});
