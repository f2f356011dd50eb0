import { CsvTable } from '../core/csv-table.ts';
import type { Lookup } from '../core/lookup.ts';
import type { Fetch } from '../core/plan.ts';
import type { ResultColumn } from '../core/result-columns.ts';
import { countRows, NO_ROW } from '../core/row-set.ts';
import { canWriteJson, JsonWriter } from './json-writer.ts';
import { isJsonFormat, type ResultFormat, type ResultBody } from './results.ts';

const MAX_JSON_BYTES = 2 * 1024 * 1024;
const NULL_JSON = Buffer.from('null');
const ROW_SUFFIX = Buffer.from('}\n');

/** Each result is written here and then copied, because its size is not known in advance. */
const scratchBuffer = Buffer.allocUnsafeSlow(MAX_JSON_BYTES);

export function canSerializeLookupResult(columns: readonly ResultColumn[], format: ResultFormat): boolean {
  return isJsonFormat(format) && columns.every(canWriteJson);
}

/**
 * Serializes the result of a lookup without DuckDB, where any statement takes longer than the source's response did.
 * Returns undefined if the result is too large. `csvsByFetch` has canonical rows.
 */
export function serializeLookupResult(
  { resultFields, readRows }: Lookup,
  csvsByFetch: readonly (readonly [Fetch, Buffer])[],
  { columns, maxRows = Infinity }: { columns: readonly ResultColumn[]; maxRows?: number },
  format: ResultFormat,
): ResultBody | undefined {
  const rows = readRows(
    new Map(csvsByFetch.map(([fetch, csv]) => [fetch, new CsvTable(csv, fetch.request.columns.length)])),
  );
  if (!rows) return undefined;
  const rowPrefix = format === 'json' ? ',{' : '{';
  const members = resultFields.map(({ scanIndex, columnIndex }, index) => {
    const column = columns[index]!;
    const prefix = Buffer.from(`${index === 0 ? rowPrefix : ','}${JSON.stringify(column.name)}:`);
    return { scan: rows[scanIndex]!, columnIndex, column, prefix };
  });
  const rowCount = Math.min(countRows(rows), maxRows);
  const writer = new JsonWriter(scratchBuffer);
  for (let position = 0; position < rowCount; position++) {
    for (const { scan, columnIndex, column, prefix } of members) {
      const rowIndex = scan.rowIndexes[position]!;
      writer.writeBytes(prefix);
      if (rowIndex === NO_ROW) writer.writeBytes(NULL_JSON);
      else writer.writeValue(scan.table, rowIndex, columnIndex, column);
      if (writer.hasOverflowed) return undefined;
    }
    writer.writeBytes(ROW_SUFFIX);
  }
  return writer.hasOverflowed ? undefined : { content: writer.copyContent(), rowCount };
}
