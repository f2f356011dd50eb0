import type { TableColumn } from './types.ts';

/** The "exact text" settings, under which the text of every value parses back to the same value. */
const EXACT_TEXT_SETTINGS = { DateStyle: 'ISO', IntervalStyle: 'postgres', extra_float_digits: '1' };

export const HAS_EXACT_TEXT_SQL = `starts_with(current_setting('DateStyle'), 'ISO')
  AND current_setting('IntervalStyle') = 'postgres' AND current_setting('extra_float_digits') IN ('1', '2', '3')`;

export const SET_EXACT_TEXT_SQL = `concat(${Object.entries(EXACT_TEXT_SETTINGS)
  .map(([name, value]) => `set_config('${name}', '${value}', true)`)
  .join(', ')})`;

const RESET_EXACT_TEXT_SQL = `concat(${Object.keys(EXACT_TEXT_SETTINGS)
  .map((name) => `set_config('${name}', NULL, true)`)
  .join(', ')})`;

/**
 * Returns a SELECT that evaluates `firstQuery`, and then `exactQueries` under `EXACT_TEXT_SETTINGS`. Defaults and
 * triggers run within `firstQuery` or after the statement, so they see the database's own settings.
 */
export function buildExactTextSelect(firstQuery: string, ...exactQueries: string[]): string {
  return `SELECT (${firstQuery}), ${SET_EXACT_TEXT_SQL}, ${exactQueries.map((query) => `(${query}), `).join('')}${RESET_EXACT_TEXT_SQL}`;
}

/** Returns the value of each query from the result of `buildExactTextSelect`. */
export function parseExactTextResult([row = []]: readonly (string | null)[][]): string[] {
  return [row[0], ...row.slice(2, -1)].map((value) => value ?? '');
}

/** Returns SQL that converts `value`, an expression of the column's type, to text. */
export function buildTextSql({ type }: TableColumn, value: string): string {
  // Casting to text trims the spaces of a `bpchar` and adds a netmask to an `inet`.
  const castDiffers = type.builtIn === 'bpchar' || type.builtIn === 'inet';
  return castDiffers ? `CASE WHEN ${value} IS NOT NULL THEN concat(${value}) END` : `${value}::text`;
}

/** Returns SQL for a row image. `buildValueSql` returns the SQL for each column's value. */
export function buildImageSql(
  columns: readonly TableColumn[],
  buildValueSql: (column: TableColumn, columnIndex: number) => string,
): string {
  return `ARRAY[${columns.map((column, columnIndex) => buildTextSql(column, buildValueSql(column, columnIndex))).join(', ')}]::text[]`;
}

export function buildRowImageSql(columns: readonly TableColumn[], alias: string): string {
  return buildImageSql(columns, ({ sql }) => `${alias}.${sql}`);
}

/** Returns SQL that aggregates the expression `item` into the text of a JSON array. */
export function buildJsonArraySql(item: string): string {
  return `coalesce(json_agg(${item}), '[]')::text`;
}

/**
 * Returns a FROM item called `alias` for the images in the JSON `parameter`. Its columns are `image` and the 1-based
 * `ordinal`.
 */
export function buildSavedImagesSql(parameter: string, alias = 'saved'): string {
  return `jsonb_array_elements(${parameter}::jsonb) WITH ORDINALITY AS ${alias}(image, ordinal)`;
}

/**
 * Like `buildSavedImagesSql`, for a parameter with one image. The planner then expects one row and uses an index.
 * OFFSET prevents it from evaluating casts to text during planning, when `EXACT_TEXT_SETTINGS` do not apply.
 */
export function buildSingleImageSql(parameter: string): string {
  return `(SELECT ${parameter}::jsonb -> 0 AS image, 1 AS ordinal OFFSET 0) saved`;
}

/** Returns SQL for the value at `columnIndex` of `saved.image`, cast to the column's type. */
export function buildSavedValueSql({ type }: TableColumn, columnIndex: number): string {
  const text = `(saved.image ->> ${columnIndex})`;
  return type.builtIn === 'xml' ? `xmlparse(content ${text})` : `${text}::${type.sql}`;
}
