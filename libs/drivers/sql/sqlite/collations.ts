import { quoteName } from '#connector';
import { SourceError } from '../../base/errors.ts';
import type { CollationCatalog } from '../collations.ts';
import type { Session } from '../multi-statement/dialect.ts';

export const collationCatalog: CollationCatalog<Session> = {
  /**
   * No pragma reports a column's collation, so this probes it: a column of a compound query has the collation of its
   * first SELECT.
   */
  async listColumns(session, tables) {
    const collatedColumns: string[][] = [];
    for (const { sourceName, columns } of tables) {
      for (const { name } of columns.filter(({ type }) => type === 'string')) {
        const probe = `SELECT 1 FROM (SELECT ${quoteName(name)} FROM ${sourceName} WHERE 0 UNION SELECT 'a' UNION SELECT 'A')`;
        const rows = await session.queryRows(probe).catch((error: unknown) => {
          // Only the application that created the file has its custom collations.
          if (error instanceof SourceError && error.kind === 'rejected') return [];
          throw error;
        });
        if (rows.length === 1) collatedColumns.push([sourceName, name, 'NOCASE']);
      }
    }
    return collatedColumns;
  },
  /** NOCASE folds only the 26 ASCII letters. */
  findEqualPairs: async (_session, _collationName, pairs) =>
    pairs.filter(([left, right]) => left.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) === right),
};
