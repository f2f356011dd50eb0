import { isDate } from 'node:util/types';
import { Binary, BSON, Decimal128, Double, Int32, Long, ObjectId, UUID } from 'mongodb';
import type { Column, ColumnType } from '#connector';
import { ExactNumber, isJsonObject, type Json, parseJsonNumber, stringifyJson } from '#json';
import { type Comparable, getMember, isNumeric, toComparable } from '../values.ts';

export const DESERIALIZE_OPTIONS = { useBigInt64: true, bsonRegExp: true };
export const OBJECT_ID = /^[\da-f]{24}$/;
/** The default BSON type of each numeric column type. */
const NUMBER_TYPES: Partial<Record<ColumnType, string>> = {
  int: 'int',
  long: 'long',
  float: 'double',
  double: 'double',
};

/** Returns a column's value in a document. `getField` returns a field as parsed with `DESERIALIZE_OPTIONS`. */
export function getColumnValue(getField: (field: string) => unknown, { name, type }: Column): Json {
  const value = getField(name);
  if (value === undefined && name.includes('.')) {
    const root = name.split('.')[0]!;
    return getMember({ [root]: toJson(getField(root)) }, name);
  }
  if (type === 'Binary' && value instanceof Binary) return toBase64(value);
  // The shortest decimal text of a large double is a different integer from the one that the server compares.
  return toJson(
    type === 'long' && Number.isInteger(value) && !Number.isSafeInteger(value) ? BigInt(value as number) : value,
  );
}

export function toJson(value: unknown): Json {
  if (value === undefined || value === null) return null;
  if (typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
  if (typeof value === 'bigint') return parseJsonNumber(String(value));
  if (value instanceof Decimal128)
    return /\d/.test(value.toString()) ? parseJsonNumber(value.toString()) : value.toString();
  if (value instanceof ObjectId) return value.toHexString();
  if (value instanceof Binary) return value instanceof UUID ? value.toHexString() : toBase64(value);
  if (Array.isArray(value)) return value.map(toJson);
  if (isDate(value)) return value.toJSON() ?? String(value);
  if (value instanceof BSON.BSONValue) return BSON.EJSON.serialize(value) as Json;
  return Object.fromEntries(Object.entries(value as object).map(([name, member]) => [name, toJson(member)]));
}

function toBase64(value: Binary): string {
  return value.toString('base64');
}

/** Converts `value`, which must fit `column`, to BSON. Uses `preferredType` if that type holds the value exactly. */
export function toBson(value: Json, column: Column, preferredType: string | undefined): unknown {
  const { type } = column;
  if (value === null || type === 'Json') return toNestedBson(value);
  const text = typeof value === 'string' ? value : stringifyJson(value);
  if (preferredType === 'objectId' && OBJECT_ID.test(text)) return new ObjectId(text);
  if (preferredType === 'string') return text;
  const comparableValue = toComparable(value, column)!;
  if (isNumeric(column))
    return (
      toBsonNumber(preferredType, comparableValue) ??
      toBsonNumber(NUMBER_TYPES[type], comparableValue) ??
      toDecimal128(comparableValue)
    );
  if (type === 'bool') return comparableValue === 1;
  if (type === 'DateTime' || type === 'Date') return new Date(comparableValue as string);
  if (type === 'Guid') return new UUID(comparableValue as string);
  return type === 'Binary' ? Binary.createFromBase64(text) : text;
}

function toBsonNumber(type: string | undefined, number: Comparable): unknown {
  const text = String(number);
  if (type === 'decimal') return toDecimal128(number);
  if (type === 'double') return typeof number === 'number' ? new Double(number) : undefined;
  if (!/^-?\d+$/.test(text)) return undefined;
  const integer = BigInt(text);
  if (type === 'int' && BigInt.asIntN(32, integer) === integer) return new Int32(Number(text));
  return type === 'long' && BigInt.asIntN(64, integer) === integer ? Long.fromBigInt(integer) : undefined;
}

/** Throws if `number` has more than 34 significant digits. */
export function toDecimal128(number: Comparable): Decimal128 {
  return Decimal128.fromString(String(number));
}

/** Converts objects to `Map`s, in which the MongoDB driver treats no member name, such as `_bsontype`, specially. */
function toNestedBson(value: Json): unknown {
  if (value instanceof ExactNumber) return toBsonNumber('long', value.text) ?? toDecimal128(value.text);
  if (Array.isArray(value)) return value.map(toNestedBson);
  return isJsonObject(value)
    ? new Map(Object.entries(value).map(([name, member]) => [name, toNestedBson(member)]))
    : value;
}
