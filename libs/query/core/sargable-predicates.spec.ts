import { isDeepStrictEqual } from 'node:util';
import { createRewriter } from '#tsql';
import { bindSql, openEngine } from '../../../test/support/tsql.ts';
import { toSargablePredicate } from './sargable-predicates.ts';

const ROWS = String.raw`(VALUES
  (N'ab', '2023-12-31 23:59:59.999999'), (N'abc', '2024-01-01'), (N'a', '2024-12-31 23:59:59.999999'), (N'a%c', '2025-01-01'),
  (N'a_', '0001-01-01'), (N'a\c', '9999-12-31'), (N'𝄞bc', NULL), (N'AB', NULL), (N'a ', NULL), (N'', NULL), (N'[a]', NULL),
  (N'e' + NCHAR(769) + N'x', NULL), (NULL, NULL)) v (word, date_text)`;
const TABLE = `(SELECT word, word COLLATE Latin1_General_CI_AS AS collated_word, CAST(date_text AS datetime2) AS seen,
  CAST(date_text AS date) AS day, TRY_CAST(date_text + ' +05:00' AS datetimeoffset) AS zoned FROM ${ROWS}) t`;

let engine: Awaited<ReturnType<typeof openEngine>>;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

/** Asserts that the rewrite keeps the three-valued result for every row. Returns whether `condition` was rewritten. */
async function rewriteAndCompareRows(condition: string) {
  const originalQuery = bindSql(
    `SELECT CASE WHEN ${condition} THEN 1 WHEN NOT (${condition}) THEN 0 END FROM ${TABLE}`,
  );
  const root = createRewriter({ expression: toSargablePredicate }).relation(originalQuery.root);
  expect(await engine.formatRows({ ...originalQuery, root })).toBe(await engine.formatRows(originalQuery));
  return !isDeepStrictEqual(root, originalQuery.root);
}

it.each([
  ...['=', '<>', '<', '<=', '>', '>='].flatMap((operator) => [
    `YEAR(seen) ${operator} 2024`,
    `2024 ${operator} DATEPART(yy, day)`,
  ]),
  'YEAR(day) NOT IN (2023, 2025)',
  'YEAR(seen) BETWEEN 2023 AND 2024',
  ...['ab', 'a%', 'a_', 'a\\', '𝄞b', 'a ', '[a'].flatMap((prefix) => [
    `LEFT(word, 2) = N'${prefix}'`,
    `N'${prefix}' <> SUBSTRING(word, 1, 2)`,
  ]),
  "LEFT(word, 1) IN ('a', 'e')",
  "SUBSTRING(word, 1, 1) IN ('e')",
  "LEFT(word, 0) = ''",
])('rewrites %s as a predicate on the bare column', async (condition) => {
  expect(await rewriteAndCompareRows(condition)).toBe(true);
});

it.each([
  'YEAR(day) = 9999',
  'YEAR(day) > 1',
  'YEAR(day) < 2024.5',
  'YEAR(day) IN (2024, NULL)',
  'YEAR(zoned) = 2024',
  'MONTH(day) < 2024',
  "LEFT(word, 2) = 'a'",
  "LEFT(word, 2) = 'abc'",
  "LEFT(word, 2) > 'ab'",
  "LEFT(collated_word, 2) = 'ab'",
  "LEFT(word, 2) = 'ab' COLLATE Latin1_General_CI_AS",
  "SUBSTRING(word, 2, 1) = 'b'",
  "SUBSTRING(word, 1) = 'a'",
  "RIGHT(word, 1) = 'b'",
])('does not rewrite %s', async (condition) => {
  expect(await rewriteAndCompareRows(condition)).toBe(false);
});
