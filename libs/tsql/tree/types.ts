import type { Collation, Column, ColumnType } from '#connector';

/**
 * The type kinds, from lowest to highest precedence: an operation on two types converts to the later one. `null` is the
 * type of a bare NULL, `predicate` of a condition, and `internal` of a list or struct that no statement can name.
 */
export const TYPE_KINDS = [
  'null',
  'binary',
  'string',
  'guid',
  'bit',
  'tinyint',
  'smallint',
  'int',
  'bigint',
  'money',
  'decimal',
  'real',
  'float',
  'time',
  'date',
  'smalldatetime',
  'datetime',
  'datetime2',
  'datetimeoffset',
  'predicate',
  'internal',
] as const;
type Kind = (typeof TYPE_KINDS)[number];

export interface SqlType {
  readonly kind: Kind;
  /** The total number of digits of an exact number. */
  readonly precision?: number;
  /** The number of fractional digits of an exact number, or of seconds. */
  readonly scale?: number;
  /** The maximum number of characters or bytes. Absent when there is no limit. */
  readonly length?: number;
  /** A decimal that comes from a column with no declared precision. Operations keep its scale and may overflow. */
  readonly isUnsized?: boolean;
  readonly isFixed?: boolean;
  readonly isUnicode?: boolean;
  /** Text that the catalog declares, or a JSON function returns, as JSON. */
  readonly isJson?: boolean;
  /** Absent for text that compares exactly. */
  readonly collation?: Collation;
  /**
   * The origin of `collation`: a catalog column or a `COLLATE` clause. Absent for text that takes the other operand's
   * collation.
   */
  readonly collationOrigin?: 'column' | 'clause';
}

export const MAX_PRECISION = 38;

export const NULL: SqlType = { kind: 'null' };
export const PREDICATE: SqlType = { kind: 'predicate' };
export const INTERNAL: SqlType = { kind: 'internal' };
export const BIT: SqlType = { kind: 'bit', precision: 1 };
export const TINYINT: SqlType = { kind: 'tinyint', precision: 3 };
export const SMALLINT: SqlType = { kind: 'smallint', precision: 5 };
export const INT: SqlType = { kind: 'int', precision: 10 };
export const BIGINT: SqlType = { kind: 'bigint', precision: 19 };
export const MONEY: SqlType = { kind: 'money', precision: 19, scale: 4 };
export const REAL: SqlType = { kind: 'real' };
export const FLOAT: SqlType = { kind: 'float' };
export const TEXT: SqlType = { kind: 'string' };
export const NTEXT: SqlType = { kind: 'string', isUnicode: true };
export const JSON_TEXT: SqlType = { ...NTEXT, isJson: true };
export const BINARY: SqlType = { kind: 'binary' };
export const GUID: SqlType = { kind: 'guid' };
export const DATE: SqlType = { kind: 'date' };
export const TIME: SqlType = { kind: 'time', scale: 7 };
export const SMALLDATETIME: SqlType = { kind: 'smalldatetime' };
export const DATETIME: SqlType = { kind: 'datetime' };
export const DATETIME2: SqlType = { kind: 'datetime2', scale: 7 };
export const DATETIMEOFFSET: SqlType = { kind: 'datetimeoffset', scale: 7 };

export function createDecimalType(precision: number, scale: number): SqlType {
  return { kind: 'decimal', precision, scale };
}

export function createUnsizedDecimalType(scale: number): SqlType {
  return { ...createDecimalType(MAX_PRECISION, scale), isUnsized: true };
}

function createKindRangeCheck(first: Kind, last: Kind): (type: SqlType) => boolean {
  const kinds = new Set(TYPE_KINDS.slice(TYPE_KINDS.indexOf(first), TYPE_KINDS.indexOf(last) + 1));
  return (type) => kinds.has(type.kind);
}

