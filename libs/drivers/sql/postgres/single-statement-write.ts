import pg from 'pg';
import type { AttemptContext } from '#connector';
import { getColumn, type TableCommand } from '../../base/commands.ts';
import { createStepFailure, type AttemptAbortedError, SourceError, createUndoLimitError } from '../../base/errors.ts';
import { describeUnexpectedRowCount } from '../../base/row-count.ts';
import { buildHistoryPatch, EMPTY_HISTORY, getWriteId, type RowHistory } from '../../base/row-history.ts';
import type { Receipt } from '../database.ts';
import { parseReceiptRow, MAX_CONTENT_BYTES } from '../receipt.ts';
import { toRowWrite } from '../row-history-format.ts';
import { createNamedStatement, type Statement } from './batch.ts';
import { buildDml, buildClauses, type Dml, resolveKey } from './dml.ts';
import { buildJsonArraySql, buildTextSql } from './images.ts';
import { IS_UNDOABLE_INSERT_SQL, WRITE_ORDER_SQL, type PostgresReceipts, TRANSACTION_ID_SQL } from './receipts.ts';
import { buildHistorySql, buildRowIdSql, type HistorySql } from './row-history.ts';
import type { PostgresSession } from './session.ts';
import { RESULT_TYPE_CHANGED } from './sql-state.ts';
import { StatementCache } from './statement-cache.ts';
import {
  buildDefinitionCheck,
  buildTriggerVersionSql,
  HAS_STANDARD_SETTINGS_SQL,
  ABORT_MARKER,
  buildAbortSql,
  type Table,
  type TableCache,
} from './tables.ts';
import { findUndoBlocker } from './undo-blockers.ts';

/** A statement with more parameters is unlikely to be repeated, so it is neither cached nor kept prepared. */
const MAX_PREPARED_PARAMETERS = 200;
const ROW_COUNT_ABORT = new RegExp(`${ABORT_MARKER}:(\\d+)`);

/** The foreign key triggers that change rows in a way that an undo could not restore. */
const LOSSY_TRIGGERS = {
  delete: ['cascade_del', 'setnull_del', 'setdefault_del'],
  update: ['setnull_upd', 'setdefault_upd'],
};

/** Whether the command's RETURNING clause provides all the data that its undo needs. */
export function canWriteInSingleStatement(table: Table, command: TableCommand): boolean {
  if (!table.hasStandardSettings || table.hasAfterTriggers) return false;
  if (!table.privileges.includes('select')) return false;
  if (command.undoable && (table.hasWritingTriggers || findUndoBlocker(table, command.kind))) return false;
  const { key, isEnforced } = resolveKey(table, command.table.key);
  if (command.kind === 'insert') return !command.undoable || isEnforced;
  if (!command.undoable || !isEnforced || table.kind !== 'r') return false;
  if (command.kind === 'delete')
    return !table.hasTriggers && table.references.every(({ onDelete }) => 'ar'.includes(onDelete));
  return (
    table.references.every(({ onUpdate }) => 'arc'.includes(onUpdate)) &&
    command.set.every(({ column }) => !key.includes(column))
  );
}

/**
 * Commits a write and its receipt in one statement, which aborts if the receipt might not suffice for an undo. Returns
 * undefined, having written nothing, if the write needs a multi-statement transaction.
 */
export async function executeSingleStatementWrite(
  {
    session,
    receipts,
    tables,
    maxUndoRows,
  }: { session: PostgresSession; receipts: PostgresReceipts; tables: TableCache; maxUndoRows: number },
  table: Table,
  command: TableCommand,
  attempt: AttemptContext,
): Promise<Receipt | undefined> {
  try {
    const { rows } = await session.commit(buildWriteStatement({ table, command, attempt, receipts, maxUndoRows }));
    return parseReceiptRow(rows[0] ?? []);
  } catch (error) {
    if (session.connectionError || (error instanceof SourceError && error.kind === 'transient')) throw error;
    // A repeated write fails on its receipt's primary key, or earlier on the effects of the first write.
    const receipt = await receipts.find(session, attempt);
    if (receipt) return receipt;
    const rowCount = error instanceof SourceError ? ROW_COUNT_ABORT.exec(error.message)?.[1] : undefined;
    if (rowCount !== undefined) throw createRowCountError(Number(rowCount), command, maxUndoRows);
    if ((await tables.load(session, command.table.sourceName)) !== table) return undefined;
    if (error instanceof SourceError && (error.code === RESULT_TYPE_CHANGED || error.message.includes(ABORT_MARKER)))
      return undefined;
    throw error;
  }
}

