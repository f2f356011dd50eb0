import type { SourceCollation, TableSchema } from '#connector';
import { buildCollation, listProbePairs, type TextPair } from '../base/collation-probe.ts';

/** How a database names the collations of its columns, and compares text under them. */
export interface CollationCatalog<Session> {
  /**
   * Lists the text columns whose comparison may not be exact, as rows of table `sourceName`, column name and collation
   * name.
   */
  listColumns(session: Session, tables: readonly TableSchema[]): Promise<(readonly (string | null)[])[]>;
  /** Returns the `pairs` that are equal under `collationName`, which is a name from `listColumns`. */
  findEqualPairs(session: Session, collationName: string, pairs: readonly TextPair[]): Promise<TextPair[]>;
}

/** Returns `tables` with the `collation` of each column that ignores letter case or accents. */
export async function addCollations<Session>(
  session: Session,
  catalog: CollationCatalog<Session>,
  tables: readonly TableSchema[],
): Promise<TableSchema[]> {
  const collationsByName = new Map<string, SourceCollation | undefined>();
  const collationsByColumn = new Map<string, SourceCollation | undefined>();
  for (const [table, column, name] of tables.length > 0 ? await catalog.listColumns(session, tables) : []) {
    if (!collationsByName.has(name!))
      collationsByName.set(name!, buildCollation(await catalog.findEqualPairs(session, name!, listProbePairs())));
    collationsByColumn.set(JSON.stringify([table, column]), collationsByName.get(name!));
  }
  return tables.map((table) => ({
    ...table,
    columns: table.columns.map((column) => {
      const collation = collationsByColumn.get(JSON.stringify([table.sourceName, column.name]));
      return collation ? { ...column, collation } : column;
    }),
  }));
}
