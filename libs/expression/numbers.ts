import { Decimal } from 'decimal.js';
import { ExactNumber, parseJsonNumber } from '#json';
import { throwFailure } from './errors.ts';
import { MAX_DIGITS, type WorkBudget } from './limits.ts';

/** The one numeric type. A JSON number stays as it arrived until it is an operand. */
export type Numeric = number | ExactNumber | Decimal;
export type ArithmeticOperator = '+' | '-' | '*' | '/' | '%';

const MIN_QUOTIENT_DIGITS = 34;
const OPERATION_UNITS = 12;
const NUMBER_TEXT = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?(\d+))?$/i;

/** Its precision holds any product of two operands, so it never rounds. */
const ExactDecimal = Decimal.clone({ defaults: true, precision: 4 * MAX_DIGITS + 1 });
/** Its precision is set for each division. */
const Quotient = Decimal.clone({ defaults: true, rounding: Decimal.ROUND_HALF_UP });

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === 'number' || value instanceof ExactDecimal || value instanceof ExactNumber;
}

export function parseDecimal(text: string, budget: WorkBudget): Decimal {
  budget.charge(OPERATION_UNITS + text.length);
  const match = NUMBER_TEXT.exec(text) ?? throwFailure('The string is not a decimal number.');
  // decimal.js would turn an extreme exponent into zero or Infinity.
  if (Number(match[1]) > 1e9) throwOutOfRange();
  return checkRange(new ExactDecimal(text));
}

export function toDecimal(value: Numeric, budget: WorkBudget): Decimal {
  if (value instanceof ExactNumber) return parseDecimal(value.text, budget);
  budget.charge(typeof value === 'number' ? OPERATION_UNITS : value.d.length);
  return typeof value === 'number' ? new ExactDecimal(value) : value;
}

function checkRange(value: Decimal): Decimal {
  return value.e >= MAX_DIGITS || value.decimalPlaces() > MAX_DIGITS ? throwOutOfRange() : value;
}

function throwOutOfRange(): never {
  return throwFailure(`A number has more than ${MAX_DIGITS} digits before or after the decimal point.`);
}

export function calculate(operator: ArithmeticOperator, left: Numeric, right: Numeric, budget: WorkBudget): Numeric {
  if (operator !== '/' && Number.isSafeInteger(left) && Number.isSafeInteger(right)) {
    const result = calculateIntegers(operator, left as number, right as number);
    // Adding 0 turns -0 into 0.
    if (Number.isSafeInteger(result)) return result + 0;
  }
  return checkRange(calculateDecimals(operator, toDecimal(left, budget), toDecimal(right, budget), budget));
}

function calculateIntegers(operator: Exclude<ArithmeticOperator, '/'>, left: number, right: number): number {
  if (operator === '+') return left + right;
  if (operator === '-') return left - right;
  return operator === '*' ? left * right : left % right;
}

function calculateDecimals(operator: ArithmeticOperator, left: Decimal, right: Decimal, budget: WorkBudget): Decimal {
  // decimal.js stores 7 digits in each word of `d`.
  const alignmentWords = Math.ceil(Math.abs(left.e - right.e) / 7);
  budget.charge(OPERATION_UNITS + alignmentWords);
  if (operator === '+') return left.plus(right);
  if (operator === '-') return left.minus(right);
  if (operator === '*') {
    budget.charge(left.d.length * right.d.length);
    return left.times(right);
  }
  if (right.isZero()) throwFailure('Division by zero.');
  budget.charge(4 * (left.d.length + right.d.length + alignmentWords + 5) * (right.d.length + 2));
  if (operator === '%') return left.modulo(right);
  Quotient.set({ precision: Math.max(MIN_QUOTIENT_DIGITS, left.precision() + right.precision()) });
  return new ExactDecimal(Quotient.div(left, right));
}

export function compareNumerics(left: Numeric, right: Numeric, budget: WorkBudget): number {
  if (typeof left === 'number' && typeof right === 'number') return left - right;
  return toDecimal(left, budget).comparedTo(toDecimal(right, budget));
}

/** Rounds to `digits` decimal places. Negative `digits` round to tens, hundreds and so on. */
export function roundNumeric(value: Numeric, digits: number, mode: Decimal.Rounding, budget: WorkBudget): Decimal {
  if (Math.abs(digits) > MAX_DIGITS) throwFailure(`"digits" must be from -${MAX_DIGITS} to ${MAX_DIGITS}.`);
  budget.charge(OPERATION_UNITS);
  const decimal = toDecimal(value, budget);
  if (digits >= 0) return checkRange(decimal.toDecimalPlaces(digits, mode));
  budget.charge(4 * OPERATION_UNITS);
  return checkRange(decimal.times(`1e${digits}`).toDecimalPlaces(0, mode).times(`1e${-digits}`));
}

/** Returns undefined if `value` has a fraction, or is not a safe integer. */
export function toSafeInteger(value: Numeric, budget: WorkBudget): number | undefined {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? value : undefined;
  const decimal = toDecimal(value, budget);
  budget.charge(OPERATION_UNITS);
  return decimal.isInteger() && decimal.e < 16 ? toSafeInteger(decimal.toNumber() + 0, budget) : undefined;
}

/** Formats `value` without an exponent: with `digits` decimal places, or else without trailing zeros. */
export function formatNumeric(value: Numeric, budget: WorkBudget, digits?: number): string {
  const text = toDecimal(value, budget).toFixed(digits);
  budget.charge(OPERATION_UNITS + text.length);
  return text;
}

export function toJsonNumber(value: Numeric, budget: WorkBudget): number | ExactNumber {
  if (typeof value === 'number' || value instanceof ExactNumber) return value;
  return parseJsonNumber(formatNumeric(value, budget));
}
