import { TABLES_BY_DATABASE } from './data.ts';
import { TPCH_QUERIES } from './tpch.ts';
import type { TrinoCatalog } from './trino-catalogs.ts';

export interface QueryCase {
  name: string;
  /** The query, in T-SQL. */
  sql: string;
  isTpch?: boolean;
  /** Whether the query reads only the database `sales`, and therefore also runs directly on PostgreSQL. */
  usesOnlySalesDatabase?: boolean;
}

const FROM_JOIN_SQL = 'FROM customers c JOIN purchases p ON p.customer_id = c.id';

export const CASES: QueryCase[] = [
  {
    name: 'selective-grouped',
    sql: `SELECT c.name, COUNT(*) AS n, SUM(p.total) AS spent ${FROM_JOIN_SQL} WHERE c.tier = 'gold' GROUP BY c.name`,
  },
  { name: 'selective-rows', sql: `SELECT c.name, p.id, p.total ${FROM_JOIN_SQL} WHERE c.tier = 'gold'` },
  {
    name: 'one-source',
    sql: 'SELECT status, COUNT(*) AS n, SUM(total) AS spent FROM purchases GROUP BY status',
    usesOnlySalesDatabase: true,
  },
  {
    name: 'cross-source',
    sql: `SELECT c.region, COUNT(*) AS n, SUM(p.total) AS spent ${FROM_JOIN_SQL} GROUP BY c.region`,
  },
  ...TPCH_QUERIES.map((sql, index) => ({ name: `q${index + 1}`, sql, isTpch: true })),
];

/** Translates `sql` from T-SQL to the dialect of PostgreSQL and Trino. */
export function toStandardSql(sql: string): string {
  const [topClause, rowLimit] = /\bTOP (\d+) /.exec(sql) ?? [];
  const standardSql = sql.replaceAll(/\bYEAR\(/g, 'EXTRACT(YEAR FROM ');
  return topClause ? `${standardSql.replace(topClause, '')} LIMIT ${rowLimit}` : standardSql;
}

/** Prefixes each table name in `sql` with the Trino catalog and schema of its database. */
export function qualifyTableNames(sql: string, catalogs: Record<string, TrinoCatalog>): string {
  return Object.entries(TABLES_BY_DATABASE).reduce((text, [database, tables]) => {
    const { name, schema } = catalogs[database]!;
    return text.replaceAll(new RegExp(`(?<![\\w.])(${tables.join('|')})\\b`, 'g'), `${name}.${schema}.$1`);
  }, sql);
}
