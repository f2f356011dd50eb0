import { getColumn } from '../../base/commands.ts';
import {
  type LockedRow,
  MAX_OWN_DEPENDENT_ROWS,
  type CascadeRows as GenericCascadeRows,
  lockDeleteCascade,
  type ForeignKeyReference,
} from '../cascade.ts';
import { type TableChange, projectRows } from '../receipt-content.ts';
import type { Statement } from './batch.ts';
import {
  parseExactTextResult,
  buildJsonArraySql,
  buildRowImageSql,
  buildSavedImagesSql,
  buildSavedValueSql,
  buildExactTextSelect,
} from './images.ts';
import type { PostgresSession } from './session.ts';
import { buildOnlyTableSql, type Table, type TableCache } from './tables.ts';

interface VersionedRow extends LockedRow {
  /** The ID of the transaction that last wrote the row. */
  readonly xmin: string;
}

export type CascadeRows = GenericCascadeRows<Table, VersionedRow>;

/** Loads the tables that the saga has inserted into, keyed by the ID of the inserting transaction. */
export type InsertTransactionLoader = () => Promise<ReadonlyMap<string, string>>;

/**
 * Locks and reads up to `limit + 1` rows of `table`, excluding its inheritance children. `where` refers to the table as
 * `t`.
 */
export async function lockRows(
  session: PostgresSession,
  table: Table,
  where: Statement,
  limit: number,
): Promise<VersionedRow[]> {
  const { rows } = await session.query({
    text: buildExactTextSelect(
      'SELECT 0',
      `SELECT ${buildJsonArraySql('locked')} FROM (
        SELECT concat(t.tableoid, t.ctid) AS address, t.xmin, ${buildRowImageSql(table.columns, 't')} AS image
        FROM ${buildOnlyTableSql(table)} t WHERE ${where.text} LIMIT ${limit + 1} FOR UPDATE OF t) locked`,
    ),
    values: where.values,
  });
  return JSON.parse(parseExactTextResult(rows)[1] ?? '[]') as VersionedRow[];
}

/** Locks and returns `roots` and the rows that deleting them would delete or reset through foreign keys. */
export function lockCascadeRows(
  session: PostgresSession,
  tables: TableCache,
  roots: readonly CascadeRows[],
  limit: number,
): Promise<CascadeRows[]> {
  return lockDeleteCascade(roots, limit, {
    listReferences: async (table) => table.references,
    openTable: (name) => tables.lock(session, name, { toDelete: true }),
    lockReferencingRows: (parent, child, reference, parents) =>
      lockRows(session, child, buildReferenceCondition(parent, child, reference, parents), limit),
  });
}

/**
 * Returns the tables in which a foreign key would set rows to NULL or a default if `updatedColumns` changed in the rows
 * that match `parentFilter`.
 */
export async function findTablesResetByUpdate(
  session: PostgresSession,
  tables: TableCache,
  table: Table,
  updatedColumns: readonly string[],
  parentFilter: Statement,
): Promise<string[]> {
  const tableNames: string[] = [];
  for (const reference of table.references.filter(({ onUpdate }) => 'nd'.includes(onUpdate))) {
    if (table.kind === 'v') return [reference.table];
    if (!reference.referenced.some((name) => updatedColumns.includes(name))) continue;
    const child = await tables.lock(session, reference.table);
    const childColumnsSql = reference.columns.map((name) => `child.${getColumn(child, name).sql}`);
    const referencedColumns = reference.referenced.map((name) => `t.${getColumn(table, name).sql}`);
    const fromClause = `FROM ${table.sql} t WHERE ${parentFilter.text}`;
    // FOR UPDATE waits for transactions that are inserting a referencing row, so the next statement sees their rows.
    session.queue({
      text: `SELECT count(*) FROM (SELECT ${fromClause} FOR UPDATE OF t) locked`,
      values: parentFilter.values,
    });
    const text = `SELECT 1 FROM ${buildOnlyTableSql(child)} child WHERE (${childColumnsSql.join(', ')}) IN (SELECT ${referencedColumns.join(', ')} ${fromClause}) LIMIT 1`;
    if ((await session.queryValue({ text, values: parentFilter.values })) || child.hidesRows)
      tableNames.push(child.sql);
  }
  return tableNames;
}

/**
 * Returns the tables in which undoing an insert or an update would delete or reset rows that the saga did not insert.
 */
export async function findDependentTables(
  session: PostgresSession,
  tables: TableCache,
  table: Table,
  change: TableChange,
  loadInsertTransactions: InsertTransactionLoader,
): Promise<string[]> {
  if (table.references.length === 0) return [];
  const rowFilter = buildReferenceCondition(table, table, { columns: change.key, referenced: change.key }, change);
  if (change.kind === 'update') return findTablesResetByUpdate(session, tables, table, change.set ?? [], rowFilter);
  const root = { table, rows: await lockRows(session, table, rowFilter, change.rows.length) };
  const limit = change.rows.length + MAX_OWN_DEPENDENT_ROWS;
  const dependents = (await lockCascadeRows(session, tables, [root], limit)).slice(1);
  const isComplete = dependents.reduce((count, dependent) => count + dependent.rows.length, root.rows.length) <= limit;
  const tablesByTransactionId = dependents.length > 0 ? await loadInsertTransactions() : undefined;
  const isInsertedBySaga = (dependent: CascadeRows): boolean =>
    isComplete &&
    !dependent.mayHaveHiddenRows &&
    dependent.rows.every(
      ({ xmin }) => xmin === change.transactionId || tablesByTransactionId?.get(xmin) === dependent.table.sql,
    );
  const externalDependents = dependents.filter((dependent) => !isInsertedBySaga(dependent));
  return [...new Set(externalDependents.map((dependent) => dependent.table.sql))];
}

/** Returns the condition that row `t` of `child` references one of `parentRows`. */
function buildReferenceCondition(
  parent: Table,
  child: Table,
  { columns, referenced }: Pick<ForeignKeyReference, 'columns' | 'referenced'>,
  parentRows: Pick<TableChange, 'columns' | 'rows'>,
): Statement {
  const childColumnsSql = columns.map((name) => `t.${getColumn(child, name).sql}`);
  const parentValuesSql = referenced.map((name, columnIndex) =>
    buildSavedValueSql(getColumn(parent, name), columnIndex),
  );
  return {
    text: `(${childColumnsSql.join(', ')}) IN (SELECT ${parentValuesSql.join(', ')} FROM ${buildSavedImagesSql('$1')})`,
    values: [JSON.stringify(projectRows(parentRows.rows, parentRows.columns, referenced))],
  };
}
