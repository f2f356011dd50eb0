import { buildComparison, toComparisonKey } from '../semantics/compare.ts';
import { createCall, createIntegerLiteral, applyFilter } from '../tree/build.ts';
import type { Aggregate, Aggregation, Assignment, ColumnRef, Expression, Relation, SortKey } from '../tree/nodes.ts';
import { INT } from '../tree/types.ts';
import { getOutputColumns, collectRelationNodes, createRewriter } from '../tree/walk.ts';
import type { Binder } from './context.ts';

type SetOperation = Relation & { kind: 'set' };

/**
 * Makes every sort, grouping, partition and set operation use the comparison key of collated text and of
 * `datetimeoffset` values. In the returned tree, all values compare directly, regardless of the collation in their
 * types.
 */
export function applyComparisonKeys(root: Relation, binder: Binder): Relation {
  if (!collectRelationNodes(root).expressions.some((node) => needsKey(node) || isCollateClause(node))) return root;
  const keyedRoot = createRewriter({ relation: (node) => rewriteRelation(node, binder) }).relation(root);
  return createRewriter({ expression: (node) => (isCollateClause(node) ? node.args[0]! : node) }).relation(keyedRoot);
}

function needsKey({ type }: Expression): boolean {
  return type.collation !== undefined || type.kind === 'datetimeoffset';
}

function isCollateClause(node: Expression): node is Expression & { kind: 'call'; name: 'COLLATE' } {
  return node.kind === 'call' && node.name === 'COLLATE';
}

function toKey(value: Expression): Expression {
  return toComparisonKey(value, value.type);
}

function toSortKeys(keys: readonly SortKey[]): SortKey[] {
  return keys.map((key) => ({ ...key, expression: toKey(key.expression) }));
}

function rewriteCall<T extends Aggregation>(aggregation: T): T {
  const { name, distinct, args, orderBy } = aggregation;
  const countsDistinct = name === 'approx_count_distinct' || (name === 'count' && distinct);
  return { ...aggregation, args: countsDistinct ? args.map(toKey) : args, orderBy: toSortKeys(orderBy) };
}

function rewriteRelation(node: Relation, binder: Binder): Relation {
  switch (node.kind) {
    case 'sort':
      return { ...node, keys: toSortKeys(node.keys) };
    case 'window':
      return {
        ...node,
        functions: node.functions.map((aggregation) => ({
          ...rewriteCall(aggregation),
          partitionBy: aggregation.partitionBy.map(toKey),
        })),
      };
    case 'aggregate':
      return groupByKeys({ ...node, aggregates: node.aggregates.map(rewriteCall) }, binder);
    case 'distinct': {
      const columns = getOutputColumns(node);
      if (!columns.some(needsKey)) return node;
      const items = columns.map((expression) => ({ column: binder.createColumn(expression.type), expression }));
      const keys = columns.map((column, index) => ({ column, expression: items[index]!.column }));
      const input: Relation = { kind: 'project', input: node.input, items };
      return groupByKeys({ kind: 'aggregate', input, keys, aggregates: [] }, binder);
    }
    case 'set':
      return node.operator !== 'UNION ALL' && node.columns.some(needsKey) ? groupSetOperation(node, binder) : node;
    default:
      return node;
  }
}

function createAggregation(column: ColumnRef, name: string, arg: Expression, isDistinct = false): Aggregation {
  return { column, name, args: [arg], distinct: isDistinct, orderBy: [] };
}

function copyColumns(columns: readonly ColumnRef[]): Assignment[] {
  return columns.map((column) => ({ column, expression: column }));
}

/**
 * Groups by comparison keys. Each group outputs the minimum of its equal values, so the result does not depend on row
 * order.
 */
function groupByKeys(node: Aggregate, binder: Binder, toCandidate = (value: Expression) => value): Relation {
  if (!node.keys.some(({ column }) => needsKey(column))) return node;
  const extraAggregates: Aggregation[] = [];
  const keyColumns = new Map<number, ColumnRef>();
  const outputValues = new Map<number, Expression>();
  const keys = node.keys.map(({ column, expression }): Assignment => {
    if (!needsKey(column)) return { column, expression };
    const key = toComparisonKey(expression, column.type);
    const [keyColumn, minValue, isRolledUp] = [
      binder.createColumn(key.type),
      binder.createColumn(column.type),
      binder.createColumn(INT),
    ];
    keyColumns.set(column.id, keyColumn);
    extraAggregates.push(createAggregation(minValue, 'min', toCandidate(expression)));
    if (node.sets) extraAggregates.push(createAggregation(isRolledUp, 'grouping', keyColumn));
    outputValues.set(
      column.id,
      node.sets
        ? createCall('GROUP_VALUE', column.type, 'CASE WHEN $2 = 0 THEN $1 END', [minValue, isRolledUp])
        : minValue,
    );
    return { column: keyColumn, expression: key };
  });
  const aggregates = node.aggregates.map((aggregation) => {
    const keyColumn = aggregation.name === 'grouping' && keyColumns.get((aggregation.args[0] as ColumnRef).id);
    return keyColumn ? { ...aggregation, args: [keyColumn] } : aggregation;
  });
  return {
    kind: 'project',
    input: { ...node, keys, aggregates: [...aggregates, ...extraAggregates] },
    items: getOutputColumns(node).map((column) => ({ column, expression: outputValues.get(column.id) ?? column })),
  };
}

/**
 * Implements a set operation by grouping the rows of all inputs. `EXCEPT` and `INTERSECT` then filter each group by the
 * indexes of the inputs that contain it.
 */
function groupSetOperation({ operator, inputs, columns }: SetOperation, binder: Binder): Relation {
  const [inputIndex, membership] = [binder.createColumn(INT), binder.createColumn(INT)];
  const keys = columns.map((column) => ({ column, expression: binder.createColumn(column.type) }));
  const allRows: Relation = {
    kind: 'set',
    operator: 'UNION ALL',
    columns: [...keys.map(({ expression }) => expression), inputIndex],
    inputs: inputs.map((input, index) => ({
      kind: 'project',
      input,
      items: [
        ...copyColumns(getOutputColumns(input)),
        { column: binder.createColumn(INT), expression: createIntegerLiteral(index) },
      ],
    })),
  };
  if (operator === 'UNION') return groupByKeys({ kind: 'aggregate', input: allRows, keys, aggregates: [] }, binder);
  const isExcept = operator === 'EXCEPT';
  const aggregates = [createAggregation(membership, isExcept ? 'max' : 'count', inputIndex, !isExcept)];
  const groups = groupByKeys({ kind: 'aggregate', input: allRows, keys, aggregates }, binder, (value) =>
    createCall('GROUP_VALUE', value.type, 'CASE WHEN $2 = 0 THEN $1 END', [value, inputIndex]),
  );
  const input = applyFilter(groups, [
    buildComparison('=', membership, createIntegerLiteral(isExcept ? 0 : inputs.length)),
  ]);
  return { kind: 'project', input, items: copyColumns(columns) };
}
