import { SourceError } from '../../base/errors.ts';
import { ALL_TABLES, type Routine, type WriteCounts, type WriteKind } from '../side-effects/catalog.ts';
import { groupRows } from '../multi-statement/catalog-rows.ts';
import type { Session, Table, UndoDialect } from '../multi-statement/dialect.ts';
import type { TableChange } from '../receipt-content.ts';
import { qualifyName, SYSTEM_SCHEMAS } from './catalog.ts';
import { NO_SUCH_TABLE } from './errors.ts';
import { quoteIdentifier, buildTextLiteral } from './values.ts';

const ACCESS_DENIED = ['1142', '1143'];
const RESTORE_MODES = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';

export const mysqlUndoDialect: UndoDialect = {
  hasBackslashEscapes: true,
  firesCascadeTriggers: false,
  buildPastTimeSql: (seconds) => `now() - INTERVAL ${seconds} SECOND`,
  listRestoreStatements,
  findUndoBlocker,
  findRoutines,
  countWrites,
};

/**
 * Returns the statements that prepare a session for restoring rows. Strict mode is disabled if a row has an ENUM's
 * empty error value, which strict mode rejects. Verification detects any truncation that results.
 */
function listRestoreStatements(changes: readonly (readonly [TableChange, Table])[]): string[] {
  const hasEnumErrorValue = changes.some(([{ columns, rows, before }, table]) =>
    table.columns
      .filter(({ schemaColumn }) => schemaColumn.nativeType?.startsWith('enum'))
      .some(({ name }) => (before ?? rows).some((row) => row[columns.indexOf(name)] === '')),
  );
  return [`SET sql_mode = '${hasEnumErrorValue ? '' : 'STRICT_ALL_TABLES,'}${RESTORE_MODES}'`];
}

/**
 * Returns why a write of `kind` could not be undone, if a privilege is missing. Each privilege is tested with a
 * statement, because the catalog omits privileges from roles and wildcards.
 */
async function findUndoBlocker(session: Session, table: Table, kind: WriteKind): Promise<string | undefined> {
  const isDenied = async (sql: string): Promise<boolean> => {
    try {
      await session.query(sql);
      return false;
    } catch (error) {
      const code = error instanceof SourceError ? (error.code ?? '') : '';
      if (code !== NO_SUCH_TABLE && !ACCESS_DENIED.includes(code)) throw error;
      return code !== NO_SUCH_TABLE;
    }
  };
  if (kind === 'update') return undefined;
  if (kind === 'insert') {
    const isDeleteDenied = await isDenied(`EXPLAIN DELETE FROM ${table.sql} WHERE FALSE`);
    return isDeleteDenied ? `the source's user lacks DELETE on ${table.sql}` : undefined;
  }
  // The server hides the foreign keys of tables that the user may not read. It reports "no such table" instead of
  // "access denied" only to a user who may read every table of the database.
  if (await isDenied(`SELECT 1 FROM ${qualifyName(table.schema, 'kiwi_privilege_check')}`)) {
    return `the source's user lacks SELECT on ${quoteIdentifier(table.schema)}.*, so a table that cascades from ${table.sql} could be hidden`;
  }
  const columns = table.columns
    .filter(({ isGenerated }) => !isGenerated)
    .map(({ sql }) => sql)
    .join(', ');
  const isInsertDenied = await isDenied(
    `EXPLAIN INSERT INTO ${table.sql} (${columns}) SELECT ${columns} FROM ${table.sql} WHERE FALSE`,
  );
  return isInsertDenied ? `the source's user lacks INSERT on ${table.sql}` : undefined;
}

async function findRoutines(session: Session, names: readonly string[]): Promise<Routine[]> {
  const buildNameCondition = (column: string): string =>
    `lower(CONVERT(${column} USING utf8mb4)) IN (${names.map((name) => buildTextLiteral(name)).join(', ')})`;
  const routines = await session.queryRows(`SELECT ROUTINE_SCHEMA, ROUTINE_NAME, ROUTINE_DEFINITION
    FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA NOT IN ${SYSTEM_SCHEMAS} AND ${buildNameCondition('ROUTINE_NAME')}`);
  if (routines.length === 0) return [];
  const parameters = await session.queryRows(`SELECT concat(SPECIFIC_SCHEMA, '.', SPECIFIC_NAME), PARAMETER_NAME
    FROM information_schema.PARAMETERS WHERE ORDINAL_POSITION > 0 AND ${buildNameCondition('SPECIFIC_NAME')} ORDER BY ORDINAL_POSITION`);
  const parametersByRoutine = groupRows(parameters, 1);
  return routines.map(([schema, name, body]) => ({
    name: name!,
    parameterNames: (parametersByRoutine.get(`${schema}.${name}`) ?? []).map((row) => row[1]!),
    body: body || null,
  }));
}

/**
 * Returns the session's row write counts, including writes by triggers. Inserts are counted only on MariaDB, because
 * MySQL's `Handler_write` includes temporary tables.
 */
async function countWrites(session: Session): Promise<Map<string, WriteCounts>> {
  const rows = await session.queryRows(
    `SHOW SESSION STATUS WHERE Variable_name IN ('Handler_write', 'Handler_update', 'Handler_delete')`,
  );
  const getCounter = (name: string): number => Number(rows.find((row) => row[0] === `Handler_${name}`)?.[1]);
  const { inserted, modified } = session.ownRowCounts;
  const counts = {
    inserted: session.connection.version.includes('MariaDB') ? getCounter('write') - inserted : undefined,
    modified: getCounter('update') + getCounter('delete') - modified,
  };
  return new Map([[ALL_TABLES, counts]]);
}
