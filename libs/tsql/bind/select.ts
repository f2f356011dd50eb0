import { throwInvalidQuery, runAtPosition } from '../errors.ts';
import { buildComparison } from '../semantics/compare.ts';
import type * as syntax from '../syntax/tree.ts';
import { createIntegerLiteral } from '../tree/build.ts';
import type { Aggregation, Expression, Relation, WindowFunction } from '../tree/nodes.ts';
import { BIGINT } from '../tree/types.ts';
import { isSameExpression, mapRelation } from '../tree/walk.ts';
import { registerAggregation } from './calls.ts';
import { type Context, type SelectItem, buildProjection, isSameName, type BoundTable } from './context.ts';
import { bindGrouping } from './grouping.ts';
import { findRange } from './names.ts';
import { bindPaging } from './paging.ts';
import { bindSource, type BoundFrom, withScope } from './sources.ts';

// The same limit as in SQL Server.
const MAX_COLUMNS = 4096;
const ONE_ROW: Relation = { kind: 'values', columns: [], rows: [[]] };

export function bindSelect(select: syntax.Select, paging: syntax.Paging, outerContext: Context): BoundTable {
  const { binder } = outerContext;
  const from: BoundFrom = select.from ? bindSource(select.from, outerContext) : { relation: ONE_ROW, ranges: [] };
  const rowContext = withScope(outerContext, from.ranges);
  let relation = applyCondition(from.relation, select.where && binder.rules.bindCondition(select.where, rowContext));

  const aggregates: Aggregation[] = [];
  const windows: WindowFunction[] = [];
  const context: Context = { ...rowContext, aggregates, windows, namedWindows: select.windows };
  const selectedItems = select.items.flatMap((item) => bindSelectItem(item, context));
  if (selectedItems.length + paging.orderBy.length > MAX_COLUMNS)
    throwInvalidQuery(`A query has at most ${MAX_COLUMNS} columns.`, 'Select fewer.');
  const having = select.having && binder.rules.bindCondition(select.having, { ...rowContext, aggregates });
  let items = [...selectedItems];
  const order = paging.orderBy.map(({ expression: node, descending }) =>
    runAtPosition(node.position, () => {
      const expression = resolveOutputReference(node, selectedItems) ?? binder.rules.bindValue(node, context);
      const index = items.findIndex((item) => isSameExpression(item.expression, expression));
      if (index < 0 && select.distinct)
        throwInvalidQuery('With DISTINCT, ORDER BY takes only what is selected.', 'Add it to the select list.');
      return { index: index < 0 ? items.push({ name: '', expression }) - 1 : index, descending };
    }),
  );

  // In SQL Server, GROUP BY over no rows returns no groups. DuckDB would still return the grand total, so that row is
  // filtered out.
  const rowCount =
    select.groupBy?.some((set) => set.length === 0) &&
    registerAggregation(aggregates, { name: 'count', args: [], orderBy: [], distinct: false }, BIGINT, context);
  const grouping =
    select.groupBy || having || aggregates.length > 0
      ? bindGrouping(select, { ...from, relation }, aggregates, rowContext)
      : undefined;
  if (grouping) {
    const { expression } = grouping.regroup;
    relation = applyCondition(
      grouping.relation,
      rowCount ? buildComparison('>', rowCount, createIntegerLiteral(0)) : undefined,
    );
    relation = applyCondition(relation, having && expression(having));
    items = items.map((item) => ({ ...item, expression: expression(item.expression) }));
  }
  if (windows.length > 0) {
    relation = { kind: 'window', input: relation, functions: windows };
    if (grouping)
      relation = mapRelation(relation, { relation: (input) => input, expression: grouping.regroup.expression });
  }
  const { relation: projection, columns } = buildProjection(binder, relation, items);
  const keys = order.map(({ index, descending }) => ({ expression: columns[index]!.column, descending }));
  return {
    relation: bindPaging(
      select.distinct ? { kind: 'distinct', input: projection } : projection,
      keys,
      paging,
      select.top,
      outerContext,
    ),
    columns: columns.slice(0, selectedItems.length),
  };
}

function applyCondition(input: Relation, condition: Expression | undefined): Relation {
  return condition ? { kind: 'filter', input, condition } : input;
}

function bindSelectItem({ expression, alias }: syntax.Select['items'][number], context: Context): SelectItem[] {
  if (expression.kind !== 'star' || alias !== undefined) {
    return [
      { name: alias ?? getImplicitName(expression), expression: context.binder.rules.bindValue(expression, context) },
    ];
  }
  return runAtPosition(expression.position, () => {
    const ranges =
      expression.parts.length > 0 ? [findRange(context.scope, expression.parts)] : (context.scope?.ranges ?? []);
    const items = ranges.flatMap((range) => range.columns.map(({ name, column }) => ({ name, expression: column })));
    context.binder.countNodes(items.length);
    return items.length > 0
      ? items
      : throwInvalidQuery('There are no columns for * to select.', 'Add a FROM clause, with a table that has columns.');
  });
}

function getImplicitName(node: syntax.Expression): string {
  return node.kind === 'name' ? node.parts.at(-1)! : '';
}

/**
 * Resolves an ORDER BY item that is the position or the name of a result column. Returns undefined for other
 * expressions.
 */
export function resolveOutputReference(node: syntax.Expression, items: readonly SelectItem[]): Expression | undefined {
  if (node.kind === 'number') {
    return (
      items[Number(node.text) - 1]?.expression ??
      throwInvalidQuery(`There is no column at position ${node.text}.`, `Use 1 to ${items.length}.`)
    );
  }
  if (['string', 'nstring', 'parameter'].includes(node.kind))
    throwInvalidQuery('ORDER BY cannot take a constant.', 'Name a column, or choose one with CASE.');
  if (node.kind !== 'name' || node.parts.length > 1) return undefined;
  const [match, ...otherMatches] = items.filter(({ name }) => isSameName(name, node.parts[0]!));
  if (otherMatches.some((otherMatch) => !isSameExpression(otherMatch.expression, match!.expression))) {
    throwInvalidQuery(
      `The column name "${node.parts[0]}" is ambiguous.`,
      'Qualify it, or use distinct column aliases.',
    );
  }
  return match?.expression;
}
