import { isDeepStrictEqual } from 'node:util';
import type { ExactPredicate, Field, AggregateCall, NumberType, ScalarExpression } from '#connector';
import {
  type Aggregation,
  type Call,
  getDigitCounts,
  type Expression,
  isExact,
  isTemporal,
  NEGATED_OPERATORS,
  type SqlType,
} from '#tsql';
import { canCompareUnder, deriveCondition, type ConstantEvaluator } from './conditions.ts';
import { isUnsized } from './planned-table.ts';

const NUMBER_TYPES: Partial<Record<SqlType['kind'], NumberType>> = { int: 'int', bigint: 'long', decimal: 'decimal' };
const ORDERED_TYPES = ['int', 'long', 'decimal', 'double', 'Date', 'DateTime', 'Time'];
const PLAIN_CAST = /^CAST\(\$1 AS [\w(),]+\)$/;
/** Every supported database keeps this many fractional digits of a product. */
const MAX_PORTABLE_SCALE = 20;

/**
 * Translates bound expressions for pushdown. Each method returns undefined if the source's result might differ from the
 * engine's.
 */
export class ExpressionTranslator {
  constructor(
    private readonly fields: ReadonlyMap<number, Field>,
    private readonly evaluateConstant: ConstantEvaluator,
    /** The aggregate that each column holds, by column id, for expressions over groups. */
    private readonly aggregates: ReadonlyMap<number, AggregateCall | undefined> = new Map(),
  ) {}

  translateField(node: Expression): Field | undefined {
    return node.kind === 'column' ? this.fields.get(node.id) : undefined;
  }

  translatePredicate(node: Expression, isNegated = false): ExactPredicate | undefined {
    if (node.kind === 'not') return this.translatePredicate(node.args[0]!, !isNegated);
    if (node.kind === 'and' || node.kind === 'or') {
      const operands = tryMapItems(node.args, (arg) => this.translatePredicate(arg, isNegated));
      return operands && { kind: (node.kind === 'and') === isNegated ? 'or' : 'and', operands };
    }
    if (node.kind === 'compare') {
      const [left, right] = node.args.map((arg) => this.translateField(arg));
      const operator = isNegated ? NEGATED_OPERATORS[node.operator] : node.operator;
      if (left && right) return { kind: 'pair', operator, left, right };
    }
    const test = deriveCondition(node, this.evaluateConstant, isNegated);
    if (!('column' in test) || test.kind === 'keys') return undefined;
    const column = this.fields.get(test.column);
    return column && canCompareUnder(column.column, test.collation) ? { ...test, column } : undefined;
  }

  translateAggregate({ name, args: [arg], distinct: isDistinct }: Aggregation): AggregateCall | undefined {
    if (name !== 'count' && name !== 'sum' && name !== 'min' && name !== 'max') return undefined;
    if (!arg) return { kind: 'aggregate', name, isDistinct };
    const operand = this.translateField(arg) ?? this.translateNumber(arg);
    const isMinOrMax = name === 'min' || name === 'max';
    if (isMinOrMax && operand?.kind === 'field' && !ORDERED_TYPES.includes(operand.column.type)) return undefined;
    return operand && { kind: 'aggregate', name, isDistinct, operand };
  }

  /** Translates an exact number, a date or a time that is compared with a subquery, or that a subquery returns. */
  translateOperand(node: Expression): ScalarExpression | undefined {
    if (!isExact(node.type) && !isTemporal(node.type)) return undefined;
    return this.translateField(node) ?? this.translateAggregateColumn(node) ?? this.translateNumber(node);
  }

  private translateAggregateColumn(node: Expression): ScalarExpression | undefined {
    const call = node.kind === 'column' ? this.aggregates.get(node.id) : undefined;
    if (call?.name !== 'sum' || node.type.kind === 'decimal') return call;
    const type = NUMBER_TYPES[node.type.kind];
    if (type === 'long' && hasIntOperand(call)) return call;
    // A source sums integers in a wider type. The addition converts the sum, so that it overflows as in the engine.
    return type && { kind: 'arithmetic', operator: '+', type, operands: [call, { kind: 'number', value: '0' }] };
  }

