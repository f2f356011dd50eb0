import { toComparisonKey } from '../semantics/compare.ts';
import { applyFilter, combineConjuncts, createCall, createPredicate } from '../tree/build.ts';
import type { Expression, Relation } from '../tree/nodes.ts';
import { PREDICATE } from '../tree/types.ts';
import { collectExpressionNodes, getOutputColumns, isVolatile, substituteColumns } from '../tree/walk.ts';

/**
 * Builds `EXISTS (relation)`. An `INTERSECT` or `EXCEPT` with a `SELECT` that has no `FROM` is the idiom for an equality
 * under which NULL equals NULL. It is built as that equality, which DuckDB can use as the key of a hash join.
 */
export function buildExists(relation: Relation): Expression {
  if (relation.kind !== 'set' || relation.inputs.length !== 2 || relation.operator.startsWith('UNION'))
    return createExists(relation);
  const { operator, inputs, columns } = relation;
  const isSwapped = operator === 'INTERSECT' && !findSingleRow(inputs[0]!);
  const [first, second] = (isSwapped ? inputs.toReversed() : inputs) as [Relation, Relation];
  const [firstRow, secondRow] = [findSingleRow(first), findSingleRow(second)];
  if (!firstRow) return createExists(relation);

  const secondValues = secondRow ?? getOutputColumns(second);
  const equalities = columns.map(({ type }, index) =>
    createCall(
      'IS NOT DISTINCT FROM',
      PREDICATE,
      '($1 IS NOT DISTINCT FROM $2)',
      [firstRow[index]!, secondValues[index]!].map((value) => toComparisonKey(value, type)),
    ),
  );
  const hasMatch = secondRow
    ? combineConjuncts(equalities)!
    : createExists({ kind: 'project', input: applyFilter(second, equalities), items: [] });
  return operator === 'INTERSECT' ? hasMatch : createPredicate('not', [hasMatch]);
}

function createExists(relation: Relation): Expression {
  return { kind: 'exists', args: [], relation, type: PREDICATE };
}

/** Returns the values of a `SELECT` without `FROM` or `WHERE`, unless one has a subquery or a volatile call. */
function findSingleRow(node: Relation): readonly Expression[] | undefined {
  if (node.kind === 'values') return node.columns.length === 0 && node.rows.length === 1 ? [] : undefined;
  const inputRow = node.kind === 'project' ? findSingleRow(node.input) : undefined;
  if (node.kind !== 'project' || !inputRow) return undefined;
  const definitions = new Map(getOutputColumns(node.input).map(({ id }, index) => [id, inputRow[index]!]));
  // Substituting into anything but a conversion could multiply the size of the tree.
  const isConversion = (value: Expression): boolean =>
    value.kind === 'column' || (value.kind === 'call' && value.name === 'CONVERT' && value.args[0]!.kind === 'column');
  if (definitions.size > 0 && !node.items.every(({ expression }) => isConversion(expression))) return undefined;
  const row = node.items.map(({ expression }) => substituteColumns(expression, definitions));
  return row.some((value) => isVolatile(value) || collectExpressionNodes(value).relations.length > 0) ? undefined : row;
}
