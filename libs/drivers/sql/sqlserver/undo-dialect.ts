import type { Routine, WriteKind } from '../side-effects/catalog.ts';
import type { Session, Table, UndoDialect } from '../multi-statement/dialect.ts';
import { buildNameCondition } from './catalog.ts';
import { buildTextLiteral } from './values.ts';

export const sqlServerUndoDialect: UndoDialect = {
  hasBackslashEscapes: false,
  firesCascadeTriggers: true,
  buildPastTimeSql: (seconds) => `DATEADD(second, -${Math.min(seconds, 2 ** 31 - 1)}, SYSUTCDATETIME())`,
  findUndoBlocker,
  findRoutines,
};

async function findUndoBlocker(session: Session, table: Table, kind: WriteKind): Promise<string | undefined> {
  const name = buildTextLiteral(table.sql);
  const buildPermissionCondition = (permission: string): string =>
    `HAS_PERMS_BY_NAME(DB_NAME(), 'DATABASE', '${permission}') = 1`;
  // Since SQL Server 2022, UNMASK can also be granted on a schema, a table or a column.
  const [[maskedColumn, canSeeAllTables, mayDelete, mayInsert, filteredTable] = []] = await session.queryRows(`SELECT
    (SELECT MIN(name) FROM sys.columns WHERE object_id = OBJECT_ID(${name}) AND is_masked = 1
      AND NOT ${buildPermissionCondition('UNMASK')}
      AND COALESCE(HAS_PERMS_BY_NAME(${name}, 'OBJECT', 'UNMASK', QUOTENAME(name), 'COLUMN'), 0) = 0),
    IIF(${buildPermissionCondition('VIEW DEFINITION')} OR ${buildPermissionCondition('SELECT')}, 1, 0),
    HAS_PERMS_BY_NAME(${name}, 'OBJECT', 'DELETE'), HAS_PERMS_BY_NAME(${name}, 'OBJECT', 'INSERT'),
    (SELECT MIN(OBJECT_NAME(k.parent_object_id)) FROM sys.foreign_keys k
      JOIN sys.security_predicates p ON p.target_object_id = k.parent_object_id AND p.predicate_type = 0
      WHERE k.referenced_object_id = OBJECT_ID(${name}) AND k.delete_referential_action <> 0)`);
  if (maskedColumn) return `the column "${maskedColumn}" of ${table.sql} is masked, and the source's user lacks UNMASK`;
  if (kind === 'insert' && mayDelete !== '1') return `the source's user lacks DELETE on ${table.sql}`;
  if (kind !== 'delete') return undefined;
  if (canSeeAllTables !== '1') {
    return `the source's user has neither SELECT nor VIEW DEFINITION on the database, so a table that cascades from ${table.sql} could be hidden`;
  }
  if (filteredTable) return `a security policy can hide rows of "${filteredTable}" that cascade from ${table.sql}`;
  return mayInsert === '1' ? undefined : `the source's user lacks INSERT on ${table.sql}`;
}

/**
 * Finds procedures only, since functions cannot write. Arguments are not traced, so a procedure's statements are
 * treated as unfiltered.
 */
async function findRoutines(session: Session, names: readonly string[]): Promise<Routine[]> {
  const rows = await session.queryRows(
    `SELECT o.name, OBJECT_DEFINITION(o.object_id) FROM sys.objects o WHERE o.type IN ('P', 'PC') AND ${buildNameCondition(names)}`,
  );
  return rows.map(([name, body = null]) => ({ name: name!, parameterNames: [], body }));
}
