import {
  applyFilter,
  collectRelationNodes,
  type Expression,
  getDigitCounts,
  getOutputIds,
  isExact,
  isSameExpression,
  isSelfContained,
  listReferencedColumns,
  type Relation,
  splitConjuncts,
  type SqlType,
  toDuckDbType,
} from '#tsql';
import { COMMUTED_OPERATORS } from './conditions.ts';
import { referencesOnly } from './conjuncts.ts';
import { isDeterministicRelation } from './disjunctions.ts';
import { tryMapItems } from './expression-translator.ts';
import type { Correlation, RangeSubquery } from './running-aggregates.ts';

/** Calls that fail only by overflow, which may happen in a row that the result excludes. */
const SAFE_CALLS = new Set(['+', '-', '*', 'CASE', 'COALESCE', 'ISNULL', 'COLLATION_KEY', 'DATEADD', 'YEAR', 'MONTH']);

/**
 * Divides the conjuncts of a subquery's `filter` into those of the inner rows, equalities and bounds. Returns undefined
 * unless there is one bound, or a lower and an upper bound on the same value.
 */
export function findRangeCorrelation(
  filter: Relation & { kind: 'filter' },
  outerIds: ReadonlySet<number>,
): Omit<RangeSubquery, 'aggregates'> | undefined {
  if (!collectRelationNodes(filter).expressions.every(isSafe)) return undefined;
  const innerIds = getOutputIds(filter.input);
  const conjuncts = splitConjuncts(filter.condition);
  const inner = applyFilter(
    filter.input,
    conjuncts.filter((conjunct) => referencesOnly(conjunct, innerIds)),
  );
  const correlations = tryMapItems(
    conjuncts.filter((conjunct) => !referencesOnly(conjunct, innerIds)),
    (conjunct) => toCorrelation(conjunct, innerIds, outerIds),
  );
  if (!correlations || !isSelfContained(inner)) return undefined;
  const keys = correlations.filter(({ operator }) => operator === '=');
  const bounds = correlations.filter(({ operator }) => operator !== '=');
  // An interval reads the inner rows twice.
  const isInterval = formsInterval(bounds) && isDeterministicRelation(inner);
  return bounds.length === 1 || isInterval ? { inner, keys, bounds } : undefined;
}

function formsInterval([first, second, third]: readonly Correlation[]): boolean {
  if (!first || !second || third) return false;
  return first.operator[0] !== second.operator[0] && isSameExpression(first.innerValue, second.innerValue);
}

/** Returns whether `node` may be evaluated for a row that no outer row matches. */
export function isSafe(node: Expression): boolean {
  if (node.type.kind === 'internal' || 'relation' in node) return false;
  if (node.kind !== 'call') return true;
  return SAFE_CALLS.has(node.name) || (node.name === 'CONVERT' && node.args[0]!.type.kind !== 'string');
}

function toCorrelation(
  conjunct: Expression,
  innerIds: ReadonlySet<number>,
  outerIds: ReadonlySet<number>,
): Correlation | undefined {
  if (conjunct.kind !== 'compare' || conjunct.operator === '<>') return undefined;
  const isCommuted = !referencesOnly(conjunct.args[0]!, innerIds);
  const [innerValue, outerValue] = (isCommuted ? conjunct.args.toReversed() : conjunct.args) as [
    Expression,
    Expression,
  ];
  const isSeparated =
    listReferencedColumns(innerValue).length > 0 &&
    referencesOnly(innerValue, innerIds) &&
    referencesOnly(outerValue, outerIds);
  const type = findContainingType(innerValue.type, outerValue.type);
  const operator = isCommuted ? COMMUTED_OPERATORS[conjunct.operator] : conjunct.operator;
  return isSeparated && type ? { operator, innerValue, outerValue, type } : undefined;
}

/** Returns the one of two types that holds every value of the other. */
function findContainingType(first: SqlType, second: SqlType): SqlType | undefined {
  if (toDuckDbType(first) === toDuckDbType(second)) return first;
  if (!isExact(first) || !isExact(second)) return undefined;
  const contains = (wider: SqlType, narrower: SqlType): boolean => {
    const [capacity, size] = [getDigitCounts(wider), getDigitCounts(narrower)];
    return capacity.integerDigits >= size.integerDigits && capacity.scale >= size.scale;
  };
  return contains(first, second) ? first : contains(second, first) ? second : undefined;
}
