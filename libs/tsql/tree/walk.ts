import { isDeepStrictEqual } from 'node:util';
import type { Aggregation, Assignment, ColumnRef, Expression, Relation, Scan, SortKey } from './nodes.ts';

export interface Mapper {
  readonly relation: (relation: Relation) => Relation;
  readonly expression: (expression: Expression) => Expression;
}

/** Returns a copy of `node` with `map` applied to its arguments and to its subquery, if any. */
export function mapExpression(node: Expression, map: Mapper): Expression {
  if (node.kind === 'column' || node.kind === 'literal') return node;
  const args = node.args.map((arg) => map.expression(arg));
  return 'relation' in node ? { ...node, args, relation: map.relation(node.relation) } : { ...node, args };
}

function mapSortKeys(keys: readonly SortKey[], map: Mapper['expression']): SortKey[] {
  return keys.map((key) => ({ ...key, expression: map(key.expression) }));
}

/** Returns a copy of `node` with the mapper applied to its direct inputs and its own expressions. */
export function mapRelation(node: Relation, { relation, expression }: Mapper): Relation {
  const mapList = (list: readonly Expression[]): Expression[] => list.map((item) => expression(item));
  const mapAssignment = (item: Assignment): Assignment => ({ ...item, expression: expression(item.expression) });
  const mapAggregation = <T extends Aggregation>(call: T): T => ({
    ...call,
    args: mapList(call.args),
    orderBy: mapSortKeys(call.orderBy, expression),
  });
  switch (node.kind) {
    case 'scan':
    case 'previous':
      return node;
    case 'values':
      return { ...node, rows: node.rows.map(mapList) };
    case 'unnest':
      return { ...node, list: expression(node.list) };
    case 'filter':
      return { ...node, input: relation(node.input), condition: expression(node.condition) };
    case 'project':
      return { ...node, input: relation(node.input), items: node.items.map(mapAssignment) };
    case 'join':
      return { ...node, left: relation(node.left), right: relation(node.right), on: node.on && expression(node.on) };
    case 'aggregate':
      return {
        ...node,
        input: relation(node.input),
        keys: node.keys.map(mapAssignment),
        aggregates: node.aggregates.map(mapAggregation),
      };
    case 'window': {
      const input = relation(node.input);
      return {
        ...node,
        input,
        functions: node.functions.map((call) => ({
          ...mapAggregation(call),
          partitionBy: mapList(call.partitionBy),
          ...(call.precedingDistance && { precedingDistance: expression(call.precedingDistance) }),
        })),
      };
    }
    case 'sort':
      return { ...node, input: relation(node.input), keys: mapSortKeys(node.keys, expression) };
    case 'distinct':
    case 'virtual':
      return { ...node, input: relation(node.input) };
    case 'set':
      return { ...node, inputs: node.inputs.map((input) => relation(input)) };
    case 'recursion':
      return { ...node, anchor: relation(node.anchor), step: relation(node.step) };
  }
}

/**
 * Returns a mapper that applies `rules` bottom-up to a whole tree, including subqueries:
 * `createRewriter(rules).relation(root)`.
 */
export function createRewriter(rules: Partial<Mapper>): Mapper {
  const { relation = (node) => node, expression = (node) => node } = rules;
  const recursiveMapper: Mapper = {
    relation: (node) => relation(mapRelation(node, recursiveMapper)),
    expression: (node) => expression(mapExpression(node, recursiveMapper)),
  };
  return recursiveMapper;
}

/** Returns `node` with each column whose id is in `replacements` replaced by the mapped expression. */
export function substituteColumns(node: Expression, replacements: ReadonlyMap<number, Expression>): Expression {
  if (replacements.size === 0) return node;
  const rewriteExpression = (part: Expression): Expression =>
    (part.kind === 'column' && replacements.get(part.id)) || part;
  return createRewriter({ expression: rewriteExpression }).expression(node);
}

interface NodeLists {
  readonly relations: Relation[];
  readonly expressions: Expression[];
}

