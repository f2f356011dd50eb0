import type { Column, ColumnType } from '#connector';
import type { ValueCodec } from '../receipt-content.ts';

export const MAX_DECIMAL_DIGITS = 38;

/** The value codec and the schema properties that follow from a native type. */
export interface ParsedType {
  readonly codec: ValueCodec;
  readonly schemaColumn: Omit<Column, 'name' | 'isNullable'>;
}

/**
 * Column types and value codecs by type name. The first match applies. `timestamp` is the catalog's name for
 * `rowversion`.
 */
const TYPE_MAPPINGS: readonly [RegExp, ColumnType, ValueCodec][] = [
  [/^bit$/, 'bool', 'bool'],
  [/^bigint$/, 'long', 'number'],
  [/^(?:tiny|small)?int$/, 'int', 'number'],
  [/^(?:decimal|numeric|(?:small)?money)\b/, 'decimal', 'number'],
  [/^real$/, 'float', 'float'],
  [/^float$/, 'double', 'double'],
  [/^datetimeoffset\b/, 'DateTime', 'instant'],
  [/^(?:small)?datetime/, 'DateTime', 'datetime'],
  [/^date$/, 'Date', 'date'],
  [/^time\b/, 'Time', 'time'],
  [/^uniqueidentifier$/, 'Guid', 'guid'],
  [/^json$/, 'Json', 'json'],
  [/^(?:(?:var)?binary|image|timestamp|geography|geometry|hierarchyid)\b/, 'Binary', 'binary'],
];
const MONEY_PRECISIONS: Record<string, string> = { money: '(19,4)', smallmoney: '(10,4)' };

/**
 * SQL for the declared type of `item`, a row of `sys.columns` or `sys.parameters`. An alias type resolves to its base
 * type.
 */
export const NATIVE_TYPE_SQL = `(
  SELECT base.name + CASE
    WHEN base.name IN ('decimal', 'numeric') THEN CONCAT('(', item.precision, ',', item.scale, ')')
    WHEN base.name IN ('time', 'datetime2', 'datetimeoffset') THEN CONCAT('(', item.scale, ')')
    WHEN base.name NOT IN ('char', 'varchar', 'nchar', 'nvarchar', 'binary', 'varbinary') THEN ''
    WHEN item.max_length = -1 THEN '(max)'
    ELSE CONCAT('(', item.max_length / IIF(base.name LIKE 'n%', 2, 1), ')') END
  FROM sys.types base WHERE base.user_type_id = IIF(item.user_type_id > 255, item.system_type_id, item.user_type_id))`;

export function parseNativeType(nativeType: string): ParsedType {
  const [, type = 'string', codec = 'text'] = TYPE_MAPPINGS.find(([pattern]) => pattern.test(nativeType)) ?? [];
  const [, precision, scale] = /\((\d+),(\d+)\)/.exec(MONEY_PRECISIONS[nativeType] ?? nativeType) ?? [];
  const precisionAndScale = type === 'decimal' && { precision: Number(precision), scale: Number(scale) };
  return { codec, schemaColumn: { type, nativeType, ...precisionAndScale } };
}
