import { throwInvalidQuery } from '../errors.ts';
import { createCall, createLiteral } from '../tree/build.ts';
import type { Expression, Literal } from '../tree/nodes.ts';
import {
  createDecimalType,
  getDigitCounts,
  toDuckDbType,
  isApproximate,
  isDayCount,
  isExact,
  isInteger,
  isNumeric,
  isTemporal,
  TYPE_KINDS,
  MAX_PRECISION,
  getTypeName,
  NULL,
  type SqlType,
  createUnsizedDecimalType,
} from '../tree/types.ts';
import { resolveCollation } from './collation.ts';
import { type Conversion, buildConversionSql } from './conversions.ts';
import { parseIsoInstant } from './date-text.ts';
import { fitsInType, getIntegerValue, isNullLiteral } from './literals.ts';

/** Converts `value` to type `to`. By default the conversion is explicit, as in `CAST` and `CONVERT`. */
export function convertValue(
  value: Expression,
  to: SqlType,
  options: Omit<Conversion, 'from' | 'to'> = { isExplicit: true },
): Expression {
  if (value.type.kind === 'null' || isNullLiteral(value)) return createLiteral(null, to);
  const conversion = { ...options, from: value.type, to };
  const constant =
    value.kind === 'literal' && options.style === undefined ? foldConversion(value.value!, conversion) : undefined;
  const type = to.kind === 'string' && value.type.collationOrigin ? { ...to, ...resolveCollation([value]) } : to;
  return constant ?? createCall('CONVERT', type, buildConversionSql(conversion), [value]);
}

/** Applies SQL Server's implicit conversion of `value` to type `to`. */
export function coerceValue(value: Expression, to: SqlType): Expression {
  const from = value.type;
  if (from.kind === to.kind && toDuckDbType(from) === toDuckDbType(to)) return value;
  if (isTemporal(from) && isNumeric(to)) throwTypeClash(from, to);
  if (isTemporal(from) && toDuckDbType(from) === toDuckDbType(to)) return value;
  return convertValue(value, to, {});
}

/** Converts a literal at bind time where that is simple, so that the planner still sees a literal. */
function foldConversion(value: string, { from, to, isExplicit }: Conversion): Literal | undefined {
  const isText = from.kind === 'string';
  if ((isText || isInteger(from) || from.kind === 'bit') && /^-?\d{1,19}$/.test(value)) {
    if (to.kind === 'bit') return createLiteral(BigInt(value) === 0n ? '0' : '1', to);
    if (fitsInType(BigInt(value), to)) return createLiteral(String(BigInt(value)), to);
  }
  if ((isText || isExact(from)) && /^-?\d{1,38}(\.\d+)?$/.test(value)) {
    const [integerDigits = '', fraction = ''] = value.replace(/^-?0*/, '').split('.');
    const capacity = getDigitCounts(to);
    const isLossless =
      to.kind === 'decimal' && integerDigits.length <= capacity.integerDigits && fraction.length <= capacity.scale;
    if (isLossless || isApproximate(to)) return createLiteral(value, to);
  }
  if (isInteger(from) && to.kind === 'string' && !to.isFixed && value.length <= (to.length ?? Infinity))
    return createLiteral(value, to);
  if (isText && to.kind === 'guid' && /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value))
    return createLiteral(value.toLowerCase(), to);
  const instant = isText && isTemporal(to) ? parseIsoInstant(value) : undefined;
  if (!instant) return undefined;
  if (to.kind === 'date') return createLiteral(instant.slice(0, 10), to);
  const mayChange = isExplicit && (instant.includes('.') || to.kind === 'smalldatetime' || instant < '1753');
  return toDuckDbType(to) === 'TIMESTAMP' && !mayChange ? createLiteral(instant, to) : undefined;
}

function throwTypeClash(left: SqlType, right: SqlType): never {
  throwInvalidQuery(
    `The types ${getTypeName(left)} and ${getTypeName(right)} are incompatible.`,
    'Use CAST or CONVERT on one of them.',
  );
}

/**
 * Returns the type of `value` as an operand of decimal arithmetic. The precision of an integer literal is its digit
 * count.
 */
export function getOperandType(value: Expression): SqlType {
  const number = value.type.kind === 'int' && !('hasDeclaredType' in value) ? getIntegerValue(value) : undefined;
  return number === undefined ? value.type : { ...value.type, precision: String(number).replace('-', '').length };
}

export function pickHigherPrecedence(left: SqlType, right: SqlType): SqlType {
  const [lowerPrecedenceType, higherPrecedenceType] =
    TYPE_KINDS.indexOf(left.kind) < TYPE_KINDS.indexOf(right.kind) ? [left, right] : [right, left];
  const isSameFamily =
    lowerPrecedenceType.kind === higherPrecedenceType.kind ||
    [isNumeric, isTemporal].some((family) => family(lowerPrecedenceType) && family(higherPrecedenceType));
  const isConvertible =
    ['null', 'string', 'binary'].includes(lowerPrecedenceType.kind) ||
    (isNumeric(lowerPrecedenceType) && isDayCount(higherPrecedenceType));
  return isSameFamily || isConvertible ? higherPrecedenceType : throwTypeClash(left, right);
}

/** Returns the result type of a `CASE`, a `COALESCE` or a `UNION` column with these `values`. */
export function getCommonType(values: readonly Expression[]): SqlType {
  const types = values.map(getOperandType).filter((type) => type.kind !== 'null');
  const highestPrecedenceType = types.reduce(pickHigherPrecedence, NULL);
  const findMax = (measureType: (type: SqlType) => number): number =>
    types.reduce((max, type) => Math.max(max, measureType(type)), 0);
  if (highestPrecedenceType.kind === 'decimal') {
    if (types.some((type) => type.isUnsized))
      return createUnsizedDecimalType(findMax((type) => getDigitCounts(type).scale));
    const integerDigits = findMax((type) => getDigitCounts(type).integerDigits);
    const scale = Math.min(
      findMax((type) => getDigitCounts(type).scale),
      MAX_PRECISION - integerDigits,
    );
    return createDecimalType(integerDigits + scale, scale);
  }
  if (highestPrecedenceType.kind === 'int') return { ...highestPrecedenceType, precision: 10 };
  if (isTemporal(highestPrecedenceType) && highestPrecedenceType.scale !== undefined)
    return { ...highestPrecedenceType, scale: findMax((type) => type.scale ?? 0) };
  if (highestPrecedenceType.kind !== 'string' && highestPrecedenceType.kind !== 'binary') return highestPrecedenceType;
  const length = findMax((type) => type.length ?? Infinity);
  return {
    ...deriveTextType(values),
    kind: highestPrecedenceType.kind,
    length: length < Infinity ? length : undefined,
    isJson: types.every((type) => type.isJson),
  };
}

/** Returns the type of a string computed from `values`: whether it is Unicode, and its collation. */
export function deriveTextType(values: readonly Expression[]): SqlType {
  return { kind: 'string', isUnicode: values.some((value) => value.type.isUnicode), ...resolveCollation(values) };
}

export function unifyTypes(values: readonly Expression[]): { type: SqlType; values: Expression[] } {
  const type = getCommonType(values);
  return { type, values: values.map((value) => coerceValue(value, type)) };
}
