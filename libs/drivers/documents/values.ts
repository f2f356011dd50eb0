import { Decimal } from 'decimal.js';
import type { Column, ColumnType } from '#connector';
import { isJsonNumber, isJsonObject, type Json, parseJsonNumber, stringifyJson } from '#json';
import { createStepFailure } from '../base/errors.ts';
import { convertBase64ToHex, toText } from '../base/values.ts';

/**
 * A value normalized for comparison under its column's type. A `Decimal` is a number that a double cannot represent.
 */
export type Comparable = string | number | Decimal;

const PreciseDecimal = Decimal.clone({ precision: 1000, toExpNeg: -40, toExpPos: 40 });
const NUMBER_PATTERN = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,4})?$/i;
const INSTANT_PATTERN =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d+))?)?(?:Z|([+-])(\d\d)(?::?(\d\d))?(?::?(\d\d))?)?)?$/;
const TIME_PATTERN = /^((?:[01]\d|2[0-3]):[0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?$/;
const MAGNITUDE_BITS: Partial<Record<ColumnType, number>> = { int: 31, long: 63 };

export function isNumeric({ type }: Column): boolean {
  return ['int', 'long', 'decimal', 'float', 'double'].includes(type);
}

/** Normalizes a non-null `value` as the query engine does. Returns undefined if it does not fit the column's type. */
export function toComparable(value: Json, { type }: Column): Comparable | undefined {
  if (type === 'Json') return stringifyJson(value);
  const text = typeof value === 'string' ? value : stringifyJson(value);
  switch (type) {
    case 'int':
    case 'long':
    case 'decimal':
      return typeof value === 'number'
        ? value
        : NUMBER_PATTERN.test(text)
          ? narrowToNumber(new PreciseDecimal(text))
          : undefined;
    case 'float':
    case 'double':
      return NUMBER_PATTERN.test(text.trim()) && Number.isFinite(Number(text)) ? Number(text) : undefined;
    case 'bool':
      return /^(?:1|t|true|y|yes)$/i.test(text) ? 1 : /^(?:0|f|false|n|no)$/i.test(text) ? 0 : undefined;
    case 'DateTime':
    case 'Date':
      return normalizeInstant(text);
    case 'Guid':
      return /^[\da-f]{32}$/.exec(text.toLowerCase().replaceAll(/^\{|-|\}$/g, ''))?.[0];
    case 'Time':
      return normalizeTime(text);
    case 'string':
    case 'Binary':
      return text;
  }
}

function narrowToNumber(number: Decimal): number | Decimal {
  const nearestDouble = number.toNumber();
  return number.eq(nearestDouble) ? nearestDouble : number;
}

/** Formats a time with microsecond precision, so that equal times have equal text. */
function normalizeTime(text: string): string | undefined {
  const [, hoursAndMinutes, seconds = '00', fraction = ''] = TIME_PATTERN.exec(text) ?? [];
  return hoursAndMinutes && `${hoursAndMinutes}:${seconds}.${fraction.padEnd(6, '0').slice(0, 6)}`;
}

/** Formats an instant in UTC with microsecond precision, so that instants sort as text. */
function normalizeInstant(text: string): string | undefined {
  const [, day, hoursAndMinutes = '00:00', seconds = '00', fraction = '', sign, ...offset] =
    INSTANT_PATTERN.exec(text) ?? [];
  const localDate = new Date(`${day}T${hoursAndMinutes}:${seconds}Z`);
  // A day past the end of its month would roll over.
  if (Number.isNaN(localDate.getTime()) || !localDate.toISOString().startsWith(day!)) return undefined;
  const offsetMs = offset.reduce((sum, part) => sum * 60 + Number(part ?? 0), 0) * (sign === '-' ? -1000 : 1000);
  return `${new Date(localDate.getTime() - offsetMs).toISOString().slice(0, -4)}${fraction.padEnd(6, '0').slice(0, 6)}Z`;
}

/** Compares two values of the same column. Text is compared by code point. */
export function compareValues(left: Comparable, right: Comparable): number {
  if (typeof left === 'number' && typeof right === 'number') return Math.sign(left - right);
  if (typeof left !== 'string' || typeof right !== 'string') return new PreciseDecimal(left).cmp(right);
  let index = 0;
  while (index < left.length && left[index] === right[index]) index++;
  return Math.sign((left.codePointAt(index) ?? -1) - (right.codePointAt(index) ?? -1));
}

/**
 * Validates `value` against `column` and rounds it to the scale. A schemaless store would accept a value that no query
 * could read.
 */
export function fitValueToColumn(value: Json, column: Column): Json {
  const { name, type, scale } = column;
  if (value === null || type === 'Json') return value;
  if (type === 'Binary') convertBase64ToHex(value, name);
  const isScalar = !isJsonObject(value) && !Array.isArray(value);
  const comparableValue = isScalar ? toComparable(toText(value, name), column) : undefined;
  if (comparableValue === undefined || !isInTypeRange(comparableValue, column)) {
    throw createStepFailure(`The value of "${name}" does not fit its type, ${type}.`);
  }
  if (type !== 'decimal' || scale === undefined || new PreciseDecimal(comparableValue).decimalPlaces() <= scale)
    return value;
  return formatNumberLike(new PreciseDecimal(comparableValue).toDecimalPlaces(Math.max(scale, 0)), value);
}

function isInTypeRange(value: Comparable, { type, precision, scale = 0 }: Column): boolean {
  if (type === 'Date') return String(value).endsWith('T00:00:00.000000Z');
  if (type === 'decimal')
    return precision === undefined || new PreciseDecimal(value).abs().lt(`1e${precision - scale}`);
  const bits = MAGNITUDE_BITS[type];
  if (bits === undefined) return true;
  const [number, limit] = [new PreciseDecimal(value), PreciseDecimal.pow(2, bits)];
  return number.isInteger() && number.lt(limit) && number.gte(limit.neg());
}

/** Returns `value + plus - minus` without rounding. NULL counts as 0, as in the stores' native increments. */
export function addExactly(column: Column, value: Json, plus: Json, minus: Json = null): Json | undefined {
  const terms = [value, plus, minus].map((term) => (term === null ? 0 : toComparable(term, column)));
  if (!isNumeric(column) || terms.includes(undefined)) return undefined;
  const sum = new PreciseDecimal(terms[0]!).plus(terms[1]!).minus(terms[2]!);
  return formatNumberLike(
    column.type === 'double' || column.type === 'float' ? new PreciseDecimal(sum.toNumber()) : sum,
    value,
  );
}

/** Returns `number` as a string if `template` is a string, so that a stored value keeps its JSON type. */
function formatNumberLike(number: Decimal, template: Json): Json {
  return template === null || isJsonNumber(template) ? parseJsonNumber(number.toString()) : number.toFixed();
}

/** Returns the member `name` of `row`, or else the value at the path `name`, such as `address.city`. */
export function getMember(row: Json | undefined, name: string): Json {
  if (!isJsonObject(row)) return null;
  if (Object.hasOwn(row, name)) return row[name]!;
  const [first, ...rest] = name.split('.');
  return rest.length > 0 && Object.hasOwn(row, first!) ? getMember(row[first!], rest.join('.')) : null;
}

export function assertNotPathColumn({ name }: Column): void {
  if (name.includes('.'))
    throw createStepFailure(`Column "${name}" is a path, which is read-only. Write its parent as a Json column.`);
}
