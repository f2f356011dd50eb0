import { ExactNumber, type Json } from '#json';
import { throwFailure, throwLimitExceeded } from './errors.ts';
import { MAX_RESULT_DEPTH, MAX_RESULT_LENGTH, type WorkBudget } from './limits.ts';
import { isNumeric, type Numeric, toJsonNumber } from './numbers.ts';
import { Duration, formatDuration, formatTimestamp, Timestamp } from './time.ts';

/** A superset of `Json`, so that inputs need no conversion. */
export type Value = null | boolean | string | Numeric | Timestamp | Duration | Optional | Value[] | ValueMap;
export type ValueMap = { [key: string]: Value };

export interface ValueByType {
  null: null;
  bool: boolean;
  string: string;
  number: Numeric;
  timestamp: Timestamp;
  duration: Duration;
  optional: Optional;
  list: Value[];
  map: ValueMap;
}

/** The result of `a.?b` or `a[?b]`. */
export class Optional {
  constructor(readonly value: Value | undefined) {}
}

const UNITS_PER_KEY = 8;

export function getTypeName(value: Value): keyof ValueByType {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'bool';
  if (value === null) return 'null';
  if (isNumeric(value)) return 'number';
  if (Array.isArray(value)) return 'list';
  if (value instanceof Timestamp) return 'timestamp';
  if (value instanceof Duration) return 'duration';
  return value instanceof Optional ? 'optional' : 'map';
}

export function isMap(value: Value): value is ValueMap {
  return getTypeName(value) === 'map';
}

export function listKeys(map: ValueMap, budget: WorkBudget): string[] {
  const keys = Object.keys(map);
  budget.charge(UNITS_PER_KEY * keys.length);
  return keys;
}

/** Converts the result of an expression. A timestamp or a duration becomes a string. */
export function convertToJson(result: Value, budget: WorkBudget): Json {
  let length = 0;
  const countLength = (addedLength: number): void => {
    length += addedLength;
    if (length > MAX_RESULT_LENGTH) throwLimitExceeded(`The result exceeds ${MAX_RESULT_LENGTH} characters.`);
  };
  const convertValue = (value: Value, depth: number): Json => {
    budget.charge(4);
    countLength(typeof value === 'string' ? value.length + 2 : value instanceof ExactNumber ? value.text.length : 1);
    if (typeof value !== 'object' || value === null) return value;
    if (isNumeric(value)) return toJsonNumber(value, budget);
    if (value instanceof Timestamp) return formatTimestamp(value, budget);
    if (value instanceof Duration) return formatDuration(value, budget);
    if (value instanceof Optional) {
      if (value.value !== undefined) return convertValue(value.value, depth);
      throwFailure('The result contains an optional without a value.', undefined, 'Add .orValue(DEFAULT).');
    }
    if (depth === MAX_RESULT_DEPTH) throwLimitExceeded(`The result is nested more than ${depth} levels deep.`);
    if (Array.isArray(value)) return value.map((item) => convertValue(item, depth + 1));
    return Object.fromEntries(
      listKeys(value, budget).map((key) => {
        countLength(key.length + 3);
        return [key, convertValue(value[key]!, depth + 1)];
      }),
    );
  };
  return convertValue(result, 0);
}
