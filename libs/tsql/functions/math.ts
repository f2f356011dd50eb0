import { throwUnsupportedFeature } from '../errors.ts';
import { buildFiniteCheckSql } from '../semantics/arithmetic.ts';
import { coerceValue, convertValue } from '../semantics/convert.ts';
import { getIntegerValue } from '../semantics/literals.ts';
import { createCall, createCastCall, createIntegerLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import {
  createDecimalType,
  getDigitCounts,
  FLOAT,
  INT,
  isExact,
  isInteger,
  MAX_PRECISION,
  type SqlType,
} from '../tree/types.ts';
import { type FunctionDefinition, type FunctionFamily, defineTemplateFunction } from './definition.ts';

/** Converts small integers to `int`, and any type that is not an exact number to `float`. */
export function promoteNumber(value: Expression): Expression {
  const { type } = value;
  if (['null', 'tinyint', 'smallint'].includes(type.kind)) return coerceValue(value, INT);
  return isExact(type) ? value : coerceValue(value, FLOAT);
}

const defineFloatFunction = (parameters: string, sql: string): FunctionDefinition =>
  defineTemplateFunction(
    parameters,
    parameters.split(', ').map(() => FLOAT),
    FLOAT,
    buildFiniteCheckSql(sql),
  );

/**
 * Defines a function whose result has the type of its argument. `getDecimalType` gives the result type for a decimal.
 */
function defineTypePreserving(
  buildSqlTemplate: (type: SqlType) => string,
  getDecimalType = (type: SqlType): SqlType => type,
): FunctionDefinition {
  return {
    parameters: 'number',
    bind: ({ name }, number) => {
      const value = promoteNumber(number);
      return createCastCall(
        name,
        value.type.kind === 'decimal' ? getDecimalType(value.type) : value.type,
        buildSqlTemplate(value.type),
        [value],
      );
    },
  };
}

const defineRoundToInteger = (name: string): FunctionDefinition =>
  defineTypePreserving(
    (type) => (isInteger(type) ? '$1' : `${name}($1)`),
    (type) => createDecimalType(getDigitCounts(type).precision, 0),
  );
const defineAngleConversion = (name: string): FunctionDefinition =>
  defineTypePreserving(
    (type) => (isInteger(type) ? `trunc(${name}($1))` : `${name}($1)`),
    () => createDecimalType(MAX_PRECISION, 18),
  );

function bindRound(number: Expression, length: Expression, mode: Expression = createIntegerLiteral(0)): Expression {
  const value = promoteNumber(number);
  const [digitCount, truncates] = [coerceValue(length, INT), coerceValue(mode, INT)];
  const constant = getIntegerValue(digitCount);
  const buildRoundingSql = (name: string): string => {
    if (value.type.kind === 'float' || isInteger(value.type)) return `${name}($1, $2)`;
    if (constant !== undefined) return `${name}($1, ${constant})`;
    // DuckDB rounds a decimal only to a constant number of digits.
    const { integerDigits, scale } = getDigitCounts(value.type);
    const cases = Array.from(
      { length: integerDigits + scale + 1 },
      (_, index) => `WHEN $2 = ${index - integerDigits} THEN ${name}($1, ${index - integerDigits})`,
    );
    return `CASE ${cases.join(' ')} WHEN $2 > 0 THEN $1 WHEN $2 < 0 THEN $1 * 0 END`;
  };
  const template =
    getIntegerValue(truncates) === 0n
      ? buildRoundingSql('round')
      : `CASE WHEN $3 = 0 THEN ${buildRoundingSql('round')} WHEN $3 <> 0 THEN ${buildRoundingSql('trunc')} END`;
  return createCastCall('ROUND', value.type, template, [value, digitCount, truncates]);
}

export const MATH_FUNCTIONS: FunctionFamily = {
  ABS: defineTypePreserving(() => 'abs($1)'),
  ACOS: defineFloatFunction('number', 'acos($1)'),
  ASIN: defineFloatFunction('number', 'asin($1)'),
  ATAN: defineFloatFunction('number', 'atan($1)'),
  ATN2: defineFloatFunction('y, x', 'atan2($1, $2)'),
  CEILING: defineRoundToInteger('ceil'),
  COS: defineFloatFunction('number', 'cos($1)'),
  COT: defineFloatFunction('number', 'cot($1)'),
  DEGREES: defineAngleConversion('degrees'),
  EXP: defineFloatFunction('number', 'exp($1)'),
  FLOOR: defineRoundToInteger('floor'),
  LOG: {
    parameters: 'number, [base]',
    bind: (invocation, _, base) =>
      (base ? defineFloatFunction('x, base', 'ln($1) / ln($2)') : defineFloatFunction('x', 'ln($1)')).bind(invocation),
  },
  LOG10: defineFloatFunction('number', 'log10($1)'),
  PI: defineTemplateFunction('', [], FLOAT, 'pi()'),
  POWER: {
    parameters: 'number, exponent',
    bind: (invocation, base) => {
      const { type } = promoteNumber(base);
      return convertValue(
        defineFloatFunction('x, y', 'pow($1, $2)').bind(invocation),
        type.kind === 'decimal' ? createDecimalType(MAX_PRECISION, getDigitCounts(type).scale) : type,
      );
    },
  },
  RADIANS: defineAngleConversion('radians'),
  RAND: {
    parameters: '',
    arity: { min: 0, max: 1 },
    bind: ({ name, args }) => {
      if (args.length > 0) throwUnsupportedFeature('RAND with a seed', 'For a random order, use ORDER BY NEWID().');
      // One value for all rows, as in SQL Server.
      return createCall(name, FLOAT, '(SELECT random())', []);
    },
  },
  ROUND: {
    parameters: 'number, length, [truncate]',
    bind: (_, number, length, mode) => bindRound(number, length, mode),
  },
  SIGN: defineTypePreserving(
    () => 'sign($1)',
    (type) =>
      getDigitCounts(type).integerDigits > 0
        ? type
        : createDecimalType(
            Math.min(getDigitCounts(type).scale + 1, MAX_PRECISION),
            Math.min(getDigitCounts(type).scale, 37),
          ),
  ),
  SIN: defineFloatFunction('number', 'sin($1)'),
  SQRT: defineFloatFunction('number', 'sqrt($1)'),
  SQUARE: defineFloatFunction('number', '$1 * $1'),
  TAN: defineFloatFunction('number', 'tan($1)'),
};
