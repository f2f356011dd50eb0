import { isDeepStrictEqual } from 'node:util';
import { getArity, type FunctionDefinition, type Invocation } from '../functions/definition.ts';
import { findFunction } from '../functions/families.ts';
import { throwInvalidQuery, throwUnsupportedFeature } from '../errors.ts';
import type * as syntax from '../syntax/tree.ts';
import { createTextLiteral } from '../tree/build.ts';
import type { Aggregation, Expression, SortKey } from '../tree/nodes.ts';
import type { SqlType } from '../tree/types.ts';
import { listReferencedColumns, collectExpressionNodes } from '../tree/walk.ts';
import { type Context, isSameName } from './context.ts';

export function bindCall(node: syntax.Call, context: Context): Expression {
  const definition = findFunction(node.name);
  const windowSpec = node.over && resolveWindow(node.over, context.namedWindows ?? []);
  validateCall(node, definition, windowSpec);
  const { binder } = context;
  const argumentContext: Context = definition.role
    ? { ...context, windows: undefined, aggregates: windowSpec && context.aggregates }
    : context;
  const isCountStar =
    node.name.startsWith('COUNT') && node.args[0]?.kind === 'star' && !node.modifiers.includes('DISTINCT');
  const args = (isCountStar ? [] : node.args).map((arg, index) => {
    if (index === definition.keywordIndex) return bindKeyword(arg);
    return (index === 0 && definition.startsWithCondition ? binder.rules.bindCondition : binder.rules.bindValue)(
      arg,
      argumentContext,
    );
  });
  const bindSortKeys = (keys: readonly syntax.Ordering[]): SortKey[] =>
    keys.map(({ expression, descending }) => ({
      expression: binder.rules.bindValue(expression, argumentContext),
      descending,
    }));
  const window = windowSpec && {
    partitionBy: windowSpec.partitionBy.map((key) => binder.rules.bindValue(key, argumentContext)),
    orderBy: bindSortKeys(windowSpec.orderBy),
    frame: windowSpec.frame,
    ignoreNulls: node.modifiers.includes('IGNORE NULLS'),
  };
  const collectAggregate: Invocation['collect'] = (name, type, args, orderBy = []) => {
    const aggregation = { name, args, orderBy, distinct: node.modifiers.includes('DISTINCT') };
    for (const arg of [
      ...args,
      ...(window?.partitionBy ?? []),
      ...(window?.orderBy ?? []).map((key) => key.expression),
    ])
      binder.countCopies(arg, 1);
    if (window)
      return registerAggregation(
        context.windows ?? throwMisplacedCall(node, 'the select list and ORDER BY'),
        { ...aggregation, ...window },
        type,
        context,
      );
    assertNotOuterAggregate(node, args, context);
    return registerAggregation(
      context.aggregates ?? throwMisplacedCall(node, 'the select list, HAVING and ORDER BY'),
      aggregation,
      type,
      context,
    );
  };
  const withinGroup = bindSortKeys(node.withinGroup ?? []);
  return definition.bind(
    {
      name: node.name,
      args,
      modifiers: node.modifiers,
      withinGroup,
      getNow: () => binder.options.now,
      collect: collectAggregate,
    },
    ...args,
  );
}

/** Adds `aggregation` to `calls` and returns its output column. Identical calls share one column. */
export function registerAggregation<T extends Aggregation>(
  calls: T[],
  aggregation: Omit<T, 'column'>,
  type: SqlType,
  { binder }: Context,
): Expression {
  binder.countNodes(Math.floor(calls.length / 10));
  const existingCall = calls.find(
    ({ column, ...otherAggregation }) =>
      column.type.kind === type.kind && isDeepStrictEqual(otherAggregation, aggregation),
  );
  if (existingCall) return existingCall.column;
  const column = binder.createColumn(type);
  calls.push({ ...aggregation, column } as T);
  return column;
}

function throwMisplacedCall({ name }: syntax.Call, allowedClauses: string): never {
  throwInvalidQuery(
    `${name} cannot be used here.`,
    `${name} is allowed only in ${allowedClauses}, and cannot be nested in a function of the same kind. Compute it in a derived table first.`,
  );
}

