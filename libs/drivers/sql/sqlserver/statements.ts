import type { StatementSyntax } from '../multi-statement/dialect.ts';
import { wrapInExecuteSql } from './user-sql.ts';
import { buildImageSql } from './values.ts';

export const sqlServerStatements: StatementSyntax = {
  // HOLDLOCK takes a range lock. Without it, a new row could reference a row that is about to be deleted.
  buildLockingSelect: ({ list, table, join = '', where, limit }) =>
    `SELECT ${limit === undefined ? '' : `TOP (${limit}) `}${list} FROM ${table} WITH (UPDLOCK, HOLDLOCK)${join} WHERE ${where}`,

  buildInsert({ table, columns, tuples, isReturning }) {
    const insertClause = `INSERT INTO ${table.sql}${columns.length > 0 ? ` (${columns.map(({ sql }) => sql).join(', ')})` : ''}`;
    const buildValuesClause = (rows: readonly string[]): string =>
      columns.length > 0 ? `VALUES ${rows.join(', ')}` : 'DEFAULT VALUES';
    if (!isReturning) {
      const insertSql = `${insertClause} ${buildValuesClause(tuples)}`;
      const setsIdentity = columns.some(({ isAutoIncrement }) => isAutoIncrement);
      return setsIdentity ? wrapInExecuteSql(`SET IDENTITY_INSERT ${table.sql} ON; ${insertSql}`) : insertSql;
    }
    // Rows are inserted one by one because OUTPUT has no defined order. On a table with triggers, OUTPUT requires INTO.
    const columnAliases = table.columns.map((_column, columnIndex) => `c${columnIndex}`);
    const images = table.columns.map((column) =>
      column.isOmittedFromReturning ? 'CONVERT(nvarchar(max), NULL)' : buildImageSql(`INSERTED.${column.sql}`, column),
    );
    const output = `OUTPUT ${images.join(', ')} INTO @kiwi_rows (${columnAliases.join(', ')})`;
    return [
      `DECLARE @kiwi_rows TABLE (ordinal int IDENTITY, ${columnAliases.map((alias) => `${alias} nvarchar(max)`).join(', ')})`,
      ...tuples.map((tuple) => `${insertClause} ${output} ${buildValuesClause([tuple])}`),
      `SELECT ${columnAliases.join(', ')} FROM @kiwi_rows ORDER BY ordinal`,
    ].join('; ');
  },

  savepoint: 'SAVE TRANSACTION kiwi_savepoint',
  rollbackToSavepoint: 'ROLLBACK TRANSACTION kiwi_savepoint',
};
