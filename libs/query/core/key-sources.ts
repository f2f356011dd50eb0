import {
  type Assignment,
  getChildren,
  listReferencedColumns,
  splitConjuncts,
  type Expression,
  getOutputIds,
  isExact,
  isVolatile,
  collectExpressionNodes,
  type Relation,
  substituteColumns,
} from '#tsql';
import { referencesOnly } from './conjuncts.ts';

const KEY_KINDS = ['string', 'guid', 'date', 'datetime', 'datetime2'];

/**
 * The origin of a dynamic filter's keys: `value` over the rows of `leaf` that satisfy `conjuncts`. This is a superset
 * of the non-NULL values that the expression has in the rows that affect the result.
 */
export interface KeySource {
  /** A scan, or a list of values written in the query. */
  readonly leaf: Relation;
  readonly conjuncts: readonly Expression[];
  readonly value: Expression;
}

/** Traces the values that `value` has in the rows of `node` back to a leaf relation. */
export function findKeySource(value: Expression, node: Relation): KeySource | undefined {
  const isKeyType = isExact(value.type) || KEY_KINDS.includes(value.type.kind);
  return isKeyType && listReferencedColumns(value).length > 0 ? traceKeySource(node, value, []) : undefined;
}

/** `conjuncts` are true for the rows that affect the result. They may reference columns that `node` does not output. */
function traceKeySource(node: Relation, value: Expression, conjuncts: readonly Expression[]): KeySource | undefined {
  const ids = getOutputIds(node);
  if (!referencesOnly(value, ids) || !isRepeatable(value)) return undefined;
  const listLocalConjuncts = (): Expression[] =>
    conjuncts.filter((conjunct) => referencesOnly(conjunct, ids) && isRepeatable(conjunct));
  switch (node.kind) {
    case 'scan':
    case 'values':
    case 'unnest': {
      const isUncorrelated = getChildren(node).expressions.every(
        (expressionNode) => isRepeatable(expressionNode) && listReferencedColumns(expressionNode).length === 0,
      );
      return isUncorrelated ? { leaf: node, conjuncts: listLocalConjuncts(), value } : undefined;
    }
    case 'filter':
      return traceKeySource(node.input, value, [...splitConjuncts(node.condition), ...conjuncts]);
    case 'project':
      return traceThroughAssignments(node.items, node.input, value, listLocalConjuncts());
    case 'aggregate':
      return value.kind === 'column' ? traceThroughAssignments(node.keys, node.input, value, []) : undefined;
    case 'join': {
      const side = referencesOnly(value, getOutputIds(node.left)) ? 'left' : 'right';
      const isNullExtended = node.type !== side && node.type !== 'inner';
      // A function could return a non-NULL value for the NULL of a null-extended row.
      if (isNullExtended && value.kind !== 'column') return undefined;
      const mustMatch = node.on && node.type !== side && node.type !== 'full';
      return traceKeySource(node[side], value, [...(mustMatch ? splitConjuncts(node.on) : []), ...conjuncts]);
    }
    case 'sort':
    case 'window':
    case 'virtual':
      return traceKeySource(node.input, value, conjuncts);
    case 'distinct':
      return value.kind === 'column' ? traceKeySource(node.input, value, []) : undefined;
    default:
      return undefined;
  }
}

/**
 * Traces through a projection or grouping. Only plain column copies are substituted into a compound expression, which
 * could otherwise double in size at each level.
 */
function traceThroughAssignments(
  items: readonly Assignment[],
  input: Relation,
  value: Expression,
  conjuncts: readonly Expression[],
): KeySource | undefined {
  const copiedItems = items.filter(({ expression }) => expression.kind === 'column');
  const copies = new Map(copiedItems.map(({ column, expression }) => [column.id, expression]));
  const substituteCopies = (expressionNode: Expression): Expression => substituteColumns(expressionNode, copies);
  const definition = value.kind === 'column' ? items.find(({ column }) => column.id === value.id) : undefined;
  return traceKeySource(input, definition?.expression ?? substituteCopies(value), conjuncts.map(substituteCopies));
}

/** Returns whether `node` has no subquery and no volatile call, so that it can be evaluated more than once. */
export function isRepeatable(node: Expression): boolean {
  return collectExpressionNodes(node).relations.length === 0 && !isVolatile(node);
}
