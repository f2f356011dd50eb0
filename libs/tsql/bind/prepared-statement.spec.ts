import * as fc from 'fast-check';
import { parseJson } from '#json';
import { bindSql, createBindOptions } from '../../../test/support/tsql.ts';
import { DEFAULT_LIMITS } from '../limits.ts';
import { PreparedStatement } from './prepared-statement.ts';

const getResultOrError = (bind: () => unknown) => {
  try {
    return bind();
  } catch (error) {
    return (error as Error).message;
  }
};

it.each([
  'SELECT name FROM staff WHERE id = @a AND name <> @B',
  'SELECT id FROM staff WHERE id IN (@a, @b) OR pay BETWEEN @a AND @b',
  'SELECT TOP (@a) id FROM staff WHERE joined > @b',
  'SELECT id FROM films WHERE title = @a OR exact LIKE @b',
  'SELECT pay * @a, COALESCE(pay, @b) FROM staff WHERE active = @b',
  'SELECT id + @a FROM staff GROUP BY id + @b',
  'SELECT @a, (SELECT MAX(units) FROM sales WHERE seller = w.id AND year > @b) FROM well_paid w ORDER BY 1',
])('binds as a statement that is not prepared does: %s', async (sql) => {
  const values = '[0, 1, 2, 25, -3, 9007199254740993, 1.5, 2.5, 1e2, 1e999, true, false, null, "a", "B%", "7", [1, 2]]';
  const value = fc.constantFrom(...(parseJson(values) as unknown[]), '2024-02-29', '2024-03-01');
  const calls = fc.array(fc.tuple(value, value), { minLength: 3, maxLength: 6 });

  await fc.assert(
    fc.property(calls, calls, (firstCalls, secondCalls) => {
      const statement = new PreparedStatement(sql, DEFAULT_LIMITS);
      const toOtherValue = (item) =>
        ({ number: item + 1, string: '1999-01-01', boolean: !item })[typeof item as string] ?? item;
      const sameTypeCalls = firstCalls.map((call) => call.map(toOtherValue));

      for (const [a, b] of [...firstCalls, ...sameTypeCalls, ...secondCalls]) {
        expect(getResultOrError(() => statement.bind(createBindOptions({ a, b })))).toEqual(
          getResultOrError(() => bindSql(sql, { a, b })),
        );
      }
    }),
    { seed: 1, numRuns: 12 },
  );
});

it.each([
  ['SELECT name FROM staff WHERE id = @n AND team = @text', 2],
  ['SELECT name FROM staff', 2],
  ['SELECT TOP (@n) name FROM staff', 5],
  ['SELECT name FROM staff WHERE joined < GETDATE()', 5],
])('reads the catalog in five uses of %s %i times', (sql, expectedCount) => {
  const statement = new PreparedStatement(sql, DEFAULT_LIMITS);
  let lookupCount = 0;

  for (let n = 8; n < 13; n++) {
    const options = createBindOptions({ n, text: 'x'.repeat(n) });
    statement.bind({ ...options, lookup: (name) => (++lookupCount, options.lookup(name)) });
  }

  expect(lookupCount).toBe(expectedCount);
});
