import { throwInvalidQuery } from '../errors.ts';
import { buildArithmetic, buildDecimalDivision } from '../semantics/arithmetic.ts';
import { pickByCollation } from '../semantics/collation.ts';
import { coerceValue, deriveTextType } from '../semantics/convert.ts';
import { requireConstantText, getIntegerValue, isNullLiteral, NULL_LITERAL } from '../semantics/literals.ts';
import { createCall, buildFailIfSql, createIntegerLiteral, createLiteral, createTextLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import {
  BIGINT,
  getDigitCounts,
  FLOAT,
  INT,
  isInteger,
  isNumeric,
  MAX_PRECISION,
  getTypeName,
  type SqlType,
  TEXT,
  TINYINT,
} from '../tree/types.ts';
import { listReferencedColumns } from '../tree/walk.ts';
import type { FunctionDefinition, FunctionFamily, Invocation } from './definition.ts';
import { promoteNumber } from './math.ts';

function defineAggregate(bind: FunctionDefinition['bind'], parameters = 'value'): FunctionDefinition {
  return { parameters, role: 'aggregate', modifiers: ['DISTINCT', 'FRAME'], bind };
}

function toSummable({ name }: Invocation, value: Expression): Expression {
  if (isNumeric(value.type) && value.type.kind !== 'bit') return promoteNumber(value);
  return throwInvalidQuery(`${name} does not take a ${getTypeName(value.type)}.`, 'CAST it to a number type.');
}

function getSumType(type: SqlType): SqlType {
  return type.kind === 'decimal' ? { ...type, precision: MAX_PRECISION } : type;
}

function bindAverage(invocation: Invocation, number: Expression): Expression {
  const value = toSummable(invocation, number);
  const { type } = value;
  const sum = invocation.collect('sum', isInteger(type) ? BIGINT : getSumType(type), [value]);
  const count = invocation.collect('count', BIGINT, [value]);
  if (type.kind === 'decimal')
    return buildDecimalDivision(sum, count, { ...getSumType(type), scale: Math.max(getDigitCounts(type).scale, 6) });
  return coerceValue(buildArithmetic('/', sum, count), type);
}

const defineCount = (type: SqlType): FunctionDefinition =>
  defineAggregate(({ collect, args }) => collect('count', type, args), '* | value');
const defineMinMax = (name: string): FunctionDefinition =>
  defineAggregate(({ collect }, value) =>
    pickByCollation([value], value.type, (args, type) => collect(name, type, args)),
  );
const defineStatistic = (name: string): FunctionDefinition =>
  defineAggregate((invocation, value) =>
    invocation.collect(name, FLOAT, [coerceValue(toSummable(invocation, value), FLOAT)]),
  );

export const AGGREGATE_FUNCTIONS: FunctionFamily = {
  APPROX_COUNT_DISTINCT: {
    parameters: 'value',
    role: 'aggregate',
    bind: ({ collect, args }) => collect('approx_count_distinct', BIGINT, args),
  },
  APPROX_PERCENTILE_CONT: { ...definePercentile('quantile_cont', FLOAT), role: 'aggregate' },
  APPROX_PERCENTILE_DISC: { ...definePercentile('quantile_disc'), role: 'aggregate' },
  AVG: defineAggregate(bindAverage),
  CHECKSUM_AGG: defineAggregate(({ collect }, value) => collect('bit_xor', INT, [coerceValue(value, INT)])),
  COUNT: defineCount(INT),
  COUNT_BIG: defineCount(BIGINT),
  GROUPING: { parameters: 'key', role: 'aggregate', bind: ({ collect, args }) => collect('grouping', TINYINT, args) },
  GROUPING_ID: {
    parameters: 'key, …',
    arity: { min: 1, max: 31 },
    role: 'aggregate',
    bind: ({ collect, args }) =>
      args
        .map((key) => collect('grouping', INT, [key]))
        .reduce((bits, bit) => buildArithmetic('+', buildArithmetic('*', bits, createIntegerLiteral(2)), bit)),
  },
  MAX: defineMinMax('max'),
  MIN: defineMinMax('min'),
  STDEV: defineStatistic('stddev_samp'),
  STDEVP: defineStatistic('stddev_pop'),
  STRING_AGG: {
    parameters: 'text, separator',
    role: 'aggregate',
    modifiers: ['WITHIN GROUP'],
    bind: ({ collect, withinGroup, name }, value, separator) => {
      const type = deriveTextType([value]);
      const item = coerceValue(value, TEXT);
      if (isNullLiteral(separator)) return collect('string_agg', type, [item, createTextLiteral('')], withinGroup);
      // DuckDB evaluates a separator such as CHAR(10) itself, provided that it references no column.
      if (listReferencedColumns(separator).length > 0) requireConstantText(separator, `The separator of ${name}`);
      return collect('string_agg', type, [item, coerceValue(separator, TEXT)], withinGroup);
    },
  },
  SUM: defineAggregate((invocation, number) => {
    const value = toSummable(invocation, number);
    return invocation.collect('sum', getSumType(value.type), [value]);
  }),
  VAR: defineStatistic('var_samp'),
  VARP: defineStatistic('var_pop'),
};

const NULL_TREATMENT = ['IGNORE NULLS', 'RESPECT NULLS'];
const defineRanking = (name: string, type: SqlType): FunctionDefinition => ({
  parameters: '',
  role: 'ranking',
  bind: ({ collect }) => collect(name, type, []),
});
const defineFirstOrLastValue = (name: string): FunctionDefinition => ({
  parameters: 'value',
  role: 'ranking',
  modifiers: [...NULL_TREATMENT, 'FRAME'],
  bind: ({ collect }, value) => collect(name, value.type, [value]),
});

function defineLagOrLead(name: string): FunctionDefinition {
  return {
    parameters: 'value, [offset], [default]',
    role: 'ranking',
    modifiers: NULL_TREATMENT,
    bind: ({ collect }, value, offset = createIntegerLiteral(1), defaultValue = NULL_LITERAL) => {
      const distance = coerceValue(offset, BIGINT);
      const checkedDistance =
        (getIntegerValue(distance) ?? -1n) >= 0n
          ? distance
          : createCall(name, BIGINT, buildFailIfSql('$1 < 0', 'The offset of LAG or LEAD cannot be negative.', '$1'), [
              distance,
            ]);
      return collect(name, value.type, [value, checkedDistance, coerceValue(defaultValue, value.type)]);
    },
  };
}

function definePercentile(name: string, type?: SqlType): FunctionDefinition {
  return {
    parameters: 'fraction',
    role: 'window',
    modifiers: ['WITHIN GROUP'],
    bind: ({ collect, withinGroup: [key, extraKey] }, fraction) => {
      if (!key || extraKey)
        throwInvalidQuery('A percentile needs one value to sort by.', 'Add WITHIN GROUP (ORDER BY value).');
      const quantile = fraction.kind === 'literal' && fraction.value !== null ? Number(fraction.value) : NaN;
      if (!(quantile >= 0 && quantile <= 1))
        throwInvalidQuery('The fraction must be a constant from 0 to 1.', 'For the median, use 0.5.');
      const value = type ? coerceValue(key.expression, type) : key.expression;
      return pickByCollation([value], value.type, (args, resultType) => {
        // DuckDB reads a negative fraction as counting from the maximum, but does not distinguish negative zero.
        if (key.descending && quantile === 0) return collect('max', resultType, args);
        return collect(name, resultType, [
          ...args,
          createLiteral(String(key.descending ? -quantile : quantile), FLOAT),
        ]);
      });
    },
  };
}

export const WINDOW_FUNCTIONS: FunctionFamily = {
  CUME_DIST: defineRanking('cume_dist', FLOAT),
  DENSE_RANK: defineRanking('dense_rank', BIGINT),
  FIRST_VALUE: defineFirstOrLastValue('first_value'),
  LAG: defineLagOrLead('lag'),
  LAST_VALUE: defineFirstOrLastValue('last_value'),
  LEAD: defineLagOrLead('lead'),
  NTILE: {
    parameters: 'groups',
    role: 'ranking',
    bind: ({ collect }, groups) => collect('ntile', BIGINT, [coerceValue(groups, BIGINT)]),
  },
  PERCENT_RANK: defineRanking('percent_rank', FLOAT),
  PERCENTILE_CONT: definePercentile('quantile_cont', FLOAT),
  PERCENTILE_DISC: definePercentile('quantile_disc'),
  RANK: defineRanking('rank', BIGINT),
  ROW_NUMBER: defineRanking('row_number', BIGINT),
};
