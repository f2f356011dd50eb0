import { registerCapability, queryRowValues, sales } from './environment.ts';

/** Large enough that comparing every pair of rows would take many minutes. */
const ROW_COUNT = 200_000;
const SERIES = `GENERATE_SERIES(1, ${ROW_COUNT})`;
const CODES = `(SELECT value AS id, CONCAT(value, '') AS code FROM ${SERIES})`;
const PARSED_CODES_SQL = `(SELECT id, CAST(code AS int) AS n FROM ${CODES} c)`;

export function defineScalabilityTests() {
  it.each([
    ['JOIN', [ROW_COUNT * 2 - 3, ROW_COUNT * 2 - 3]],
    ['LEFT JOIN', [ROW_COUNT * 2 - 2, ROW_COUNT * 2 - 3]],
    ['FULL JOIN', [ROW_COUNT * 2 - 2, ROW_COUNT * 2 - 2]],
  ])('matches rows on either of two keys in a %s', async (join, expectedCounts) => {
    const sql = `SELECT COUNT(a.id), COUNT(b.id) FROM ${CODES} a ${join} ${CODES} b
      ON (a.code = b.code OR a.id = b.id + 1) AND b.id > 1`;

    expect(await queryRowValues(sql)).toEqual([expectedCounts]);
  });

  it.each([
    ['a series', `SELECT 1 FROM ${SERIES} b WHERE CONCAT(b.value, '') = a.code`],
    ['a converted key', `SELECT 1 FROM ${PARSED_CODES_SQL} b WHERE CONCAT(b.n, '') = a.code`],
    [
      'a union of converted keys',
      `SELECT 1 FROM (${PARSED_CODES_SQL} UNION ALL SELECT 0, 0) b WHERE CONCAT(b.n, '') = a.code`,
    ],
    [
      'a converted key in a join',
      `SELECT 1 FROM ${PARSED_CODES_SQL} b JOIN ${CODES} c ON c.id = b.id WHERE CONCAT(b.n, '') = a.code`,
    ],
    ['split text', `SELECT 1 FROM ${CODES} b CROSS APPLY STRING_SPLIT(b.code, CHAR(44)) s WHERE s.value = a.code`],
    ['a joined table', `SELECT 1 FROM ${CODES} c LEFT JOIN ${PARSED_CODES_SQL} b ON b.n = c.id WHERE c.code = a.code`],
    [
      'an inner subquery',
      `SELECT 1 FROM ${CODES} b WHERE b.code = a.code AND b.id IN (SELECT n FROM ${PARSED_CODES_SQL} p)`,
    ],
    ['either key', `SELECT 1 FROM ${CODES} b WHERE b.code = a.code OR b.id = -a.id`],
    [
      'groups',
      `SELECT 1 FROM (SELECT id, MAX(n) AS n FROM ${PARSED_CODES_SQL} p GROUP BY id) b WHERE b.id = a.id AND n > 0`,
    ],
    ['a page', `SELECT 1 FROM (SELECT TOP ${ROW_COUNT} * FROM ${PARSED_CODES_SQL} p ORDER BY n) b WHERE b.id = a.id`],
    [
      'a ranking',
      `SELECT 1 FROM (SELECT id, RANK() OVER (ORDER BY n) AS r FROM ${PARSED_CODES_SQL} p) b WHERE b.r = a.id`,
    ],
  ])('avoids quadratic time in a correlated subquery with %s', async (_, subquery) => {
    const sql = `SELECT COUNT(*), SUM(c.n) FROM ${CODES} a CROSS APPLY (SELECT COUNT(*) AS n FROM (${subquery}) s (one)) c
      WHERE EXISTS (${subquery})`;

    expect(await queryRowValues(sql)).toEqual([[ROW_COUNT, ROW_COUNT]]);
  });

  it('validates the fetched values of a correlated subquery only once', async () => {
    await sales.sql(`CREATE VIEW texts AS SELECT '0' || n AS n FROM generate_series(1, 40000) n`);
    await registerCapability({ dataSourceName: 'sales', tableName: 'texts', columns: [{ name: 'n', type: 'int' }] });
    const sql = `SELECT COUNT(*) FROM ${CODES} a WHERE NOT EXISTS (SELECT 1 FROM texts b WHERE CONCAT(b.n, '') = a.code)`;

    expect(await queryRowValues(sql)).toEqual([[ROW_COUNT - 40_000]]);
  });
}
