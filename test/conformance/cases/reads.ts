import * as fc from 'fast-check';
import { stringifyJson } from '#json';
import type { Api } from '../../support/api.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { randomQuery } from '../../support/random-query.ts';
import {
  type TableFixture,
  createTableFixture,
  createTypesFixture,
  generateThingsFixture,
  buildRow,
  SLOW_VIEW,
  STOCK,
  createThingsFixture,
} from '../fixtures.ts';
import type { TestEnvironment } from '../adapter.ts';
import { registerFixture } from '../register.ts';

export const SEED = Number(process.env.SEED ?? 1);
export const RUNS = Number(process.env.RUNS ?? 50);

/**
 * Asserts that random queries of `things` return the same rows with pushdown on and off. Returns the fractions of
 * queries that returned rows and that pushed down a filter.
 */
export async function compareRandomQueries(
  runQuery: (sql: string, pushdown?: boolean) => Promise<any>,
  numRuns = RUNS,
) {
  const ratios = { rows: 0, filters: 0 };
  await fc.assert(
    fc.property(randomQuery, async (sql) => {
      const [withPushdown, withoutPushdown] = await Promise.all([runQuery(sql), runQuery(sql, false)]);
      expect(withPushdown.rows.map(stringifyJson).sort()).toEqual(withoutPushdown.rows.map(stringifyJson).sort());
      ratios.rows += Number(withPushdown.rows.length > 0) / numRuns;
      ratios.filters +=
        Number(withPushdown.sourceSummaries.some((summary: any) => summary.predicatePushdown)) / numRuns;
    }),
    { seed: SEED, numRuns, endOnFailure: true },
  );
  return ratios;
}