/** In SQL, an aggregate over only outer-query columns belongs to the outer query. That form is not supported. */
function assertNotOuterAggregate({ name }: syntax.Call, args: readonly Expression[], { scope }: Context): void {
  if (!scope?.outer || args.some((arg) => collectExpressionNodes(arg).relations.length > 0)) return;
  const localIds = new Set(scope.ranges.flatMap((range) => range.columns.map(({ column }) => column.id)));
  const referencedColumns = args.flatMap(listReferencedColumns);
  if (referencedColumns.length > 0 && !referencedColumns.some(({ id }) => localIds.has(id)))
    throwUnsupportedFeature(`${name} of an outer query's columns`, 'Compute it in that query, in a derived table.');
}

function bindKeyword(node: syntax.Expression): Expression {
  if (node.kind === 'name') return createTextLiteral(node.parts.join('.'));
  return node.kind === 'string'
    ? createTextLiteral(node.text)
    : throwInvalidQuery('This argument must be a keyword.', 'Write a bare word, such as month for a date part.');
}

function validateCall(node: syntax.Call, definition: FunctionDefinition, windowSpec: syntax.Window | undefined): void {
  const { name } = node;
  const { min, max } = getArity(definition);
  const usage = `Write ${name}(${definition.parameters}).`;
  if (node.args.length < min || node.args.length > Math.min(max, 254))
    throwInvalidQuery(`${name} does not take ${node.args.length} arguments.`, usage);
  const usedModifiers = [
    ...node.modifiers,
    ...(node.withinGroup ? ['WITHIN GROUP'] : []),
    ...(windowSpec?.frame ? ['FRAME'] : []),
  ];
  const unsupportedModifier = usedModifiers.find((modifier) => !definition.modifiers?.includes(modifier));
  if (unsupportedModifier)
    throwInvalidQuery(
      `${name} does not take ${unsupportedModifier === 'FRAME' ? 'ROWS or RANGE' : unsupportedModifier}.`,
      usage,
    );
  const { role } = definition;
  if (windowSpec && (!role || (role === 'aggregate' && !definition.modifiers?.includes('FRAME'))))
    throwInvalidQuery(`${name} does not take OVER.`, usage);
  if (!windowSpec && role && role !== 'aggregate') throwInvalidQuery(`${name} needs an OVER clause.`, 'Add OVER (…).');
  const isOrdered = windowSpec !== undefined && windowSpec.orderBy.length > 0;
  if (!isOrdered && (role === 'ranking' || windowSpec?.frame))
    throwInvalidQuery(`The window of ${name} needs an order.`, 'Add ORDER BY inside OVER (…).');
  if (isOrdered && role === 'window')
    throwInvalidQuery(`The OVER clause of ${name} cannot have ORDER BY.`, 'Put it in WITHIN GROUP (ORDER BY …).');
}

function resolveWindow(window: syntax.Window, namedWindows: syntax.Select['windows']): syntax.Window {
  let [resolvedWindow, remainingWindows] = [window, namedWindows];
  while (resolvedWindow.base) {
    const { text } = resolvedWindow.base;
    const entry =
      remainingWindows.find(({ name }) => isSameName(name.text, text)) ??
      throwInvalidQuery(`There is no window "${text}".`, 'Define it in the WINDOW clause, and not in terms of itself.');
    const base = entry.window;
    const partitionBy = [...resolvedWindow.partitionBy, ...base.partitionBy];
    const overlaps = (['partitionBy', 'orderBy'] as const).some(
      (part) => resolvedWindow[part].length > 0 && base[part].length > 0,
    );
    if (overlaps || (resolvedWindow.frame && base.frame))
      throwInvalidQuery(
        `Window "${text}" already defines this PARTITION BY, ORDER BY or frame clause.`,
        'Add only the clauses that the named window omits.',
      );
    resolvedWindow = {
      base: base.base,
      partitionBy,
      orderBy: [...resolvedWindow.orderBy, ...base.orderBy],
      frame: resolvedWindow.frame ?? base.frame,
    };
    remainingWindows = remainingWindows.filter((other) => other !== entry);
  }
  return resolvedWindow;
}