/** Returns the direct inputs and the expressions of `node`. */
export function getChildren(node: Relation): NodeLists {
  const nodes: NodeLists = { relations: [], expressions: [] };
  const createCollector =
    <T>(list: T[]) =>
    (child: T): T => {
      list.push(child);
      return child;
    };
  mapRelation(node, { relation: createCollector(nodes.relations), expression: createCollector(nodes.expressions) });
  return nodes;
}

/** Appends `node` and all its descendants, including subqueries, to `nodes` in post-order. */
export function collectRelationNodes(node: Relation, nodes: NodeLists = { relations: [], expressions: [] }): NodeLists {
  const { relations, expressions } = getChildren(node);
  for (const input of relations) collectRelationNodes(input, nodes);
  for (const expression of expressions) collectExpressionNodes(expression, nodes);
  nodes.relations.push(node);
  return nodes;
}

/** Appends `node` and all its descendants, including subqueries, to `nodes` in post-order. */
export function collectExpressionNodes(
  node: Expression,
  nodes: NodeLists = { relations: [], expressions: [] },
): NodeLists {
  if (node.kind !== 'column' && node.kind !== 'literal') {
    for (const arg of node.args) collectExpressionNodes(arg, nodes);
    if ('relation' in node) collectRelationNodes(node.relation, nodes);
  }
  nodes.expressions.push(node);
  return nodes;
}

export function listScans(node: Relation): Scan[] {
  return collectRelationNodes(node).relations.filter((part) => part.kind === 'scan');
}

/** Returns the columns that `node` references, including those in its subqueries. */
export function listReferencedColumns(node: Expression): ColumnRef[] {
  return collectExpressionNodes(node).expressions.filter((part) => part.kind === 'column');
}

export function splitConjuncts(condition: Expression): Expression[] {
  return condition.kind === 'and' ? condition.args.flatMap(splitConjuncts) : [condition];
}

export function isSameExpression(first: Expression, second: Expression): boolean {
  return first.kind === second.kind && isDeepStrictEqual(first, second);
}

/** Returns whether `node` has a new value on each evaluation, so that it must not be moved or copied. */
export function isVolatile(node: Expression): boolean {
  return collectExpressionNodes(node).expressions.some(
    (part) => part.kind === 'call' && ['NEWID', 'RAND'].includes(part.name),
  );
}

/** Returns the output columns of `node`, in order. */
export function getOutputColumns(node: Relation): readonly ColumnRef[] {
  const getColumns = (items: readonly { readonly column: ColumnRef }[]): ColumnRef[] =>
    items.map((item) => item.column);
  switch (node.kind) {
    case 'scan':
      return getColumns(node.columns);
    case 'unnest':
      return [node.column];
    case 'project':
      return getColumns(node.items);
    case 'join':
      return [...getOutputColumns(node.left), ...getOutputColumns(node.right)];
    case 'aggregate':
      return getColumns([...node.keys, ...node.aggregates]);
    case 'window':
      return [...getOutputColumns(node.input), ...getColumns(node.functions)];
    default:
      return 'input' in node ? getOutputColumns(node.input) : node.columns;
  }
}

/** Caches `getOutputIds`, which a long chain of joins calls on every join for each equality. */
const outputIdCache = new WeakMap<Relation, ReadonlySet<number>>();

export function getOutputIds(node: Relation): ReadonlySet<number> {
  return outputIdCache.getOrInsertComputed(node, () => new Set(getOutputColumns(node).map(({ id }) => id)));
}

/** Returns the operands of each `column = column` conjunct. */
export function listColumnEqualities(conjuncts: readonly Expression[]): [ColumnRef, ColumnRef][] {
  return listEqualities(conjuncts).flatMap(([left, right]) =>
    left.kind === 'column' && right.kind === 'column' ? [[left, right]] : [],
  );
}

/** Returns the operands of each `left = right` conjunct. */
export function listEqualities(conjuncts: readonly Expression[]): [Expression, Expression][] {
  return conjuncts
    .flatMap(splitConjuncts)
    .flatMap((part) => (part.kind === 'compare' && part.operator === '=' ? [[part.args[0]!, part.args[1]!]] : []));
}
