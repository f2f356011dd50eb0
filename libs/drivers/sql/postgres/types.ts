import type { Column, ColumnType } from '#connector';
import type { StoredColumn } from '../stored-column.ts';
import type { ValueCodec } from '../receipt-content.ts';

/** A type, with domains resolved to their base type. The property names are the JSON keys in `buildTypeSql`. */
export interface PostgresType {
  /** The SQL name without a type modifier, so that a cast to it does not truncate. */
  readonly sql: string;
  /** The catalog name, if the type is built in. */
  readonly builtIn: string | null;
  /** The catalog name of an array's element type, if that type is built in. */
  readonly element: string | null;
  /** `pg_type.typcategory` */
  readonly category: string;
}

export interface TableColumn extends StoredColumn {
  /** The quoted name. */
  readonly sql: string;
  readonly type: PostgresType;
  /** The SQL name of the column's own type, with its modifier. */
  readonly declaredType: string;
  readonly isNullable: boolean;
  readonly isAlwaysIdentity: boolean;
  readonly hasDefault: boolean;
  /** Whether the source's user has SELECT on the column. */
  readonly isReadable: boolean;
  /** The type's OID, and the type modifier or -1. */
  readonly typeVersion: readonly [number, number];
}

const BUILT_IN_TYPES = new Map<string | null, [ColumnType, ValueCodec]>([
  ['int2', ['int', 'number']],
  ['int4', ['int', 'number']],
  ['int8', ['long', 'number']],
  ['oid', ['long', 'number']],
  ['float4', ['float', 'number']],
  ['float8', ['double', 'number']],
  ['numeric', ['decimal', 'number']],
  ['bool', ['bool', 'bool']],
  ['timestamp', ['DateTime', 'timestamp']],
  ['timestamptz', ['DateTime', 'timestamp']],
  ['date', ['Date', 'text']],
  ['time', ['Time', 'text']],
  ['uuid', ['Guid', 'text']],
  ['json', ['Json', 'json']],
  ['jsonb', ['Json', 'json']],
  ['bytea', ['Binary', 'binary']],
]);

/**
 * The `nativeType` of a column that does not exist in the table and is read as NULL. The value is stored in table
 * schemas.
 */
export const VIRTUAL_COLUMN_TYPE = 'no value';

/** Whether `typeName` is one of pgvector's dense types, whose text is a JSON array. */
export function isVector(typeName = ''): boolean {
  return /(?:^|\.)(?:vector|halfvec)$/.test(typeName);
}

function isSupportedArray({ category, element }: PostgresType): boolean {
  // `box` is the only type whose array elements are not separated by commas.
  return category === 'A' && element !== 'box';
}

export function toColumnType(type: PostgresType): ColumnType {
  return isSupportedArray(type) || isVector(type.sql) ? 'Json' : (BUILT_IN_TYPES.get(type.builtIn)?.[0] ?? 'string');
}

/**
 * Decodes the modifier of a `numeric`. After subtracting 4, the upper 16 bits are the precision and the lower 11 bits
 * the signed scale.
 */
export function getPrecisionAndScale({
  type,
  typeVersion,
}: Pick<TableColumn, 'type'> & Partial<TableColumn>): Pick<Column, 'precision' | 'scale'> {
  const modifier = typeVersion?.[1] ?? -1;
  if (type.builtIn !== 'numeric' || modifier < 0) return {};
  const packedModifier = modifier - 4;
  return { precision: packedModifier >> 16, scale: ((packedModifier & 0x7ff) ^ 1024) - 1024 };
}

export function getValueCodec(type: PostgresType): ValueCodec {
  if (isVector(type.sql)) return 'vector';
  return isSupportedArray(type)
    ? `${BUILT_IN_TYPES.get(type.element)?.[1] ?? 'text'}[]`
    : (BUILT_IN_TYPES.get(type.builtIn)?.[1] ?? 'text');
}

/**
 * Returns the cast needed to compare values of a type that has no equality operator, or whose operator compares only
 * areas. Returns an empty string for other types.
 */
export function getComparisonCast({ builtIn, element }: PostgresType): string {
  if (builtIn === 'json') return '::jsonb';
  if (element === 'json') return '::jsonb[]';
  return /^(?:xml|jsonpath|point|line|lseg|box|path|polygon|circle)$/.test(element ?? builtIn ?? '') ? '::text' : '';
}

/** Returns SQL for the `PostgresType`, as JSON, of the type whose OID is the expression `oid`. */
export function buildTypeSql(oid: string): string {
  const buildBaseTypeSql = (typeOid: string): string => `(
    WITH RECURSIVE chain AS (
      SELECT oid, typname, typnamespace, typbasetype, typelem, typcategory FROM pg_type WHERE oid = ${typeOid}
      UNION ALL
      SELECT next.* FROM chain, LATERAL (
        SELECT oid, typname, typnamespace, typbasetype, typelem, typcategory FROM pg_type
        WHERE oid = chain.typbasetype LIMIT 1) next)
    SELECT *, CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname END AS built_in
    FROM chain WHERE typbasetype = 0 LIMIT 1)`;
  return `(SELECT json_build_object('sql', format_type(base.oid, -1), 'builtIn', base.built_in,
    'category', base.typcategory,
    'element', CASE WHEN base.typcategory = 'A' THEN (SELECT built_in FROM ${buildBaseTypeSql('base.typelem')} element) END)
    FROM ${buildBaseTypeSql(oid)} base)`;
}