function createRowCountError(rowCount: number, command: TableCommand, maxUndoRows: number): AttemptAbortedError {
  const mismatchMessage = describeUnexpectedRowCount(command, rowCount);
  const exceedsUndoLimit = command.undoable && rowCount > maxUndoRows;
  return mismatchMessage && !exceedsUndoLimit ? createStepFailure(mismatchMessage) : createUndoLimitError(maxUndoRows);
}

export interface SingleStatementWrite {
  readonly table: Table;
  readonly command: TableCommand;
  readonly attempt: AttemptContext;
  readonly receipts: PostgresReceipts;
  readonly maxUndoRows: number;
}

/** The SQL and receipt prefix shared by commands that differ only in their values. */
interface StatementTemplate {
  readonly statement: Statement;
  /** The start of the receipt's JSON text, which the statement completes. */
  readonly receiptPrefix: string;
  readonly hasRowIds: boolean;
}

/** Scoped by the capability's schema, which determines the output columns and the key. */
const templateCache = new StatementCache<StatementTemplate>();

/** Returns the statement that performs `write` and inserts its receipt. */
function buildWriteStatement(write: SingleStatementWrite): Statement {
  const { table, command, attempt, receipts, maxUndoRows } = write;
  const templates = templateCache.getStatements(table, command.table);
  const { clauses, values } = buildClauses(table, command);
  const cacheKey = `${receipts.table} ${command.kind} ${command.undoable} ${clauses.rows}${clauses.set} ${clauses.where}`;
  const isCacheable = values.length <= MAX_PREPARED_PARAMETERS;
  const template = templates.get(cacheKey) ?? buildTemplate(write, isCacheable);
  if (isCacheable) templates.set(cacheKey, template);

  const { min = 0, max = Infinity } = command.kind === 'insert' ? {} : command.expectRows;
  const maxRowCount = Math.min(max, command.undoable ? maxUndoRows : Number.MAX_SAFE_INTEGER);
  values.push(attempt.saga, String(attempt.step), template.receiptPrefix, String(min), String(maxRowCount));
  values.push(template.hasRowIds ? JSON.stringify(buildPatch(write)) : '{}');
  const { text, name, onPrepare } = template.statement;
  return { text, name, onPrepare, values };
}

function buildTemplate(write: SingleStatementWrite, isCacheable: boolean): StatementTemplate {
  const { table, command, receipts, maxUndoRows } = write;
  const dml = buildDml(table, command, maxUndoRows);
  const { key, isEnforced } = resolveKey(table, command.table.key);
  const hasRowIds = isEnforced && (dml.images !== undefined || key.every((name) => dml.output.columns.includes(name)));
  const history = hasRowIds
    ? buildHistorySql({
        receiptsTable: receipts.table,
        rowIdSql: buildWrittenRowIdSql(write, dml),
        patchSql: `$${dml.values.length + 6}::text`,
        patch: buildPatch(write),
      })
    : { ctes: '', previous: `''` };
  const text = buildWriteSql(write, dml, history);
  return {
    statement: {
      ...(isCacheable ? createNamedStatement(text, table.definition) : { text }),
      onPrepare: buildDefinitionCheck(table),
    },
    receiptPrefix: buildReceiptPrefix(dml),
    hasRowIds,
  };
}

/** Returns SQL for the history id of a row that `dml` returns. */
export function buildWrittenRowIdSql({ table, command }: SingleStatementWrite, { images, output }: Dml): string {
  const { key } = resolveKey(table, command.table.key);
  const keyTexts = key.map((name, index) =>
    buildTextSql(getColumn(table, name), images ? `new${index}` : `c${output.columns.indexOf(name)}`),
  );
  return buildRowIdSql(table.sql, key, keyTexts);
}

/**
 * Returns the start of the receipt's JSON, with the keys of `receipt-format.ts`. The object, and the change if there is
 * one, are left open for the statement to append to.
 */
export function buildReceiptPrefix({ output, change }: Dml): string {
  const storedOutput = { columns: output.columns, forms: output.codecs };
  if (!change) return JSON.stringify(storedOutput).slice(0, -'}'.length);
  const { kind, table, key, columns, set, incremented } = change;
  const changes = [{ kind, table, key, columns, set, incremented }];
  return JSON.stringify({ ...storedOutput, changes }).slice(0, -'}]}'.length);
}

