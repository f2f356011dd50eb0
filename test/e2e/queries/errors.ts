import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { waitUntil } from '../../support/wait-until.ts';
import { findFreePort } from '../../support/free-port.ts';
import {
  registerRestResource,
  getQueryProblem,
  registerCapability,
  queryRowValues,
  sales,
  fetchQueryResponse,
  stack,
} from './environment.ts';

export function defineErrorTests() {
  it.each([
    ['SELECT id\nFROM orders WHERE', 'SQL_SYNTAX', 2, 18],
    ['SELECT id,\n  totl FROM orders', 'UNKNOWN_COLUMN', 2, 3],
    ["SELECT * FROM read_csv('notes.csv')", 'UNSUPPORTED', 1, 15],
    ['DELETE FROM orders', 'UNSUPPORTED', 1, 1],
    ['SELECT * INTO copy FROM orders', 'UNSUPPORTED', 1, 10],
  ])('has the line, the column and a hint: %s', async (sql, code, line, column) => {
    expect(await getQueryProblem(sql)).toMatchObject({ status: 422, code, line, column, hint: expect.any(String) });
  });

  it.each([
    ['SELECT 1 / (id - 1) FROM orders', /^Divi\w+ by zero/],
    ['SELECT CAST(1 / (999999 - value) AS bit) FROM GENERATE_SERIES(1, 999999) WHERE value % 10 = 9', /by zero/],
    ['SELECT 2147483647 + id FROM orders', /overflow/i],
    ['SELECT SUM(1e308) FROM orders', /overflow/i],
    ['SELECT CAST(name AS int) FROM customers', /Ada/],
    ['SELECT (SELECT id FROM orders)', /more than one row/],
    ['WITH r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT * FROM r', /maximum recursion/],
  ])('describes a runtime failure: %s', async (sql, detail) => {
    const problem = { status: 422, code: 'QUERY_FAILED', detail: expect.stringMatching(detail) };

    expect(await getQueryProblem(sql)).toMatchObject(problem);
    expect(await (await fetchQueryResponse(sql, 'application/vnd.apache.arrow.stream')).json()).toMatchObject(problem);
  });

  it('names the row of a value that does not fit its column type', async () => {
    expect(await getQueryProblem('SELECT bc FROM edge_values, orders')).toMatchObject({
      code: 'VALUE_DOES_NOT_FIT',
      detail: expect.stringMatching(/^Row 2 fetched from "edge_values" has .* in column "bc"/),
    });
  });

  it('rejects NaN in a text column that is declared as Json', async () => {
    await sales.sql(`CREATE VIEW invalid_json AS SELECT '{"a": NaN}'::text AS doc`);
    await registerCapability({
      dataSourceName: 'sales',
      tableName: 'invalid_json',
      columns: [{ name: 'doc', type: 'Json' }],
    });

    expect((await getQueryProblem('SELECT doc FROM invalid_json')).code).toBe('VALUE_DOES_NOT_FIT');
  });

  it('widens the scale of a decimal without a declared precision to fit its values, up to 38 digits', async () => {
    await sales.sql(`CREATE VIEW max_scale AS SELECT 1 + 1e-38 AS n`);
    await registerCapability({ dataSourceName: 'sales', tableName: 'max_scale' });

    expect(await queryRowValues('SELECT fraction FROM edge_values ORDER BY id')).toEqual([[1], [0.12345678901]]);
    expect(await queryRowValues('SELECT SUM(fraction) FROM edge_values')).toEqual([[1.12345678901]]);
    expect(await getQueryProblem('SELECT n FROM max_scale')).toMatchObject({ code: 'VALUE_DOES_NOT_FIT' });
    expect((await getQueryProblem('SELECT SUM(nan) AS total FROM edge_values')).detail).toMatch(
      /"total" of the result is NaN/,
    );
  });

  it('numbers rows from the start of a large fetch', async () => {
    await sales.sql(`CREATE VIEW long AS SELECT n || CASE n WHEN 69999 THEN '.5' ELSE '' END AS n,
      repeat(E'"\\n', 23) AS text FROM generate_series(1, 70000) n`);
    const columns = [
      { name: 'n', type: 'int' },
      { name: 'text', type: 'string' },
    ];
    await registerCapability({ dataSourceName: 'sales', tableName: 'long', columns });

    expect((await getQueryProblem('SELECT MAX(n), MAX(text) FROM long')).detail).toMatch(/^Row 69999 .* "69999.5"/);
  });

  it("does not occur when the column's declared scale fits the value", async () => {
    const columns = [{ name: 'fraction', type: 'decimal', scale: 11 }];
    await registerCapability({
      dataSourceName: 'sales',
      tableName: 'declared_scale',
      sourceName: 'edge_values',
      columns,
    });

    expect(await queryRowValues('SELECT MIN(fraction) FROM declared_scale')).toEqual([[0.12345678901]]);
  });

  it('names a source that is unreachable', async () => {
    await stack.api.addService('unreachable', `http://127.0.0.1:${await findFreePort()}`);
    await registerRestResource('unreachable_table', { dataSourceName: 'unreachable' });

    expect(await getQueryProblem('SELECT * FROM orders, unreachable_table')).toMatchObject({
      status: 502,
      detail: expect.stringContaining('Source "unreachable"'),
    });
  });

  it('names KIWI_QUERY_DISK_BYTES when it is exceeded, and leaves no temporary file', async () => {
    const sql = 'SELECT a.value FROM GENERATE_SERIES(1, 99999) a, GENERATE_SERIES(1, 99999) b';

    expect(await getQueryProblem(sql)).toMatchObject({
      status: 422,
      hint: expect.stringContaining('KIWI_QUERY_DISK_BYTES'),
    });
    await waitUntil(async () => expect(await readdir(join(stack.fabric.dataDir, 'queries'))).toEqual([]));
  });
}
