import { coversCollation, isSourceCollation, type SourceCollation } from '#connector';
import { type Aggregate, type Expression, unwrapCollationKey, type WindowFunction } from '#tsql';
import { type Condition, mapTests, type LeafCondition, UNKNOWN_CONDITION } from './conditions.ts';

interface CollatedColumn {
  readonly column: number;
  readonly collation?: SourceCollation;
}

/**
 * Returns the column id, and the collation if any, when `node` is a bare column or its key under a source collation.
 */
export function findCollatedColumn(node: Expression): CollatedColumn | undefined {
  const { operand, collation } = unwrapCollationKey(node);
  if (operand.kind !== 'column' || (collation && !isSourceCollation(collation))) return undefined;
  return { column: operand.id, collation };
}

/**
 * Translates conditions on the output of a collated GROUP BY key (the MIN of the group) into conditions on the input
 * rows.
 */
export function pushThroughCollatedGroups(
  { keys, aggregates }: Aggregate,
  conditions: readonly Condition[],
): Condition[] {
  const collatedKeys = listCollatedColumns(keys.map(({ expression }) => expression));
  const keysByOutputId = aggregates.flatMap(({ name, column, args: [arg] }) =>
    collatedKeys
      .filter((key) => name === 'min' && arg?.kind === 'column' && arg.id === key.column)
      .map((key) => [column.id, key] as const),
  );
  return keepGroupwideTests(conditions, new Map(keysByOutputId));
}

/**
 * Returns the conditions on collated partition columns that keep or drop whole partitions of every one of `functions`.
 */
export function pushThroughCollatedPartitions(
  functions: readonly WindowFunction[],
  conditions: readonly Condition[],
): Condition[] {
  const [first = [], ...rest] = functions.map(({ partitionBy }) => listCollatedColumns(partitionBy));
  const commonKeys = first.filter((key) =>
    rest.every((keys) => keys.some(({ column, collation }) => column === key.column && collation === key.collation)),
  );
  return keepGroupwideTests(conditions, new Map(commonKeys.map((key) => [key.column, key])));
}

function listCollatedColumns(expressions: readonly Expression[]): Required<CollatedColumn>[] {
  return expressions.flatMap((expression) => {
    const { column, collation } = findCollatedColumn(expression) ?? {};
    return collation ? { column: column!, collation } : [];
  });
}

/** Keeps the tests that have the same result for all strings of a group, and maps their column ids through `keys`. */
function keepGroupwideTests(
  conditions: readonly Condition[],
  keys: ReadonlyMap<number, Required<CollatedColumn>>,
): Condition[] {
  if (keys.size === 0) return [];
  return conditions.map((condition) =>
    mapTests(condition, (test) => {
      const key = keys.get(test.column);
      return key && isGroupwide(test, key.collation) ? { ...test, column: key.column } : UNKNOWN_CONDITION;
    }),
  );
}

function isGroupwide(test: LeafCondition, groupCollation: SourceCollation): boolean {
  if (test.kind === 'null') return true;
  // Trailing spaces cannot affect a pattern that ends in a letter or digit followed by `%`.
  const ignoresPadding = test.kind === 'like' && /[\p{L}\d]%$/u.test(test.pattern);
  return coversCollation(
    test.collation,
    ignoresPadding ? { ...groupCollation, ignoresTrailingSpaces: false } : groupCollation,
  );
}
