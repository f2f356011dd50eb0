import { readFile } from 'node:fs/promises';
import { defineScalabilityTests } from './queries/scalability.ts';
import { defineProcedureTests } from './queries/procedures.ts';
import { defineErrorTests } from './queries/errors.ts';
import { defineResultTests } from './queries/results.ts';
import { defineDisconnectTests, defineExecutionTests } from './queries/execution.ts';
import { defineRestSourceTests } from './queries/rest-sources.ts';
import { runQuery, queryRowValues, stack } from './queries/environment.ts';
import { defineVirtualTableTests } from './queries/virtual-tables.ts';

it('does not load DuckDB until the first query', async () => {
  // Only Linux lists a process's libraries in a file.
  if (process.platform !== 'linux') return;
  const readMemoryMaps = () => readFile(`/proc/${stack.fabric.pid}/maps`, 'utf8');
  expect(await readMemoryMaps()).not.toContain('duckdb');

  await runQuery('SELECT 1');

  expect(await readMemoryMaps()).toContain('duckdb');
});

describe('a query', () => {
  defineExecutionTests();
});

describe('results', () => {
  defineResultTests();
});

describe('a large query', () => {
  defineScalabilityTests();
});

describe('a query error', () => {
  defineErrorTests();
});

describe('a client disconnect', () => {
  defineDisconnectTests();
});

describe('a REST source', () => {
  defineRestSourceTests();
});

describe('a procedure', () => {
  defineProcedureTests();
});

describe('a virtual table', () => {
  defineVirtualTableTests();
});

it('returns the unmatched rows of a LEFT JOIN whose condition has IS NULL', async () => {
  const sql = `SELECT c.id FROM customers c LEFT JOIN (VALUES (1, NULL), (2, 5)) o (customer, deleted_at)
    ON o.customer = c.id AND o.deleted_at IS NULL WHERE o.customer IS NULL ORDER BY c.id`;

  expect(await queryRowValues(sql)).toEqual([[2], [3]]);
});

it('keeps only the first maxRows rows, in their order', async () => {
  const sql = 'SELECT value FROM GENERATE_SERIES(1, 300000) ORDER BY value DESC';

  const { rows, rowCount } = await stack.api.requestOk('POST', '/api/query', { sql, maxRows: 5000 });

  expect(rowCount).toBe(5000);
  expect(rows).toEqual(Array.from({ length: 5000 }, (_, index) => ({ value: 300_000 - index })));
  expect((await stack.api.post('/api/query', { sql, maxRows: 0 })).status).toBe(422);
});
