import { type ColumnType, quoteName } from '#connector';
import { FabricError } from '#errors';
import type { DeclaredColumn, Field, TypedColumn } from '../tables.ts';

export const MAX_DECIMAL_PRECISION = 38;

const DUCK_TYPES: Record<Exclude<ColumnType, 'decimal'>, string> = {
  string: 'VARCHAR',
  int: 'INTEGER',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  bool: 'BOOLEAN',
  DateTime: 'TIMESTAMP',
  Guid: 'UUID',
  Date: 'DATE',
  Time: 'TIME',
  Json: 'VARCHAR',
  Binary: 'BLOB',
};

const COLUMN_TYPE_PATTERNS: readonly (readonly [RegExp, ColumnType])[] = [
  [/^(STRUCT|MAP|UNION|TUPLE|VARIANT|JSON)|]$/, 'Json'],
  [/^(U?TINYINT|U?SMALLINT|INTEGER)$/, 'int'],
  [/^(UINTEGER|BIGINT)$/, 'long'],
  [/^(DECIMAL|UBIGINT)/, 'decimal'],
  [/^FLOAT$/, 'float'],
  [/^DOUBLE$/, 'double'],
  [/^BOOLEAN$/, 'bool'],
  [/^TIMESTAMP/, 'DateTime'],
  [/^TIME/, 'Time'],
  [/^DATE$/, 'Date'],
  [/^UUID$/, 'Guid'],
  [/^BLOB$/, 'Binary'],
];

/**
 * Validates a declared column. The result has both precision and scale, or neither, in which case they are inferred.
 */
export function normalizeDeclaredColumn({ name, type, ...digits }: DeclaredColumn, index: number): DeclaredColumn {
  if (type !== 'decimal' || (digits.precision ?? digits.scale) === undefined) return { name, type };
  const { precision = MAX_DECIMAL_PRECISION, scale = 0 } = digits;
  if (scale >= 0 && scale <= precision && precision <= MAX_DECIMAL_PRECISION) return { name, type, precision, scale };
  const detail = `A decimal in a file has a "precision" of up to ${MAX_DECIMAL_PRECISION}, and a "scale" from 0 to that.`;
  throw new FabricError('INVALID_FIELD', detail, { pointer: `/columns/${index}` });
}

export function toDuckType({ type, precision, scale }: Omit<DeclaredColumn, 'name'>): string {
  return type === 'decimal' ? `DECIMAL(${precision},${scale})` : DUCK_TYPES[type];
}

/** Returns the column whose type holds every value of the field's `duckType`. */
export function toTypedColumn({ name, storedAs, duckType = 'VARCHAR' }: Field): TypedColumn {
  const type = COLUMN_TYPE_PATTERNS.find(([pattern]) => pattern.test(duckType))?.[1] ?? 'string';
  const [, precision = 20, scale = 0] = /^DECIMAL\((\d+), ?(\d+)\)$/.exec(duckType) ?? [];
  const column =
    type === 'decimal' ? { name, type, precision: Number(precision), scale: Number(scale) } : { name, type };
  const storedSql = quoteName(storedAs);
  if (type === 'Json' && duckType !== 'JSON')
    return { ...column, sql: toJsonSql(storedSql, /FLOAT|DOUBLE|VARIANT/.test(duckType)) };
  const utcSql = duckType.endsWith('WITH TIME ZONE') ? `timezone('UTC', ${storedSql})` : storedSql;
  return { ...column, sql: `CAST(${utcSql} AS ${toDuckType(column)})` };
}

/** Whether every value of `storedColumn` is a value of `target` without parsing or rounding. */
export function isLosslessCast(target: DeclaredColumn, storedColumn: DeclaredColumn): boolean {
  if (target.type !== storedColumn.type)
    return ['int long', 'Date DateTime', 'Json string'].includes(`${storedColumn.type} ${target.type}`);
  return (
    target.precision === undefined ||
    (target.precision === storedColumn.precision && target.scale === storedColumn.scale)
  );
}

/**
 * Builds SQL that serializes `storedSql` as JSON. `to_json` writes a bare NaN or Infinity, which is invalid, so these
 * are marked with control characters, which JSON always escapes, and then quoted.
 */
export function toJsonSql(storedSql: string, mayHaveFloats: boolean): string {
  const json = `CAST(to_json(${storedSql}) AS VARCHAR)`;
  if (!mayHaveFloats) return json;
  const markedSql = `regexp_replace(${json}, '("(?:[^"\\\\]|\\\\.)*")|(NaN|-?Infinity)', '\\1' || chr(1) || '\\2' || chr(2), 'g')`;
  return `translate(replace(${markedSql}, chr(1) || chr(2), ''), chr(1) || chr(2), '""')`;
}
