import { type FileHandle, open } from 'node:fs/promises';
import type { DuckDBValue } from '@duckdb/node-api';
import { quoteName, quoteText } from '#connector';
import type { ResultColumn } from '../core/result-columns.ts';
import { getValueName } from './staging.ts';
import { buildFiniteCheckSql } from './strict-casts.ts';
import type { QueryWorkspace } from './workspace.ts';

const MAX_BUFFERED_LINES = 20_000;
const MAX_BUFFERED_LINE_BYTES = 2000;
const MAX_BUFFERED_BYTES = 1024 * 1024;

export const MEDIA_TYPES = {
  json: 'application/json',
  ndjson: 'application/x-ndjson',
  csv: 'text/csv',
  arrow: 'application/vnd.apache.arrow.stream',
} as const;
export type ResultFormat = keyof typeof MEDIA_TYPES;

/** The serialized rows. In `json`, each row is a line that starts with a comma. `arrow` excludes the schema message. */
export interface ResultBody {
  readonly content: Buffer | { readonly file: FileHandle; readonly size: number };
  readonly rowCount: number;
}

export interface ResultQuery {
  /** The SQL of a relation whose columns are named by `getValueName`. */
  readonly rows: string;
  readonly columns: readonly ResultColumn[];
  /** Preserving the order makes DuckDB buffer rows in memory. */
  readonly isOrdered: boolean;
  /** Whether the result probably has few rows, and is cheap to compute a second time if it has more. */
  readonly isLikelySmall: boolean;
}

/**
 * Serializes the whole result before any of it is sent, to a file unless it is small. A failure therefore always gets
 * its HTTP status, rows of a large result do not pass through JavaScript, and a slow client holds no DuckDB memory.
 */
export async function writeResult(
  workspace: QueryWorkspace,
  query: ResultQuery,
  format: ResultFormat,
): Promise<ResultBody> {
  const { rows, columns, isOrdered, isLikelySmall } = query;
  const bufferedResult =
    isLikelySmall && isJsonFormat(format) && (await readSmallResult(query, format, (sql) => workspace.queryRows(sql)));
  if (bufferedResult) return bufferedResult;

  const path = await workspace.allocateResultPath();
  const copyToFile = async (items: readonly string[], options: string): Promise<number> => {
    const [[count] = []] = await workspace.queryRows(
      `COPY (SELECT ${items.join(', ')} FROM ${rows}) TO ${quoteText(path)} (FORMAT csv, USE_TMP_FILE false,
        PRESERVE_ORDER ${isOrdered}, ${options})`,
    );
    return Number(count);
  };

  let rowCount: number;
  if (format === 'arrow') {
    rowCount = await (await import('./arrow.ts')).writeArrow(workspace, rows, columns, path);
  } else if (format === 'csv') {
    const items = columns.map(
      (column, index) => `${buildTextValueSql(getValueName(index), column)} AS ${quoteName(column.name)}`,
    );
    rowCount = await copyToFile(items, 'HEADER true');
  } else {
    rowCount = await copyToFile([buildJsonObjectSql(columns, format)], `HEADER false, QUOTE '', ESCAPE ''`);
  }
  const file = await open(path);
  const { size } = await file.stat();
  return {
    content: size > MAX_BUFFERED_BYTES ? { file, size } : await file.readFile().finally(() => file.close()),
    rowCount,
  };
}

/**
 * Reads a small result into memory, because a file would take longer than the query. Returns undefined if the lines
 * exceed the buffer limits.
 */
export async function readSmallResult(
  { rows, columns, isOrdered }: Omit<ResultQuery, 'isLikelySmall'>,
  format: ResultFormat,
  queryRows: (sql: string) => Promise<DuckDBValue[][]>,
): Promise<ResultBody | undefined> {
  const linesSql = `SELECT CASE WHEN strlen(line) <= ${MAX_BUFFERED_LINE_BYTES} THEN line END AS line
    FROM (SELECT ${buildJsonObjectSql(columns, format)} AS line FROM ${rows} LIMIT ${MAX_BUFFERED_LINES + 1})`;
  // One long value reaches JavaScript much faster than many short ones.
  const [[count, text] = []] = await queryRows(`SELECT count(*), CASE WHEN count(line) = count(*)
    AND sum(strlen(line)) <= ${MAX_BUFFERED_BYTES} THEN string_agg(line, chr(10)${isOrdered ? ' ORDER BY ordinal' : ''}) END
    FROM (${isOrdered ? `SELECT line, row_number() OVER () AS ordinal FROM (${linesSql})` : linesSql})`);
  const rowCount = Number(count);
  if (rowCount === 0) return { content: Buffer.alloc(0), rowCount };
  return typeof text === 'string' && rowCount <= MAX_BUFFERED_LINES
    ? { content: Buffer.from(`${text}\n`), rowCount }
    : undefined;
}

export function isJsonFormat(format: ResultFormat): boolean {
  return format === 'json' || format === 'ndjson';
}

function buildJsonObjectSql(columns: readonly ResultColumn[], format: ResultFormat): string {
  const prefix = format === 'json' ? ',{' : '{';
  const members = columns.map((column, index) => {
    const key = quoteText(`${index === 0 ? prefix : ','}${JSON.stringify(column.name)}:`);
    return `${key}, coalesce(${buildJsonValueSql(getValueName(index), column)}, 'null')`;
  });
  return `concat(${members.join(', ')}, '}')`;
}

function buildJsonValueSql(value: string, column: ResultColumn): string {
  const text = buildTextValueSql(value, column);
  switch (column.type) {
    case 'string':
      return `CAST(to_json(${text}) AS VARCHAR)`;
    case 'Json':
      // Parsing it could change its numbers. Valid JSON has line breaks only between tokens.
      return `replace(replace(${text}, chr(10), ' '), chr(13), ' ')`;
    case 'DateTime':
    case 'Date':
    case 'Time':
    case 'Guid':
    case 'Binary':
      return `('"' || ${text} || '"')`;
    default:
      return text;
  }
}

function buildTextValueSql(value: string, { type, precision, scale }: ResultColumn): string {
  const text = `CAST(${value} AS VARCHAR)`;
  switch (type) {
    case 'float':
    case 'double':
      return `CAST(${buildFiniteCheckSql(value)} AS VARCHAR)`;
    case 'decimal':
      // DuckDB writes ".5" when the type has no whole digits.
      return precision === scale ? `replace(${text}, '.', '0.')` : text;
    case 'DateTime':
      return `(replace(${text}, ' ', 'T') || 'Z')`;
    case 'Binary':
      return `to_base64(${value})`;
    default:
      return text;
  }
}
