import { throwFailure } from '../errors.ts';
import type { WorkBudget } from '../limits.ts';
import { NANOSECONDS_BY_UNIT, parseDuration, parseTimestamp, Timestamp, toZonedTime } from '../time.ts';
import { getTypeName, type Value } from '../values.ts';
import { defineOverload, type FunctionTable, type Overload, requireInteger } from './overload.ts';

export const TIME_FUNCTIONS: FunctionTable = {
  timestamp: [
    defineOverload(
      ['number'],
      (budget, seconds) => new Timestamp(BigInt(requireInteger(seconds, 'seconds', budget)) * NANOSECONDS_BY_UNIT.s),
    ),
    defineOverload(['any'], toTimestamp),
  ],
  duration: [
    defineOverload(['string'], (budget, text) => parseDuration(text, budget)),
    defineOverload(['duration'], (_, duration) => duration),
  ],
  date: [defineOverload(['any'], formatDate), defineOverload(['any', 'string'], formatDate)],
  daysBetween: [defineOverload(['any', 'any'], countDays), defineOverload(['any', 'any', 'string'], countDays)],
  getFullYear: defineTimestampField((time) => time.year),
  getMonth: defineTimestampField((time) => time.month - 1),
  getDate: defineTimestampField((time) => time.day),
  getDayOfMonth: defineTimestampField((time) => time.day - 1),
  getDayOfWeek: defineTimestampField((time) => time.dayOfWeek % 7),
  getDayOfYear: defineTimestampField((time) => time.dayOfYear - 1),
  getHours: [...defineTimestampField((time) => time.hour), defineDurationTotal('h')],
  getMinutes: [...defineTimestampField((time) => time.minute), defineDurationTotal('m')],
  getSeconds: [...defineTimestampField((time) => time.second), defineDurationTotal('s')],
  getMilliseconds: [...defineTimestampField((time) => time.millisecond), defineDurationTotal('ms')],
};

function toTimestamp(budget: WorkBudget, value: Value): Timestamp {
  if (typeof value === 'string') return parseTimestamp(value, budget);
  if (value instanceof Timestamp) return value;
  return throwFailure(`Expected a timestamp or a string, not ${getTypeName(value)}.`);
}

function toDate(budget: WorkBudget, value: Value, timeZone: string): Temporal.PlainDate {
  // A date without a time is the same date in every time zone.
  const isDate = typeof value === 'string' && value.length === 'YYYY-MM-DD'.length;
  return toZonedTime(toTimestamp(budget, value), isDate ? 'UTC' : timeZone, budget).toPlainDate();
}

function formatDate(budget: WorkBudget, value: Value, timeZone = 'UTC'): string {
  return toDate(budget, value, timeZone).toString();
}

function countDays(budget: WorkBudget, start: Value, end: Value, timeZone = 'UTC'): number {
  return toDate(budget, start, timeZone).until(toDate(budget, end, timeZone)).days;
}

function defineTimestampField(getField: (time: Temporal.ZonedDateTime) => number): Overload[] {
  const readField = (budget: WorkBudget, timestamp: Timestamp, timeZone = 'UTC'): number =>
    getField(toZonedTime(timestamp, timeZone, budget));
  return [defineOverload(['timestamp'], readField), defineOverload(['timestamp', 'string'], readField)];
}

/** Returns the number of whole units in a duration. */
function defineDurationTotal(unit: keyof typeof NANOSECONDS_BY_UNIT): Overload {
  return defineOverload(['duration'], (_, { nanoseconds }) => Number(nanoseconds / NANOSECONDS_BY_UNIT[unit]));
}
