import { isUtf8 } from 'node:buffer';
import { type Column, quoteText } from '#connector';
import { type Json, stringifyJson } from '#json';
import { toDuckDbType, toSqlType } from '#tsql';
import { CsvTable } from '../core/csv-table.ts';
import { createCanonicalCsvCheck, getCanonicalPattern } from './canonical-csv.ts';
import type { QueryWorkspace } from './workspace.ts';

const FLUSH_THRESHOLD_BYTES = 4 * 1024 * 1024;
const MIN_LINE_LIMIT_BYTES = 64 * 1024;
/** Up to this size, JavaScript parses the rows faster than DuckDB plans a statement. */
const MAX_PARSED_BYTES = 32 * 1024;
/**
 * Up to this size, JavaScript extracts a column's values faster than DuckDB, and blocks the event loop only briefly.
 */
const MAX_SEARCHED_BYTES = 512 * 1024;
/**
 * DuckDB misestimates the row count of a list or a file. Up to this count, the error does not affect its join order.
 */
export const MAX_INLINE_ROWS = 200;
/** Wider rows would make too large a regular expression. */
const MAX_CANONICAL_COLUMNS = 200;

/**
 * Buffers a source's rows as CSV files for DuckDB. Each file is read by one thread, because a thread that starts in the
 * middle cannot always distinguish a line break in a value from the end of a row. The files are small, because DuckDB
 * keeps such a file in memory until it has read all of it.
 */
export class Spool {
  private readonly paths: string[] = [];
  private chunks: Buffer[] = [];
  private bufferedBytes = 0;
  private maxWriteBytes = 0;
  private lastFlush?: Promise<unknown>;
  /** Becomes undefined at the first value that is not canonical. */
  private isCanonicalCsv?: (csv: Buffer) => boolean;

  constructor(
    private readonly workspace: QueryWorkspace,
    private readonly columns: readonly Column[],
  ) {
    if (columns.length <= MAX_CANONICAL_COLUMNS) this.isCanonicalCsv = createCanonicalCsvCheck(columns);
  }

  readonly writeCsv = async (bytes: Buffer): Promise<void> => {
    if (this.columns.length === 0) return;
    if (!this.isCanonicalCsv?.(bytes)) this.isCanonicalCsv = undefined;
    this.chunks.push(bytes);
    this.bufferedBytes += bytes.length;
    this.maxWriteBytes = Math.max(this.maxWriteBytes, bytes.length);
    if (this.bufferedBytes >= FLUSH_THRESHOLD_BYTES) await this.flush();
  };

  readonly writeRows = (rows: readonly (readonly Json[])[]): Promise<void> => {
    const lines = rows.map(
      (row) => `${row.map((value, index) => formatCsvField(value, this.columns[index]!)).join()}\n`,
    );
    return this.writeCsv(Buffer.from(lines.join('')));
  };

  /** Returns all rows as CSV if they are canonical and within `MAX_SEARCHED_BYTES`. Call it only before `close`. */
  getCanonicalCsv(): Buffer | undefined {
    if (!this.isCanonicalCsv || this.lastFlush || this.bufferedBytes > MAX_SEARCHED_BYTES) return undefined;
    const csv = Buffer.concat(this.chunks);
    return isUtf8(csv) ? csv : undefined;
  }

  /**
   * Whether the relation from `close` has `column` in its declared type. Otherwise the column is text that must still
   * be validated.
   */
  isTyped(column: Column): boolean {
    return column.type === 'string' || (this.isCanonicalCsv !== undefined && getCanonicalPattern(column) !== undefined);
  }

  /** Returns the SQL of a relation whose columns are named by `getFieldName`. */
  async close(rowCount: number): Promise<string> {
    const types = this.columns.map((column) => (this.isTyped(column) ? toDuckDbType(toSqlType(column)) : 'VARCHAR'));
    const csv = rowCount <= MAX_INLINE_ROWS && this.bufferedBytes <= MAX_PARSED_BYTES && this.getCanonicalCsv();
    if (csv) return buildInlineRowsSql(new CsvTable(csv, types.length), types);
    await this.flush();
    const fields = types.map((type, index) => `${getFieldName(index)}: '${type}'`);
    const lineBytes = Math.max(this.maxWriteBytes + 1, MIN_LINE_LIMIT_BYTES);
    return String.raw`read_csv([${this.paths.map(quoteText).join(', ')}], columns = {${fields.join(', ')}},
      auto_detect = false, header = true, delim = ',', quote = '"', escape = '"', new_line = '\n', parallel = false,
      allow_quoted_nulls = false, hive_partitioning = false, max_line_size = ${lineBytes}, buffer_size = ${4 * lineBytes})`;
  }

  private flush(): Promise<unknown> {
    // The header prevents DuckDB from reading the first value's bytes as a byte-order mark.
    const header = Buffer.from(`${this.columns.map((_, index) => getFieldName(index)).join()}\n`);
    const content = [header, ...this.chunks];
    this.chunks = [];
    this.bufferedBytes = 0;
    const writeContent = async (): Promise<unknown> => this.paths.push(await this.workspace.writeTempFile(content));
    return (this.lastFlush = this.lastFlush?.then(writeContent) ?? writeContent());
  }
}

export function getFieldName(index: number): string {
  return `f${index}`;
}

/** Embeds `table` in the statement, which DuckDB reads faster than a file for few rows. */
function buildInlineRowsSql(table: CsvTable, types: readonly string[]): string {
  const items = types.map((type, index) => {
    const values = quoteText(JSON.stringify(table.readColumn(index)));
    return `CAST(unnest(from_json(${values}, '["VARCHAR"]')) AS ${type}) AS ${getFieldName(index)}`;
  });
  return `(SELECT ${items.join(', ')})`;
}

function formatCsvField(value: Json, { type }: Column): string {
  if (value === null) return '';
  const text = typeof value === 'string' && type !== 'Json' ? value : stringifyJson(value);
  return /^$|[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
