import type { StatementSyntax, TableColumn } from './dialect.ts';

interface SyntaxOptions {
  /** The clause that makes a SELECT lock its rows. */
  readonly forUpdate: string;
  /** The text after the table name in an INSERT of one row of default values. */
  readonly defaultRow: string;
  readonly buildImageSql: (column: TableColumn) => string;
}

/**
 * Builds the statements of a database that has LIMIT and SAVEPOINT, and that returns inserted rows with RETURNING, if
 * at all.
 */
export function createStandardStatements({ forUpdate, defaultRow, buildImageSql }: SyntaxOptions): StatementSyntax {
  return {
    buildLockingSelect: ({ list, table, join = '', where, limit }) =>
      `SELECT ${list} FROM ${table}${join} WHERE ${where} ${limit === undefined ? '' : `LIMIT ${limit}`} ${forUpdate}`,
    buildInsert({ table, columns, tuples, isReturning }) {
      const rows =
        columns.length > 0 ? `(${columns.map(({ sql }) => sql).join(', ')}) VALUES ${tuples.join(', ')}` : defaultRow;
      const returningClause = isReturning ? `RETURNING ${table.columns.map(buildImageSql).join(', ')}` : '';
      return `INSERT ${table.onDuplicate ?? ''} INTO ${table.sql} ${rows} ${returningClause}`;
    },
    savepoint: 'SAVEPOINT kiwi_savepoint',
    rollbackToSavepoint: 'ROLLBACK TO kiwi_savepoint',
  };
}