export function buildPatch({ table, command, attempt }: SingleStatementWrite): RowHistory {
  // No saga can have written a row whose key the database generates, so such an insert only reads the row history.
  const isKeyGenerated =
    command.kind === 'insert' &&
    resolveKey(table, command.table.key).key.some((name) => command.rows.every((row) => !Object.hasOwn(row, name)));
  if (isKeyGenerated) return EMPTY_HISTORY;
  return buildHistoryPatch(toRowWrite(command), getWriteId(attempt), command.undoable);
}

/** Returns the condition that the session's settings and the table's triggers still allow a write in one statement. */
export function buildGuardSql(table: Table, kind: TableCommand['kind']): string {
  // A prepared statement stays valid after a new trigger or foreign key, and after another table takes this one's name.
  const conditions = [HAS_STANDARD_SETTINGS_SQL, `to_regclass(${pg.escapeLiteral(table.sql)})::oid = ${table.oid}`];
  const newTriggers =
    kind === 'insert' ? [] : LOSSY_TRIGGERS[kind].map((name) => `tgfoid = '"RI_FKey_${name}"'::regproc`);
  if (table.triggerVersion === '') newTriggers.push('NOT tgisinternal');
  else conditions.push(`${buildTriggerVersionSql(table.oid)} = '${table.triggerVersion}'`);
  if (newTriggers.length > 0) {
    conditions.push(
      `NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ${table.oid} AND (${newTriggers.join(' OR ')}))`,
    );
  }
  return conditions.join(' AND ');
}

function buildWriteSql(
  { table, command, receipts }: SingleStatementWrite,
  dml: Dml,
  history: Pick<HistorySql, 'ctes' | 'previous'>,
): string {
  const { kind } = command;
  const [saga, step, receiptPrefix, min, max, patch] = [1, 2, 3, 4, 5, 6].map(
    (index) => `$${dml.values.length + index}`,
  );
  const safetyConditions = [`octet_length(content) < ${MAX_CONTENT_BYTES}`, buildGuardSql(table, kind)];
  if (kind !== 'insert') safetyConditions.push('NOT has_child_table_rows');
  if (table.hasTriggers) {
    // A trigger may change a row that the saga has inserted, which only a multi-statement transaction tracks.
    safetyConditions.push(
      `NOT EXISTS (SELECT FROM ${receipts.table} WHERE saga = ${saga}::uuid AND ${IS_UNDOABLE_INSERT_SQL})`,
    );
  }
  if (dml.images) safetyConditions.push('count = (SELECT count(*) FROM locked)');
  const imagesSql = dml.images
    ? `',"rows":', ${buildJsonArraySql(dml.images.afterSql)}, ',"before":', ${buildJsonArraySql(dml.images.beforeSql)}, `
    : '';
  const insertedSql = `${pg.escapeLiteral(`,"inserted":{"table":${JSON.stringify(table.sql)},"by":"`)}, ${TRANSACTION_ID_SQL}, '"}', `;
  // RETURNING includes the table's columns, as nulls, so that the prepared statement fails if they change.
  return `${dml.withClause}${history.ctes}
    INSERT INTO ${receipts.table} (saga, step, state, write_order, content)
    SELECT ${saga}::uuid, ${step}::integer, 'applied',
      CASE WHEN NOT (${safetyConditions.join(' AND ')}) THEN ${buildAbortSql(`'unsafe', count`)}
        WHEN count NOT BETWEEN ${min}::numeric AND ${max}::numeric THEN ${buildAbortSql('count')}
        ELSE ${WRITE_ORDER_SQL} END,
      content
    FROM (
      SELECT count(*) AS count, coalesce(bool_or(table_oid <> ${table.oid}), false) AS has_child_table_rows,
        concat(${receiptPrefix}::text, ${imagesSql}'${dml.change ? '}]' : ''},"rowCount":', count(*), ',"rows":', (${dml.outputRowsSql}),
          ',"history":[{"patch":', ${patch}::text, ',"previous":{', ${history.previous}, '}}]',
          ${kind === 'insert' ? insertedSql : ''}'}') AS content
      FROM written) result
    RETURNING state, write_order, content, (NULL::${table.sql}).*`;
}
