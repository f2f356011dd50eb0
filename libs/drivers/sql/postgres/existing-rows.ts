import { isUniqueKey } from '#connector';
import { getColumn, type UpsertCommand } from '../../base/commands.ts';
import { createMissingUniqueKeyError } from '../../base/upsert.ts';
import type { ExistingRows } from '../database.ts';
import type { RowImage } from '../receipt-content.ts';
import { createNamedStatement } from './batch.ts';
import { resolveKey } from './dml.ts';
import { buildExactTextSelect, buildJsonArraySql, buildRowImageSql, parseExactTextResult } from './images.ts';
import type { PostgresSession } from './session.ts';
import { buildKeyCondition, buildStatement } from './stored-table.ts';
import { type Table, UNIQUE_KEYS_SQL } from './tables.ts';
import { encodeValue } from './values.ts';

const SELECT_UNIQUE_KEYS = createNamedStatement(`SELECT ${UNIQUE_KEYS_SQL}::text FROM pg_class c WHERE c.oid = $1`);

/** Implements `Transaction.lockExistingRows`. */
export async function lockExistingRows(
  session: PostgresSession,
  table: Table,
  command: UpsertCommand,
): Promise<ExistingRows> {
  const { conflictColumns, rows } = command;
  const uniqueKeysJson = await session.queryValue({ ...SELECT_UNIQUE_KEYS, values: [table.oid] });
  if (!isUniqueKey(JSON.parse(uniqueKeysJson ?? '[]') as string[][], conflictColumns))
    throw createMissingUniqueKeyError(command);
  const keyColumns = conflictColumns.map((name) => getColumn(table, name));
  const keyImages = rows.map((row) => keyColumns.map(({ name, codec }) => encodeValue(row[name] ?? null, codec, name)));
  const columns = table.columns.filter(({ isReadable }) => isReadable);
  // Locking in key order keeps upserts that list the same rows in different orders from deadlocking.
  const statement = buildStatement(
    keyImages,
    (savedImagesSql) => `WITH matched AS MATERIALIZED (
        SELECT saved.ordinal - 1 AS row_index, ${buildRowImageSql(columns, 't')} AS image
        FROM ${savedImagesSql} JOIN ${table.sql} t
          ON ${buildKeyCondition(table, { key: conflictColumns, columns: conflictColumns })}
        ORDER BY ${keyColumns.map(({ sql }) => `t.${sql}`).join(', ')} FOR NO KEY UPDATE OF t)
      ${buildExactTextSelect('SELECT 0', `SELECT ${buildJsonArraySql('json_build_array(row_index, image)')} FROM matched`)}`,
  );
  const [, matchesJson = '[]'] = parseExactTextResult((await session.query(statement)).rows);
  const matches = rows.map((): RowImage[] => []);
  for (const [rowIndex, image] of JSON.parse(matchesJson) as [number, RowImage][]) matches[rowIndex]!.push(image);
  return { table: table.sql, key: resolveKey(table, command.table.key).key, columns, matches };
}
