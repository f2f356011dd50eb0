import { quoteText } from '#connector';
import type { Workspace } from '../convert/workspace.ts';
import { normalizeColumnNames } from '../names.ts';
import { createUnsupportedFeatureError, quoteExcerpt } from '../errors.ts';
import { buildReadParquetSql } from '../sql.ts';
import type { Cells, Field, UploadedFile } from '../tables.ts';

export async function readParquetFile(workspace: Workspace, { path }: UploadedFile): Promise<Cells> {
  // DuckDB would read such a column as doubles.
  const [oversizedDecimal] = await workspace.query<{ name: string }>(
    `SELECT name FROM parquet_schema(${quoteText(path)}) WHERE precision > 38`,
  );
  if (oversizedDecimal)
    throw createUnsupportedFeatureError(
      `a decimal of more than 38 digits, in the column ${quoteExcerpt(oversizedDecimal.name)}`,
    );
  // Reads every page, so that corruption is reported now instead of in a later query.
  await workspace.query(`SELECT max(hash(COLUMNS(*))) FROM ${buildReadParquetSql(path)}`);
  return { isInPlace: true, fields: await describeFields(workspace, buildReadParquetSql(path)) };
}

/** Writes the rows of `select` as the cells of a format that defines its column types. */
export async function writeTypedCells(workspace: Workspace, select: string, names: readonly string[]): Promise<Cells> {
  return { fields: await describeFields(workspace, await workspace.writeTable(select), names) };
}

async function describeFields(workspace: Workspace, relation: string, rawNames?: readonly string[]): Promise<Field[]> {
  const columns = await workspace.query<{ column_name: string; column_type: string }>(`DESCRIBE FROM ${relation}`);
  const names = normalizeColumnNames(rawNames ?? columns.map((column) => column.column_name));
  return columns.map((column, index) => ({
    name: names[index]!,
    storedAs: column.column_name,
    duckType: column.column_type,
  }));
}
