// Derives row history for raw SQL and procedures, from the statements that select their rows by key.
import type { Condition } from '#connector';
import type { UserCommand } from '../base/commands.ts';
import type { Transaction } from './database.ts';
import type { RowChange } from './history-recorder.ts';
import type { ObservedTable, TriggerCatalog } from './side-effects/catalog.ts';
import { analyzeUserCommand, type TriggerStatement } from './side-effects/trigger-analysis.ts';
import { type RowImage, projectRows, type ReceiptContent } from './receipt-content.ts';

/** A longer script is a migration or a bulk job, and reading its rows would add statements in proportion. */
const MAX_STATEMENTS = 20;
const MAX_SQL_LENGTH = 20_000;
const MAX_ROWS = 10_000;

interface KeyedStatement extends Pick<TriggerStatement, 'kinds' | 'assignments'> {
  readonly table: ObservedTable;
  readonly conditions: readonly Condition[];
  readonly rowsBefore: readonly RowImage[];
}

/** Runs a command, and lists the rows that it deleted or in which it set columns, as far as its text shows them. */
export async function runUserCommand(
  transaction: Transaction,
  command: UserCommand,
): Promise<{ content: ReceiptContent; changes: RowChange[] }> {
  const catalog = transaction.triggerCatalog;
  const isAnalyzed = command.kind === 'call' || command.text.length <= MAX_SQL_LENGTH;
  const statements = isAnalyzed ? (await analyzeUserCommand(command, catalog)).statements : [];
  const keyedStatements: KeyedStatement[] = [];
  for (const statement of statements.length <= MAX_STATEMENTS ? statements : []) {
    const keyedStatement = await lockStatementRows(catalog, statement);
    if (keyedStatement) keyedStatements.push(keyedStatement);
  }
  const content = await transaction.runCommand(command);
  // A procedure reports no row count, so a statement in it that leaves a row unchanged may not have run.
  const hasMatchedRows = command.kind === 'sql' && content.rowCount > 0 && !content.isRowCountUnknown;
  const changes: RowChange[] = [];
  for (const statement of keyedStatements) changes.push(...(await findRowChanges(catalog, statement, hasMatchedRows)));
  return { content, changes };
}

async function lockStatementRows(
  catalog: TriggerCatalog,
  { table: name, kinds, assignments, filters }: TriggerStatement,
): Promise<KeyedStatement | undefined> {
  const setsColumns = assignments?.values().some((kind) => kind !== 'relative');
  const sql =
    filters.length > 0 && (setsColumns || kinds.includes('delete')) ? await catalog.findTable(name) : undefined;
  const table = sql === undefined ? undefined : await catalog.openTable(sql);
  const conditions = (table?.key ?? []).flatMap((column): Condition[] => {
    const sources = filters.find((filter) => filter.column === column.toLowerCase())?.sources ?? [];
    const value = sources.flatMap((source) =>
      'constant' in source && source.constant !== null ? source.constant : [],
    );
    return value.length > 0 ? [{ column, operator: 'in', value }] : [];
  });
  if (!table || conditions.length === 0 || conditions.length < table.key.length) return undefined;
  const rowsBefore = await table.lockRows(conditions, MAX_ROWS);
  return rowsBefore?.length ? { table, kinds, assignments, conditions, rowsBefore } : undefined;
}

async function findRowChanges(
  catalog: TriggerCatalog,
  { table, kinds, assignments, conditions, rowsBefore }: KeyedStatement,
  hasMatchedRows: boolean,
): Promise<RowChange[]> {
  // The command can have altered the table.
  const currentTable = await catalog.openTable(table.sql);
  const columns = table.columns.map(({ name }) => name);
  const isSameTable = currentTable?.columns.map(({ name }) => name).join() === columns.join();
  const rowsAfter = isSameTable ? await currentTable.lockRows(conditions, MAX_ROWS) : undefined;
  if (!rowsAfter) return [];

  const toKey = (image: RowImage): string => JSON.stringify(projectRows([image], columns, table.key));
  const afterByKey = new Map(rowsAfter.map((image) => [toKey(image), image]));
  const commonFields = { table: table.sql, key: table.key, columns };
  if (kinds.includes('delete')) {
    return [{ ...commonFields, kind: 'delete', rows: rowsBefore.filter((image) => !afterByKey.has(toKey(image))) }];
  }
  const set = columns.filter((name) => (assignments?.get(name.toLowerCase()) ?? 'relative') !== 'relative');
  const toValues = (image: RowImage = []): string => JSON.stringify(projectRows([image], columns, set));
  const isWritten = (image: RowImage): boolean =>
    hasMatchedRows || toValues(afterByKey.get(toKey(image))) !== toValues(image);
  return [{ ...commonFields, kind: 'update', set, rows: rowsBefore.filter(isWritten) }];
}