export const isInteger = createKindRangeCheck('tinyint', 'bigint');
export const isExact = createKindRangeCheck('tinyint', 'decimal');
export const isApproximate = createKindRangeCheck('real', 'float');
export const isNumeric = createKindRangeCheck('bit', 'float');
export const isTemporal = createKindRangeCheck('time', 'datetimeoffset');
/** Whether the type is `smalldatetime` or `datetime`, which convert to and from a number of days. */
export const isDayCount = createKindRangeCheck('smalldatetime', 'datetime');

export function getDigitCounts({ precision = 0, scale = 0 }: SqlType): {
  precision: number;
  scale: number;
  integerDigits: number;
} {
  return { precision, scale, integerDigits: precision - scale };
}

const STORAGE_TYPES: Record<Kind, readonly [duckDb: string, catalog: ColumnType]> = {
  null: ['INTEGER', 'int'],
  binary: ['BLOB', 'Binary'],
  string: ['VARCHAR', 'string'],
  guid: ['UUID', 'Guid'],
  bit: ['BOOLEAN', 'bool'],
  tinyint: ['UTINYINT', 'int'],
  smallint: ['SMALLINT', 'int'],
  int: ['INTEGER', 'int'],
  bigint: ['BIGINT', 'long'],
  money: ['DECIMAL(19,4)', 'decimal'],
  decimal: ['DECIMAL', 'decimal'],
  real: ['FLOAT', 'float'],
  float: ['DOUBLE', 'double'],
  time: ['TIME', 'Time'],
  date: ['DATE', 'Date'],
  smalldatetime: ['TIMESTAMP', 'DateTime'],
  datetime: ['TIMESTAMP', 'DateTime'],
  datetime2: ['TIMESTAMP', 'DateTime'],
  datetimeoffset: ['STRUCT(utc TIMESTAMP, minutes INTEGER)', 'DateTime'],
  predicate: ['BOOLEAN', 'bool'],
  internal: ['JSON', 'Json'],
};

const CATALOG_TYPES: Record<ColumnType, SqlType> = {
  string: TEXT,
  int: INT,
  long: BIGINT,
  float: REAL,
  double: FLOAT,
  // A scale of 10 leaves 18 integer digits for the product of two such values. A larger scale would overflow too
  // easily.
  decimal: createUnsizedDecimalType(10),
  bool: BIT,
  DateTime: DATETIME,
  Guid: GUID,
  Date: DATE,
  Time: TIME,
  Json: JSON_TEXT,
  Binary: BINARY,
};

export function toDuckDbType(type: SqlType): string {
  return type.kind === 'decimal' ? `DECIMAL(${type.precision},${type.scale})` : STORAGE_TYPES[type.kind][0];
}

/**
 * Returns the T-SQL type of a catalog column. A scanned relation must supply the column as
 * `toDuckDbType(toSqlType(column))`.
 */
export function toSqlType(column: Pick<Column, 'type' | 'precision' | 'scale'>): SqlType {
  const { type, precision, scale = 0 } = column;
  if (type !== 'decimal' || precision === undefined) return CATALOG_TYPES[type];
  if ('isUnsized' in column) return createUnsizedDecimalType(scale);
  // PostgreSQL allows a scale that is negative, or larger than the precision.
  const fraction = Math.min(Math.max(scale, 0), MAX_PRECISION);
  return createDecimalType(Math.min(Math.max(precision - scale, 0) + fraction, MAX_PRECISION), fraction);
}

export function toCatalogType(type: SqlType): Pick<Column, 'type' | 'precision' | 'scale'> {
  const name = type.isJson ? 'Json' : STORAGE_TYPES[type.kind][1];
  return name === 'decimal' ? { type: name, precision: type.precision, scale: type.scale } : { type: name };
}

/** Returns the T-SQL name of `type`, for error messages. */
export function getTypeName(type: SqlType): string {
  if (type.kind === 'decimal') return toDuckDbType(type).toLowerCase();
  return (
    ({ string: 'varchar', binary: 'varbinary', guid: 'uniqueidentifier' } as Partial<Record<Kind, string>>)[
      type.kind
    ] ?? type.kind
  );
}
