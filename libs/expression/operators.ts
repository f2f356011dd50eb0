import type { BinaryOperator } from '@marcbachmann/cel-js';
import { throwFailure } from './errors.ts';
import type { WorkBudget } from './limits.ts';
import {
  type ArithmeticOperator,
  calculate,
  compareNumerics,
  formatNumeric,
  isNumeric,
  toSafeInteger,
} from './numbers.ts';
import { Duration, Timestamp } from './time.ts';
import { getTypeName, isMap, listKeys, Optional, type Value } from './values.ts';

type BinaryHandler = (left: Value, right: Value, budget: WorkBudget) => Value;

export const BINARY_OPERATORS: Record<BinaryOperator, BinaryHandler> = {
  '==': isEqual,
  '!=': (left, right, budget) => !isEqual(left, right, budget),
  '<': (left, right, budget) => compareValues('<', left, right, budget) < 0,
  '<=': (left, right, budget) => compareValues('<=', left, right, budget) <= 0,
  '>': (left, right, budget) => compareValues('>', left, right, budget) > 0,
  '>=': (left, right, budget) => compareValues('>=', left, right, budget) >= 0,
  in: isMember,
  '+': (left, right, budget) => applyArithmetic('+', left, right, budget),
  '-': (left, right, budget) => applyArithmetic('-', left, right, budget),
  '*': (left, right, budget) => applyArithmetic('*', left, right, budget),
  '/': (left, right, budget) => applyArithmetic('/', left, right, budget),
  '%': (left, right, budget) => applyArithmetic('%', left, right, budget),
};

function throwOperandTypes(operator: string, ...operands: Value[]): never {
  const typeNames = operands.map(getTypeName);
  const hint = typeNames.includes('string') ? 'Convert an operand with string(), decimal() or timestamp().' : undefined;
  return throwFailure(`"${operator}" does not apply to ${typeNames.join(' and ')}.`, undefined, hint);
}

function applyArithmetic(operator: ArithmeticOperator, left: Value, right: Value, budget: WorkBudget): Value {
  if (isNumeric(left) && isNumeric(right)) return calculate(operator, left, right, budget);
  if (operator === '+' && typeof left === 'string' && typeof right === 'string') {
    budget.chargeCharacters(left.length + right.length);
    return left + right;
  }
  if (operator === '+' && Array.isArray(left) && Array.isArray(right)) {
    budget.charge(left.length + right.length);
    return left.concat(right);
  }
  budget.charge(4);
  return applyTimeArithmetic(operator, left, right, budget) ?? throwOperandTypes(operator, left, right);
}

function applyTimeArithmetic(
  operator: ArithmeticOperator,
  left: Value,
  right: Value,
  budget: WorkBudget,
): Value | undefined {
  if (right instanceof Duration && (operator === '+' || operator === '-')) {
    const offset = operator === '+' ? right.nanoseconds : -right.nanoseconds;
    if (left instanceof Timestamp) return new Timestamp(left.nanoseconds + offset);
    if (left instanceof Duration) return new Duration(left.nanoseconds + offset);
  } else if (right instanceof Timestamp) {
    if (operator === '-' && left instanceof Timestamp) return new Duration(left.nanoseconds - right.nanoseconds);
    if (operator === '+' && left instanceof Duration) return new Timestamp(left.nanoseconds + right.nanoseconds);
  } else if (operator === '*') {
    const [duration, factor] = left instanceof Duration ? [left, right] : [right, left];
    if (!(duration instanceof Duration) || !isNumeric(factor)) return undefined;
    const count = toSafeInteger(factor, budget) ?? throwFailure('A duration can be multiplied only by an integer.');
    return new Duration(duration.nanoseconds * BigInt(count));
  }
  return undefined;
}

export function negateValue(value: Value, budget: WorkBudget): Value {
  if (value instanceof Duration) return new Duration(-value.nanoseconds);
  return isNumeric(value) ? calculate('-', 0, value, budget) : throwOperandTypes('-', value);
}

/** Returns a negative number, zero or a positive number. `operator` is for the error message. */
export function compareValues(operator: string, left: Value, right: Value, budget: WorkBudget): number {
  if (isNumeric(left) && isNumeric(right)) return compareNumerics(left, right, budget);
  if (typeof left === 'string' && typeof right === 'string') {
    budget.chargeCharacters(Math.min(left.length, right.length));
    return left === right ? 0 : left < right ? -1 : 1;
  }
  if (typeof left === 'boolean' && typeof right === 'boolean') return Number(left) - Number(right);
  if (
    (left instanceof Timestamp && right instanceof Timestamp) ||
    (left instanceof Duration && right instanceof Duration)
  )
    return Number(left.nanoseconds - right.nanoseconds);
  return throwOperandTypes(operator, left, right);
}

/** Values of different types are unequal. */
function isEqual(left: Value, right: Value, budget: WorkBudget): boolean {
  budget.charge(3);
  // `a.?b == 1` would otherwise always be false.
  if (left instanceof Optional !== right instanceof Optional)
    throwFailure('An optional cannot be compared with a value.', undefined, 'Add .orValue(DEFAULT).');
  if (left === null || getTypeName(left) !== getTypeName(right)) return left === right;
  if (Array.isArray(left)) {
    const list = right as Value[];
    return left.length === list.length && left.every((item, index) => isEqual(item, list[index]!, budget));
  }
  if (left instanceof Optional) {
    const { value } = right as Optional;
    return left.value === undefined || value === undefined ? left.value === value : isEqual(left.value, value, budget);
  }
  if (!isMap(left) || !isMap(right)) return compareValues('==', left, right, budget) === 0;
  const keys = listKeys(left, budget);
  return (
    keys.length === listKeys(right, budget).length &&
    keys.every((key) => Object.hasOwn(right, key) && isEqual(left[key]!, right[key]!, budget))
  );
}

function isMember(value: Value, container: Value, budget: WorkBudget): boolean {
  if (Array.isArray(container)) return container.some((item) => isEqual(value, item, budget));
  return isMap(container)
    ? Object.hasOwn(container, toMapKey(value, budget))
    : throwOperandTypes('in', value, container);
}

/** Maps are JSON objects, so a number or a bool as a key stands for its text. */
export function toMapKey(key: Value, budget: WorkBudget): string {
  if (isNumeric(key)) return formatNumeric(key, budget);
  if (typeof key === 'boolean') return String(key);
  if (typeof key !== 'string') throwFailure(`A map key must be a string, not ${getTypeName(key)}.`);
  budget.chargeCharacters(key.length);
  return key;
}

/** Returns `container[key]`, or undefined if `container` has no such member. */
export function findMember(container: Value, key: Value, budget: WorkBudget): Value | undefined {
  if (Array.isArray(container)) return isNumeric(key) ? container[toSafeInteger(key, budget) ?? -1] : undefined;
  if (!isMap(container)) return undefined;
  const name = toMapKey(key, budget);
  return Object.hasOwn(container, name) ? container[name] : undefined;
}

export function requireBool(value: Value, offset: number): boolean {
  return typeof value === 'boolean' ? value : throwFailure(`Expected a bool, not ${getTypeName(value)}.`, offset);
}
