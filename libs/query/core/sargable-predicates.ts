import { type Collation, isSourceCollation, buildPrefixPattern } from '#connector';
import {
  type ColumnRef,
  buildComparison,
  type Comparison,
  type Expression,
  getIntegerValue,
  createLiteral,
  PREDICATE,
  createPredicate,
  getTextValue,
  toLikeOperand,
  unwrapCollationKey,
} from '#tsql';
import { COMMUTED_OPERATORS } from './conditions.ts';

const MAX_IN_LIST_VALUES = 20;
const YEAR_TEMPLATE = /^CAST\(year\((\$1|CAST\(\$1 AS TIMESTAMP\))\) AS INTEGER\)$/;

/**
 * Rewrites a predicate on `YEAR(column)` or on a prefix of a column as a predicate on the bare column (a sargable
 * predicate), which can be pushed down to a source. Returns any other `node` unchanged.
 */
export function toSargablePredicate(node: Expression): Expression {
  if (node.kind === 'compare') {
    const [left, right] = node.args as [Expression, Expression];
    return (
      rewriteComparison(left, node.operator, right) ??
      rewriteComparison(right, COMMUTED_OPERATORS[node.operator], left) ??
      node
    );
  }
  if (node.kind !== 'in' || node.args.length > MAX_IN_LIST_VALUES + 1) return node;
  const [subject, ...values] = node.args as [Expression, ...Expression[]];
  const predicates = values.flatMap((value) => rewriteComparison(subject, '=', value) ?? []);
  if (predicates.length < values.length) return node;
  return predicates.length === 1 ? predicates[0]! : createPredicate('or', predicates);
}

function rewriteComparison(left: Expression, operator: Comparison, right: Expression): Expression | undefined {
  if (operator === '<>') {
    const equality = rewriteComparison(left, '=', right);
    return equality && createPredicate('not', [equality]);
  }
  const { operand: subject, collation } = unwrapCollationKey(left);
  const { operand: value } = unwrapCollationKey(right);
  if (subject.kind !== 'call') return undefined;
  const [column, ...lengthArgs] = subject.args;
  if (column?.kind !== 'column') return undefined;
  if (YEAR_TEMPLATE.test(subject.template)) return buildYearRange(column, operator, Number(getIntegerValue(value)));
  const isPrefix = subject.name === 'LEFT' || (subject.name === 'SUBSTRING' && getIntegerValue(lengthArgs[0]!) === 1n);
  return isPrefix && operator === '='
    ? buildPrefixMatch(column, Number(getIntegerValue(lengthArgs.at(-1)!)), value, collation)
    : undefined;
}

function buildYearRange(column: ColumnRef, operator: Exclude<Comparison, '<>'>, year: number): Expression | undefined {
  if (!(year >= 1000 && year < 9999)) return undefined;
  const timeSuffix = column.type.kind === 'date' ? '' : ' 00:00:00';
  const compareWithYearStart = (comparison: Comparison, boundaryYear: number): Expression =>
    buildComparison(comparison, column, createLiteral(`${boundaryYear}-01-01${timeSuffix}`, column.type));
  if (operator === '=')
    return createPredicate('and', [compareWithYearStart('>=', year), compareWithYearStart('<', year + 1)]);
  return compareWithYearStart(
    operator.startsWith('<') ? '<' : '>=',
    operator === '<=' || operator === '>' ? year + 1 : year,
  );
}

function buildPrefixMatch(
  column: ColumnRef,
  length: number,
  value: Expression,
  collation?: Collation,
): Expression | undefined {
  const prefix = getTextValue(value);
  if (prefix === undefined || Array.from(prefix).length !== length) return undefined;
  if (collation && (!isSourceCollation(collation) || prefix.endsWith(' '))) return undefined;
  return {
    kind: 'like',
    args: [toLikeOperand(column, collation)],
    pattern: buildPrefixPattern(prefix),
    type: PREDICATE,
  };
}