export function defineReadCases(environment: TestEnvironment, getApi: () => Promise<Api>) {
  const { adapter, isSupported, itIfSupported } = environment;
  const registerTable = async (table: TableFixture) => registerFixture(environment, await getApi(), table);

  it('reads each type as it was written', async () => {
    const writtenRow = buildRow(adapter.samples.map(([, value]) => value));
    const { query } = await registerTable(createTypesFixture(adapter.samples, [{ id: 1, ...writtenRow }, { id: 2 }]));

    const { rows } = await query('SELECT * FROM #kinds ORDER BY id');

    // Query results have no time zone: all instants are in UTC.
    const serializeWithoutZone = (value: unknown) => stringifyJson(value).replace(/(?<=\d)Z"/g, '"');
    const expectedRow = buildRow(adapter.samples.map(([, value, expected]) => expected ?? value));
    expect(serializeWithoutZone(rows)).toEqual(
      serializeWithoutZone([
        { id: 1, ...expectedRow },
        { id: 2, ...buildRow(adapter.samples.map(() => null)) },
      ]),
    );
  });

  it('gives the same rows with pushdown on and off', async () => {
    const { query } = await registerTable(await generateThingsFixture(SEED));

    const ratios = await compareRandomQueries(query, adapter.driver.type === 'Rdbms' ? RUNS : RUNS / 2);

    expect(ratios.rows).toBeGreaterThan(1 / 4);
    if (isSupported('filter pushdown')) expect(ratios.filters).toBeGreaterThan(1 / 4);
  });

  it('compares, sorts and pages text by code point under a binary COLLATE clause', async () => {
    const { query } = await registerTable(
      createThingsFixture([
        { id: 1, name: 'bob', loose: 'bob', code: 'AB' },
        { id: 2, name: 'Bob', loose: 'Bob', code: 'ab' },
        { id: 3, name: 'bob ', loose: 'bob ' },
        { id: 4, name: 'böb' },
        { id: 5 },
        { id: 6, name: '𝄞' },
        { id: 7, name: 'b*[%' },
      ]),
    );
    const expectIds = async (clauses: string, ids: number[]) => {
      const binaryColumns = ['name', 'loose', 'code'].map((name) => `${name} COLLATE Latin1_General_BIN2 AS ${name}`);
      const sql = `SELECT id FROM (SELECT id, ${binaryColumns.join()} FROM #things) t ${clauses.startsWith('WHERE') ? `${clauses} ORDER BY id OFFSET 0` : clauses} ROWS FETCH NEXT 5 ROWS ONLY`;
      const [withPushdown, withoutPushdown] = [await query(sql), await query(sql, false)];
      const rows = ids.map((id) => ({ id }));
      expect({
        sql,
        on: withPushdown.rows,
        off: withoutPushdown.rows,
        ...withPushdown.sourceSummaries[0],
      }).toMatchObject({
        sql,
        on: rows,
        off: rows,
        ...(isSupported('paging pushdown') &&
          isSupported('text order pushdown') && { pagingPushdown: true, rowsFetched: ids.length }),
      });
    };

    await expectIds("WHERE loose <> 'bob'", [2, 3]);
    await expectIds("WHERE name = 'bob'", [1]);
    await expectIds("WHERE loose IN ('Bob', N'𝄞')", [2]);
    await expectIds("WHERE code = 'AB'", [1]);
    await expectIds("WHERE code = 'AB '", []);
    await expectIds("WHERE name > 'bob'", [3, 4, 6]);
    await expectIds("WHERE name LIKE 'b_b'", [1, 4]);
    await expectIds("WHERE name LIKE '_'", [6]);
    await expectIds("WHERE name LIKE 'b*%'", [7]);
    await expectIds("WHERE name LIKE '%o%b'", [1, 2]);
    await expectIds('WHERE name IS NULL', [5]);
    await expectIds('WHERE id <> 1 AND id <> 2', [3, 4, 5, 6, 7]);
    await expectIds('ORDER BY name OFFSET 0', [5, 2, 7, 1, 3]);
    await expectIds('ORDER BY name DESC OFFSET 3', [1, 7, 2, 5]);
  });

  it('accepts a pattern that contains NUL or is very long', async () => {
    const { query } = await registerTable(createThingsFixture([{ id: 1, name: 'a' }]));

    for (const start of ['a\0', 'a'.repeat(60_000)]) {
      const { rows } = await query(`SELECT id FROM #things WHERE LEFT(name, ${start.length}) <> @start`, true, {
        start,
      });
      expect(rows).toEqual([{ id: 1 }]);
    }
  });

  if (['Redis', 'Qdrant'].includes(adapter.driver.subType!)) {
    it('reports key lookups as pushed down, and other filters and paging as not', async () => {
      const { query } = await registerTable(STOCK);
      const getSourceSummary = async (sql: string) => (await query(sql)).sourceSummaries[0];

      expect(await getSourceSummary('SELECT TOP 1 id FROM #stock WHERE quantity = 20 ORDER BY id')).toMatchObject({
        predicatePushdown: false,
        pagingPushdown: false,
        rowsFetched: 2,
      });
      expect(await getSourceSummary('SELECT TOP 1 id FROM #stock ORDER BY id')).toMatchObject({
        pagingPushdown: false,
      });
      expect(await getSourceSummary('SELECT id FROM #stock WHERE id = 1 AND quantity > 10')).toMatchObject({
        pushedPredicates: ['id = 1'],
        rowsFetched: 1,
      });
    });
  }

  it('returns all rows of a TOP 5 when the filter cannot be pushed down, and accepts a long IN list', async () => {
    const ids = Array.from({ length: 300 }, (_, id) => id);
    const { query } = await registerTable(
      createTableFixture(
        'many',
        {},
        ids.map((id) => ({ id })),
      ),
    );
    const selectIds = async (sql: string) => (await query(sql)).rows.map(({ id }: any) => id);
    const multiplesOfThree = Array.from({ length: 3000 }, (_, n) => 3 * n);

    expect(await selectIds('SELECT TOP 5 id FROM #many WHERE id % 50 = 49 ORDER BY id')).toEqual([
      49, 99, 149, 199, 249,
    ]);
    expect(await selectIds('SELECT TOP 5 id % 50 AS id FROM #many WHERE id % 50 = 49')).toEqual([49, 49, 49, 49, 49]);
    expect(await selectIds('SELECT TOP 5 0 AS id FROM #many')).toHaveLength(5);
    expect(await selectIds(`SELECT id FROM #many WHERE id IN (${multiplesOfThree.join()}) ORDER BY id`)).toEqual(
      multiplesOfThree.slice(0, 100),
    );
  });

  itIfSupported('long reads')('stops the read at the source when the fetch is cancelled', async () => {
    const { connector, table, options, sourceFixture } = await environment.open(SLOW_VIEW);
    const request = {
      name: 'slow',
      table,
      kind: 'Table',
      options,
      columns: table.columns,
      filters: [],
      parameters: {},
    } as const;
    const controller = new AbortController();
    const discardRows = async () => undefined;
    const context = {
      signal: controller.signal,
      deadline: performance.now() + 30_000,
      writeRows: discardRows,
      writeCsv: discardRows,
    };
    const expectRunning = (expected: boolean) =>
      waitUntil(async () => expect(await sourceFixture.isReading()).toBe(expected));

    const errorMessage = connector
      .reader!.planScan(request)
      .fetch(context)
      .catch((error) => error.message);
    await expectRunning(true);
    controller.abort(new Error('Cancelled.'));

    expect(await errorMessage).toBe('Cancelled.');
    await expectRunning(false);
  });

  itIfSupported('outages')('fails with SOURCE_UNAVAILABLE and the source name during an outage', async () => {
    const { sourceFixture, name, expandTableNames, query } = await registerTable(STOCK);

    const restoreSource = await sourceFixture.makeUnreachable();
    const response = await (await getApi()).post('/api/query', { sql: expandTableNames('SELECT * FROM #stock') });
    await restoreSource();

    expect(response.body).toMatchObject({ code: 'SOURCE_UNAVAILABLE', detail: expect.stringContaining(`"${name}"`) });
    expect((await query('SELECT * FROM #stock')).rowCount).toBe(2);
  });
}
