import { Decimal } from 'decimal.js';
import { throwFailure } from '../errors.ts';
import type { WorkBudget } from '../limits.ts';
import { calculate, formatNumeric, isNumeric, type Numeric, roundNumeric, toDecimal } from '../numbers.ts';
import { compareValues } from '../operators.ts';
import { getTypeName, type Value } from '../values.ts';
import { defineOverload, type FunctionTable, type Overload, requireInteger } from './overload.ts';

const MAX_EXTREMUM_ARGUMENTS = 8;

export const NUMBER_FUNCTIONS: FunctionTable = {
  round: defineRounding(Decimal.ROUND_HALF_UP),
  floor: defineRounding(Decimal.ROUND_FLOOR),
  ceil: defineRounding(Decimal.ROUND_CEIL),
  abs: [defineOverload(['number'], (budget, value) => toDecimal(value, budget).abs())],
  min: defineExtremum('min', -1),
  max: defineExtremum('max', 1),
  sum: [defineOverload(['list'], sumNumbers)],
  formatNumber: [
    defineOverload(['number', 'number'], (budget, value, digitCount) => {
      const digits = requireInteger(digitCount, 'digits', budget);
      return formatNumeric(roundNumeric(value, digits, Decimal.ROUND_HALF_UP, budget), budget, Math.max(digits, 0));
    }),
  ],
};

function defineRounding(mode: Decimal.Rounding): Overload[] {
  return [
    defineOverload(['number'], (budget, value) => roundNumeric(value, 0, mode, budget)),
    defineOverload(['number', 'number'], (budget, value, digits) =>
      roundNumeric(value, requireInteger(digits, 'digits', budget), mode, budget),
    ),
  ];
}

function defineExtremum(name: string, sign: 1 | -1): Overload[] {
  const findExtremum = (budget: WorkBudget, values: Value[]): Value => {
    if (values.length === 0) throwFailure(`${name}() does not apply to an empty list.`);
    budget.charge(values.length);
    return values.reduce((best, value) => (sign * compareValues(name, value, best, budget) > 0 ? value : best));
  };
  const variadicOverloads = Array.from({ length: MAX_EXTREMUM_ARGUMENTS - 1 }, (_, index) =>
    defineOverload(Array<'any'>(index + 2).fill('any'), (budget, ...values) => findExtremum(budget, values)),
  );
  return [defineOverload(['list'], findExtremum), ...variadicOverloads];
}

function sumNumbers(budget: WorkBudget, values: Value[]): Numeric {
  budget.charge(values.length);
  return values.reduce<Numeric>(
    (total, value) =>
      isNumeric(value)
        ? calculate('+', total, value, budget)
        : throwFailure(`sum() takes a list of numbers, and this list contains ${getTypeName(value)}.`),
    0,
  );
}
