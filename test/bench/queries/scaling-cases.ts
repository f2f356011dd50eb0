/** Queries that take quadratic time unless they are rewritten. `table` has the columns `id`, `n` and `amount`. */
export const SCALING_CASES: Record<string, (table: string) => string> = {
  'a running total': (table) =>
    `SELECT MAX(total) FROM (SELECT (SELECT SUM(b.amount) FROM ${table} b WHERE b.id <= a.id) AS total FROM ${table} a) totals`,
  'a running count within large groups': (table) =>
    `SELECT COUNT(*) FROM ${table} a WHERE (SELECT COUNT(*) FROM ${table} b WHERE b.amount = a.amount AND b.n > a.n) < 3`,
  'a sum between two bounds': (table) =>
    `SELECT MAX(total) FROM (SELECT (SELECT SUM(b.amount) FROM ${table} b WHERE b.id BETWEEN a.n AND a.id) AS total FROM ${table} a) totals`,
  'TOP 1 up to a bound': (table) =>
    `SELECT SUM(previous) FROM (SELECT (SELECT TOP 1 b.amount FROM ${table} b WHERE b.n < a.n ORDER BY b.n DESC) AS previous FROM ${table} a) amounts`,
  'TOP 1 between two bounds': (table) =>
    `SELECT SUM(CAST(best AS bigint)) FROM (SELECT (SELECT TOP 1 b.id FROM ${table} b WHERE b.id BETWEEN a.n AND a.id ORDER BY b.n DESC) AS best FROM ${table} a) ids`,
  'EXISTS with INTERSECT': (table) =>
    `SELECT COUNT(*) FROM ${table} a WHERE EXISTS (SELECT a.id, a.amount INTERSECT SELECT b.n, b.amount FROM ${table} b)`,
  'a join on EXISTS with INTERSECT': (table) =>
    `SELECT COUNT(*) FROM ${table} a JOIN ${table} b ON EXISTS (SELECT a.id INTERSECT SELECT b.n)`,
  'a join on an OR of 20 keys': (table) =>
    `SELECT COUNT(*) FROM ${table} a JOIN ${table} b ON ${Array.from({ length: 20 }, (_, offset) => `b.id = a.n + ${offset}`).join(' OR ')}`,
};

export function buildScalingTableSql(table: string, rowCount: number): string {
  return `CREATE TABLE IF NOT EXISTS ${table} AS
    SELECT id::int, (id * 7919 % ${rowCount})::int AS n, (id % 10)::numeric(9, 2) AS amount
    FROM generate_series(1::bigint, ${rowCount}) AS ids(id)`;
}
