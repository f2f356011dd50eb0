// Comparisons of decoded values, which do not depend on how a column's current type prints them.
import { Decimal } from 'decimal.js';
import { compareNumbers, isJsonNumber, type Json, stringifyJson } from '#json';

/** A precision that is sufficient for the sum of the widest decimals of any supported database. */
const ExactDecimal = Decimal.clone({ precision: 1000 });
/** The share of an increment that floating-point rounding can account for. */
const DOUBLE_TOLERANCE = 1e-9;
const TIMESTAMP_PATTERN = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d|$)/;
/** Covers every time zone, and a date without a time. */
const MAX_CLOCK_OFFSET_MS = 38 * 3_600_000;

export function isSameValue(left: Json = null, right: Json = null): boolean {
  if (isJsonNumber(left) && isJsonNumber(right)) return compareNumbers(left, right) === 0;
  return stringifyJson(left) === stringifyJson(right);
}

/** Whether `final - current` cancels `written - original`. False unless all are numbers. */
export function isReversedIncrement(
  originalValue: Json = null,
  writtenValue: Json = null,
  currentValue: Json = null,
  finalValue: Json = null,
  tolerance = DOUBLE_TOLERANCE,
): boolean {
  const values = [originalValue, writtenValue, currentValue, finalValue];
  if (!values.every(isJsonNumber)) return false;
  const [start, afterWrite, beforeUndo, end] = values.map((value) => new ExactDecimal(value.toString()));
  const increment = afterWrite!.minus(start!);
  const remainder = end!.minus(beforeUndo!).plus(increment).abs();
  const hasFractions = [start!, afterWrite!, beforeUndo!, end!].some((value) => !value.isInteger());
  return remainder.lte(hasFractions ? increment.abs().times(tolerance) : 0);
}

/** Whether `value` is about the current time, as a timestamp or in seconds or milliseconds since the epoch. */
export function isCurrentTime(value: Json = null): boolean {
  const isNear = (timeMs: number): boolean => Math.abs(timeMs - Date.now()) < MAX_CLOCK_OFFSET_MS;
  if (typeof value === 'number') return isNear(value) || isNear(value * 1000);
  return typeof value === 'string' && TIMESTAMP_PATTERN.test(value) && isNear(Date.parse(value));
}
