import { throwInvalidQuery, runAtPosition, type Position } from '../errors.ts';
import type * as syntax from '../syntax/tree.ts';
import type { Aggregate, Aggregation, Assignment, Expression } from '../tree/nodes.ts';
import { listReferencedColumns, isSameExpression, mapExpression, type Mapper, mapRelation } from '../tree/walk.ts';
import type { Context } from './context.ts';
import type { BoundFrom } from './sources.ts';

const MAX_GROUP_KEYS = 1024;

export interface Grouping {
  readonly relation: Aggregate;
  /** Rewrites expressions that were bound against the input rows to reference the grouping keys instead. */
  readonly regroup: Mapper;
}

export function bindGrouping(
  select: syntax.Select,
  from: BoundFrom,
  calls: readonly Aggregation[],
  context: Context,
): Grouping {
  const { binder } = context;
  const keys: Assignment[] = [];
  const findKey = (expression: Expression): Assignment | undefined =>
    keys.find((key) => isSameExpression(key.expression, expression));
  const indexes = new Map<syntax.Expression, number>();
  const bindKey = (node: syntax.Expression): number => {
    const expression = binder.rules.bindValue(node, context);
    if (listReferencedColumns(expression).length === 0) {
      runAtPosition(node.position, () =>
        throwInvalidQuery(
          'GROUP BY takes expressions of columns, not positions or constants.',
          'Repeat the expression from the select list.',
        ),
      );
    }
    if (keys.length === MAX_GROUP_KEYS)
      throwInvalidQuery(`GROUP BY takes at most ${MAX_GROUP_KEYS} expressions.`, 'Group by fewer expressions.');
    if (!findKey(expression)) keys.push({ column: binder.createColumn(expression.type), expression });
    indexes.set(node, keys.indexOf(findKey(expression)!));
    return indexes.get(node)!;
  };
  const sets = (select.groupBy ?? [[]]).map((set) => [
    ...new Set(set.map((node) => indexes.get(node) ?? bindKey(node))),
  ]);

  const names = new Map(from.ranges.flatMap((range) => range.columns.map(({ name, column }) => [column.id, name])));
  const getPosition = (expression: Expression): Position => binder.positions.get(expression) ?? select.position;
  const groupingMapper: Mapper = {
    relation: (node) => mapRelation(node, groupingMapper),
    expression: (node) => {
      const key = findKey(node);
      if (key) return key.column;
      if (node.kind !== 'column' || !names.has(node.id)) return mapExpression(node, groupingMapper);
      const detail = `The column "${names.get(node.id)}" is neither in GROUP BY nor inside an aggregate.`;
      return runAtPosition(getPosition(node), () =>
        throwInvalidQuery(detail, 'Add it to GROUP BY, or use MIN or MAX of it.'),
      );
    },
  };
  // The argument of GROUPING becomes the aggregate's output column for that key.
  const aggregates = calls.map((call) => {
    if (call.name !== 'grouping') return call;
    const key =
      findKey(call.args[0]!) ??
      throwInvalidQuery(
        'GROUPING takes an expression from GROUP BY.',
        'Write the expression exactly as it appears in GROUP BY.',
      );
    return { ...call, args: [key.column] };
  });
  return {
    regroup: groupingMapper,
    relation: { kind: 'aggregate', input: from.relation, keys, sets: sets.length > 1 ? sets : undefined, aggregates },
  };
}
