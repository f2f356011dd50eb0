import {
  type Column,
  type ColumnTest,
  coversCollation,
  isSourceCollation,
  type Operator,
  type SourceCollation,
} from '#connector';
import { type ColumnRef, listReferencedColumns, type Expression, NEGATED_OPERATORS, unwrapCollationKey } from '#tsql';
import { isRepeatable, type KeySource } from './key-sources.ts';

/** Tests that `column` equals one of the values of `source`, which are known only after `source` has been fetched. */
export interface DynamicFilterTest {
  readonly kind: 'keys';
  readonly column: number;
  readonly source: KeySource;
  readonly collation?: SourceCollation;
}

export type LeafCondition = ColumnTest<number> | DynamicFilterTest;

/**
 * A necessary condition of a filter, on columns identified by id: it is true for every row that the filter accepts.
 * `unknown` represents a part that could not be translated, and is always true.
 */
export type Condition =
  | LeafCondition
  | { readonly kind: 'and' | 'or'; readonly operands: readonly Condition[] }
  | { readonly kind: 'unknown' };

/** Returns the value of a constant expression in the text format of a `Literal`, or undefined if it is not known. */
export type ConstantEvaluator = (constant: Expression) => string | undefined;

export const UNKNOWN_CONDITION: Condition = { kind: 'unknown' };

const PLAIN_CAST_TO_INSTANT = /^(CAST\()+\$1( AS TIMESTAMP\))+$/;
export const COMMUTED_OPERATORS: Record<Operator, Operator> = {
  '=': '=',
  '<>': '<>',
  '<': '>',
  '<=': '>=',
  '>': '<',
  '>=': '<=',
};

/**
 * Derives the `Condition` that the predicate `node` implies. Pushes each NOT down to the leaves, which is also valid in
 * three-valued logic.
 */
export function deriveCondition(node: Expression, evaluateConstant: ConstantEvaluator, isNegated = false): Condition {
  if (!('args' in node)) return UNKNOWN_CONDITION;
  const [subject, ...operands] = node.args as [Expression, ...Expression[]];
  const { collation } = ['compare', 'in', 'like'].includes(node.kind) ? unwrapCollationKey(subject) : {};
  if (collation) {
    if (!isSourceCollation(collation)) return UNKNOWN_CONDITION;
    const args = node.args.map((arg) => unwrapCollationKey(arg).operand);
    return mapTests(deriveCondition({ ...node, args }, evaluateConstant, isNegated), (test) => ({
      ...test,
      collation,
    }));
  }
  const getConstantText = (value: Expression): string | undefined => {
    if (value.type.kind === 'binary' || value.type.kind === 'datetimeoffset') return undefined;
    return value.kind === 'literal'
      ? (value.value ?? undefined)
      : isConstant(value)
        ? evaluateConstant(value)
        : undefined;
  };
  switch (node.kind) {
    case 'not':
      return deriveCondition(subject, evaluateConstant, !isNegated);
    case 'and':
    case 'or':
      return {
        kind: (node.kind === 'and') === isNegated ? 'or' : 'and',
        operands: node.args.map((arg) => deriveCondition(arg, evaluateConstant, isNegated)),
      };
    case 'compare': {
      const operator = isNegated ? NEGATED_OPERATORS[node.operator] : node.operator;
      const left = deriveComparison(subject, operator, () => getConstantText(operands[0]!));
      return (
        left ??
        deriveComparison(operands[0]!, COMMUTED_OPERATORS[operator], () => getConstantText(subject)) ??
        UNKNOWN_CONDITION
      );
    }
    case 'in': {
      if (subject.kind !== 'column') return UNKNOWN_CONDITION;
      const values = operands.map(getConstantText).filter((value) => value !== undefined);
      return values.length === operands.length
        ? { kind: 'in', column: subject.id, isNegated, values }
        : UNKNOWN_CONDITION;
    }
    case 'isNull':
      return subject.kind === 'column' ? { kind: 'null', column: subject.id, isNegated } : UNKNOWN_CONDITION;
    case 'like':
      return subject.kind === 'column'
        ? { kind: 'like', column: subject.id, isNegated, pattern: node.pattern }
        : UNKNOWN_CONDITION;
    default:
      return UNKNOWN_CONDITION;
  }
}

/** Derives `subject operator constant`. A comparison of a date column with a timestamp becomes one with a date. */
function deriveComparison(
  subject: Expression,
  operator: Operator,
  getValue: () => string | undefined,
): Condition | undefined {
  const column = subject.kind === 'column' ? subject : unwrapDateCast(subject);
  const value = column && getValue();
  if (!column || value === undefined) return undefined;
  if (column === subject) return { kind: 'compare', column: column.id, operator, value };
  const day = value.slice(0, 10);
  if (/^ 00:00:00(\.0*)?$/.test(value.slice(10))) return { kind: 'compare', column: column.id, operator, value: day };
  if (operator === '=' || operator === '<>') return undefined;
  return { kind: 'compare', column: column.id, operator: operator.startsWith('<') ? '<=' : '>', value: day };
}

/** Returns the date column that `node` casts to a timestamp, as in `day >= DATEADD(day, -7, GETDATE())`. */
function unwrapDateCast(node: Expression): ColumnRef | undefined {
  const [arg] = node.kind === 'call' && PLAIN_CAST_TO_INSTANT.test(node.template) ? node.args : [];
  return arg?.kind === 'column' && arg.type.kind === 'date' ? arg : undefined;
}

function isConstant(node: Expression): boolean {
  return listReferencedColumns(node).length === 0 && isRepeatable(node);
}

export function isEquality(condition: Condition): condition is Condition & { kind: 'compare' | 'in' } {
  return condition.kind === 'compare' ? condition.operator === '=' : condition.kind === 'in' && !condition.isNegated;
}

export function mapTests(condition: Condition, map: (test: LeafCondition) => Condition): Condition {
  if (condition.kind === 'unknown') return condition;
  if ('column' in condition) return map(condition);
  return { kind: condition.kind, operands: condition.operands.map((operand) => mapTests(operand, map)) };
}

/** Returns `condition` with its column ids mapped by `mapColumnId`. A test of an unmapped column becomes `unknown`. */
export function remapColumns(condition: Condition, mapColumnId: (id: number) => number | undefined): Condition {
  return mapTests(condition, (test) => {
    const columnId = mapColumnId(test.column);
    return columnId === undefined ? UNKNOWN_CONDITION : { ...test, column: columnId };
  });
}

/** Returns whether the source of `column` can compare it under `collation`, which may come from a joined column. */
export function canCompareUnder(column: Column, collation: SourceCollation | undefined): boolean {
  return !collation || coversCollation(column.collation, collation);
}

/** Returns whether `condition` has no `unknown` part, and so is equivalent to the filter that it was derived from. */
export function isComplete(condition: Condition): boolean {
  return 'operands' in condition ? condition.operands.every(isComplete) : condition.kind !== 'unknown';
}

/** Returns conjuncts that `condition` implies and that contain no `unknown` part. */
export function listKnownConjuncts(condition: Condition): Condition[] {
  if (!('operands' in condition)) return condition.kind === 'unknown' ? [] : [condition];
  const parts = condition.operands.map(listKnownConjuncts);
  if (condition.kind === 'and') return parts.flat();
  if (parts.some((part) => part.length === 0)) return [];
  const operands = parts.map((part): Condition => (part.length === 1 ? part[0]! : { kind: 'and', operands: part }));
  return [{ kind: 'or', operands }];
}