  private translateNumber(node: Expression): ScalarExpression | undefined {
    if (!isExact(node.type)) return undefined;
    if (node.kind === 'literal') return node.value === null ? undefined : { kind: 'number', value: node.value };
    if (node.kind !== 'call') {
      const value = this.translateField(node) ?? this.translateAggregateColumn(node);
      const field = value?.kind === 'aggregate' && value.name !== 'count' ? value.operand : value;
      // A decimal without a declared size may have more fractional digits than its assumed type.
      return field?.kind === 'field' && isUnsized(field.column) ? undefined : value;
    }
    if (node.name === 'CONVERT') return this.translateConversion(node);
    if (node.name === '/') return this.translateAverage(node);
    return node.name === 'CASE' ? this.translateCase(node) : this.translateArithmetic(node);
  }

  private translateConversion(node: Call): ScalarExpression | undefined {
    const value = this.translateNumber(node.args[0]!);
    const isIntAverage = value?.kind === 'average' && value.scale === 0 && hasIntOperand(value.sum);
    return value && (isWidening(node) || (isIntAverage && node.type.kind === 'int')) ? value : undefined;
  }

  /** `AVG` is bound as a division of a sum by a count. Other divisions could divide by zero, which MySQL allows. */
  private translateAverage({ args, type }: Call): ScalarExpression | undefined {
    const [sum, count] = args.map((arg) => this.translateNumber(arg));
    const { scale } = getDigitCounts(type);
    if (sum?.kind !== 'aggregate' || sum.name !== 'sum' || !NUMBER_TYPES[type.kind]) return undefined;
    return isDeepStrictEqual(count, { ...sum, name: 'count' }) && scale <= MAX_PORTABLE_SCALE
      ? { kind: 'average', sum, scale }
      : undefined;
  }

  private translateArithmetic({ name: operator, args, type: result }: Call): ScalarExpression | undefined {
    const type = NUMBER_TYPES[result.kind];
    if (!type || args.length !== 2 || (operator !== '+' && operator !== '-' && operator !== '*')) return undefined;
    const [left, right] = args.map((arg) => getDigitCounts(arg.type).scale) as [number, number];
    const scale = operator === '*' ? left + right : Math.max(left, right);
    if (scale !== getDigitCounts(result).scale || scale > MAX_PORTABLE_SCALE) return undefined;
    const operands = tryMapItems(args, (arg) => this.translateNumber(arg));
    return operands && { kind: 'arithmetic', operator, type, operands };
  }

  private translateCase({ args }: Call): ScalarExpression | undefined {
    const branchCount = (args.length - 1) / 2;
    const elseResult = args.at(-1)!;
    const end = elseResult.kind === 'literal' && elseResult.value === null ? -1 : undefined;
    const conditions = tryMapItems(args.slice(0, branchCount), (arg) => this.translatePredicate(arg));
    const results = tryMapItems(args.slice(branchCount, end), (arg) => this.translateNumber(arg));
    return conditions && results && { kind: 'case', conditions, results };
  }
}

/** Returns whether `expression` is NULL for a null-extended row of an outer join. */
export function propagatesNull(expression: ScalarExpression): boolean {
  return expression.kind === 'field' || (expression.kind === 'arithmetic' && expression.operands.some(propagatesNull));
}

/** Maps `items`, and returns undefined if `map` returns undefined for any item. */
export function tryMapItems<T, R>(items: readonly T[], map: (item: T) => R | undefined): R[] | undefined {
  const results = items.map((item) => map(item));
  return results.includes(undefined) ? undefined : (results as R[]);
}

function hasIntOperand({ operand }: AggregateCall): boolean {
  return operand?.kind === 'field' && operand.column.type === 'int';
}

function isWidening({ template, type, args }: Call): boolean {
  const [from, to] = [getDigitCounts(args[0]!.type), getDigitCounts(type)];
  return PLAIN_CAST.test(template) && from.integerDigits <= to.integerDigits && from.scale <= to.scale;
}
