import { Decimal } from 'decimal.js';
import { throwFailure } from '../errors.ts';
import { formatNumeric, parseDecimal, roundNumeric } from '../numbers.ts';
import { formatDuration, formatTimestamp, NANOSECONDS_BY_UNIT } from '../time.ts';
import { getTypeName } from '../values.ts';
import { defineOverload, type FunctionTable } from './overload.ts';

const DECIMAL_OVERLOADS = [
  defineOverload(['number'], (_, value) => value),
  defineOverload(['string'], (budget, text) => parseDecimal(text, budget)),
];

export const CONVERSION_FUNCTIONS: FunctionTable = {
  decimal: DECIMAL_OVERLOADS,
  double: DECIMAL_OVERLOADS,
  int: [
    defineOverload(['number'], (budget, value) => roundNumeric(value, 0, Decimal.ROUND_DOWN, budget)),
    defineOverload(['string'], (budget, text) => {
      const value = parseDecimal(text, budget);
      return value.isInteger() ? value : throwFailure('The string is not an integer.');
    }),
    defineOverload(['timestamp'], (_, { nanoseconds }) => {
      const seconds = nanoseconds / NANOSECONDS_BY_UNIT.s;
      return Number(nanoseconds % NANOSECONDS_BY_UNIT.s < 0n ? seconds - 1n : seconds);
    }),
  ],
  string: [
    defineOverload(['string'], (_, text) => text),
    defineOverload(['number'], (budget, value) => formatNumeric(value, budget)),
    defineOverload(['bool'], (_, value) => String(value)),
    defineOverload(['timestamp'], (budget, timestamp) => formatTimestamp(timestamp, budget)),
    defineOverload(['duration'], (budget, duration) => formatDuration(duration, budget)),
  ],
  bool: [
    defineOverload(['bool'], (_, value) => value),
    defineOverload(['string'], (_, text) =>
      /^(?:true|false)$/i.test(text) ? /^t/i.test(text) : throwFailure('The string is neither "true" nor "false".'),
    ),
  ],
  dyn: [defineOverload(['any'], (_, value) => value)],
  type: [defineOverload(['any'], (_, value) => getTypeName(value))],
  hasValue: [defineOverload(['optional'], (_, { value }) => value !== undefined)],
  value: [
    defineOverload(['optional'], (_, { value }) =>
      value === undefined ? throwFailure('The optional has no value.') : value,
    ),
  ],
};
