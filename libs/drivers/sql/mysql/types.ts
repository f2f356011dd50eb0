import mysql, { type FieldPacket } from 'mysql2';
import type { Column, ColumnType } from '#connector';
import type { ValueCodec } from '../receipt-content.ts';

/** The value codec and the schema properties that follow from a native type. */
export interface ParsedType {
  readonly codec: ValueCodec;
  readonly schemaColumn: Omit<Column, 'name' | 'isNullable'>;
}

const BINARY_CHARSET = 63;

/** Column types and value codecs by a prefix of the catalog's type name. The first match applies. */
const TYPE_MAPPINGS: readonly [RegExp, ColumnType, ValueCodec][] = [
  [/^(?:tinyint|bit)\(1\)/, 'bool', 'bool'],
  [/^(?:bigint.*unsigned|bit\(64\)|decimal)/, 'decimal', 'number'],
  [/^(?:bigint|int.*unsigned|bit)/, 'long', 'number'],
  [/^(?:(?:tiny|small|medium)?int|year)/, 'int', 'number'],
  [/^float/, 'float', 'float'],
  [/^double/, 'double', 'double'],
  [/^datetime/, 'DateTime', 'datetime'],
  [/^timestamp/, 'DateTime', 'instant'],
  [/^date/, 'Date', 'date'],
  [/^time/, 'Time', 'text'],
  [/^uuid/, 'Guid', 'text'],
  [/^(?:json|longtext json)/, 'Json', 'json'],
  [/^(?:\w*(?:binary|blob|point|linestring|polygon)|geom|vector)/, 'Binary', 'binary'],
];

const CODEC_BY_FIELD_TYPE = new Map<number | undefined, ValueCodec>(
  (
    [
      ['number', ['TINY', 'SHORT', 'INT24', 'LONG', 'LONGLONG', 'YEAR', 'DECIMAL', 'NEWDECIMAL']],
      ['double', ['FLOAT', 'DOUBLE']],
      ['text', ['DATE', 'NEWDATE', 'TIME', 'NULL']],
      ['datetime', ['DATETIME']],
      ['local', ['TIMESTAMP']],
      ['json', ['JSON']],
      ['bits', ['BIT']],
    ] as const
  ).flatMap(([codec, names]) => names.map((name) => [mysql.Types[name], codec] as const)),
);

/**
 * Returns the value codec and column type for `nativeType`: the catalog's type name, followed by the character set for
 * text.
 */
export function parseNativeType(nativeType: string): ParsedType {
  const [, type = 'string', codec = 'text'] = TYPE_MAPPINGS.find(([pattern]) => pattern.test(nativeType)) ?? [];
  const [, precision = 20, scale = 0] = /^decimal\((\d+),(\d+)/.exec(nativeType) ?? [];
  const precisionAndScale = type === 'decimal' && { precision: Number(precision), scale: Number(scale) };
  return { codec, schemaColumn: { type, nativeType, ...precisionAndScale } };
}

/** Returns the value codec of a result column, from the metadata that the server sends. */
export function getFieldCodec({ columnType, columnLength, characterSet, extendedFormat }: FieldPacket): ValueCodec {
  if (extendedFormat === 'json') return 'json';
  if (columnType === mysql.Types.TINY && columnLength === 1) return 'bool';
  return CODEC_BY_FIELD_TYPE.get(columnType) ?? (characterSet === BINARY_CHARSET ? 'binary' : 'text');
}
