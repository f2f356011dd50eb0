import { isUniqueKey } from '#connector';
import type { UpsertCommand } from '../../base/commands.ts';
import { createMissingUniqueKeyError } from '../../base/upsert.ts';
import type { ExistingRows } from '../database.ts';
import { chooseEnforcedKey } from '../keys.ts';
import type { RowImage } from '../receipt-content.ts';
import { buildConflictFilter } from '../upsert.ts';
import { StoredRows } from './stored-rows.ts';
import { splitIntoChunks } from './table-sql.ts';
import type { TableCache } from './tables.ts';

/** Implements `Transaction.lockExistingRows`. */
export async function lockExistingRows(tables: TableCache, command: UpsertCommand): Promise<ExistingRows> {
  const table = await tables.getWritableTable(command.table.sourceName);
  if (!isUniqueKey(table.uniqueKeys, command.conflictColumns)) throw createMissingUniqueKeyError(command);
  const storedRows = new StoredRows(tables, table);
  const filters = command.rows.map((row) => [storedRows.sqlBuilder.buildFilter(buildConflictFilter(command, row))]);
  const matches: RowImage[][] = [];
  for (const chunk of splitIntoChunks(filters)) {
    const conditions = chunk.map(([filter]) => `(${filter})`);
    matches.push(
      ...(await storedRows.findRowsByCondition(conditions, conditions.join(' OR '), storedRows.columnNames)),
    );
  }
  const key = chooseEnforcedKey(table.keys, command.table.key) ?? command.table.key;
  return { table: table.sql, key, columns: table.columns, matches };
}
