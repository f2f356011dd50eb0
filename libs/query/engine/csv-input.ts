import type { Column } from '#connector';
import { toDuckDbType, toSqlType } from '#tsql';
import type { Fetch } from '../core/plan.ts';
import { getCanonicalPattern } from './canonical-csv.ts';
import { buildInputSql } from './prepared-statements.ts';
import { getValueName } from './staging.ts';

// DuckDB splits the text at every comma and line feed, so control characters replace those within quoted fields.
const [EMPTY_TEXT, LINE_FEED, COMMA] = ['\x1d', '\x1e', '\x1f'];
const RESERVED_CHARACTERS = ['\0', EMPTY_TEXT, LINE_FEED, COMMA];
const QUOTED_FIELD_PATTERN = /"([^"]*(?:""[^"]*)*)"/g;

/** The rows of a fetch as the `text` of a prepared statement's input, and the SQL of a relation that reads it. */
export interface CsvInput {
  readonly text: string;
  readonly relationSql: string;
}

/** Converts canonical `csv` to the input at `inputIndex`. Returns undefined if its values still need validation. */
export function toCsvInput({ columns, request }: Fetch, csv: Buffer, inputIndex: number): CsvInput | undefined {
  const isTyped = (column: Column): boolean => column.type === 'string' || getCanonicalPattern(column) !== undefined;
  if (columns.length === 0 || !columns.every(isTyped)) return undefined;
  const text = csv.toString();
  if (RESERVED_CHARACTERS.some((character) => text.includes(character))) return undefined;
  const hasQuotes = text.includes('"');
  const items = columns.map((column, index) => {
    const field = `nullif(fields[${request.columns.indexOf(column) + 1}], '')`;
    if (column.type !== 'string')
      return `CAST(${field} AS ${toDuckDbType(toSqlType(column))}) AS ${getValueName(index)}`;
    return `${hasQuotes ? buildUnescapeSql(field) : field} AS ${getValueName(index)}`;
  });
  const linesSql = 'array_pop_back(string_split(input, chr(10)))';
  return {
    text: hasQuotes ? text.replace(QUOTED_FIELD_PATTERN, (_, field: string) => escapeField(field)) : text,
    relationSql: `(SELECT ${items.join(', ')} FROM (SELECT string_split(unnest(${linesSql}), ',') AS fields FROM ${buildInputSql(inputIndex)}))`,
  };
}

function escapeField(field: string): string {
  return field.replaceAll('""', '"').replaceAll('\n', LINE_FEED).replaceAll(',', COMMA) || EMPTY_TEXT;
}

function buildUnescapeSql(field: string): string {
  return `replace(replace(replace(${field}, '${EMPTY_TEXT}', ''), '${LINE_FEED}', chr(10)), '${COMMA}', ',')`;
}
