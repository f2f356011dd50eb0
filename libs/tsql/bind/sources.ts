import { findTableFunction } from '../functions/table.ts';
import { throwInvalidQuery, runAtPosition, throwQueryError } from '../errors.ts';
import { unifyTypes } from '../semantics/convert.ts';
import { parseStatement } from '../syntax/parse.ts';
import type * as syntax from '../syntax/tree.ts';
import type { Relation } from '../tree/nodes.ts';
import { INTERNAL, toSqlType } from '../tree/types.ts';
import {
  type CatalogEntry,
  type Context,
  buildProjection,
  type RangeVariable,
  isSameName,
  type BoundTable,
} from './context.ts';
import { assignUniqueNames, applyColumnNames, resolveTableName, stripDefaultSchema } from './names.ts';
import { bindPivot, bindUnpivot } from './pivot.ts';
import { bindSystemView } from './system-views.ts';
import { createStatementContext } from './variables.ts';

type NamedTable = Extract<syntax.Source, { kind: 'table' }>;

export interface BoundFrom {
  readonly relation: Relation;
  readonly ranges: readonly RangeVariable[];
}

export function withScope(context: Context, ranges: readonly RangeVariable[]): Context {
  return { ...context, scope: { ranges, outer: context.scope } };
}

export function bindSource(node: syntax.Source, context: Context): BoundFrom {
  return runAtPosition(node.position, () =>
    context.binder.runNested(1, () => {
      if (node.kind === 'join') return bindJoin(node, context);
      if (node.kind === 'table') return bindNamedTable(node, context);
      const { relation, columns } = applyColumnNames(bindTableSource(node, context), node.columnNames);
      return { relation, ranges: [{ name: node.alias?.text ?? '', columns }] };
    }),
  );
}

function bindJoin(node: syntax.Join, context: Context): BoundFrom {
  const left = bindSource(node.left, context);
  const right = bindSource(node.right, node.lateral ? withScope(context, left.ranges) : context);
  const duplicate = right.ranges.find(
    ({ name }) => name !== '' && left.ranges.some((range) => isSameName(range.name, name)),
  );
  if (duplicate)
    throwInvalidQuery(
      `"${duplicate.name}" names two tables in this FROM clause.`,
      'Use a distinct alias for each table.',
    );
  const ranges = [...left.ranges, ...right.ranges];
  const joinCondition = node.on && context.binder.rules.bindCondition(node.on, withScope(context, ranges));
  return {
    ranges,
    relation: {
      kind: 'join',
      type: node.type,
      lateral: node.lateral,
      left: left.relation,
      right: right.relation,
      on: joinCondition,
    },
  };
}

function bindTableSource(node: Exclude<syntax.Source, syntax.Join | NamedTable>, context: Context): BoundTable {
  switch (node.kind) {
    case 'derived':
      return context.binder.rules.bindQuery(node.query, context);
    case 'values':
      return bindValuesClause(node.rows, context);
    case 'function':
      return bindTableFunction(node, context);
    case 'pivot':
    case 'unpivot': {
      const { relation, ranges } = bindSource(node.input, context);
      const input = { relation, columns: ranges.flatMap((range) => range.columns) };
      const inputContext = withScope(context, ranges);
      return node.kind === 'pivot' ? bindPivot(node, input, inputContext) : bindUnpivot(node, input, inputContext);
    }
  }
}

function bindNamedTable({ parts, alias }: NamedTable, context: Context): BoundFrom {
  const name = stripDefaultSchema(parts);
  const toBoundFrom = (table: BoundTable, shortNames?: string[]): BoundFrom => {
    const { relation, columns } = applyColumnNames(table);
    return { relation, ranges: [alias ? { name: alias.text, columns } : { name, shortNames, columns }] };
  };
  for (let cte = context.ctes; cte && parts.length === 1; cte = cte.outer)
    if (isSameName(cte.name, name)) return toBoundFrom(cte.expand());

  const { entry, localName } = resolveTableName(parts, context);
  return toBoundFrom(
    bindCatalogEntry(entry, context),
    localName === undefined ? undefined : [localName, parts.at(-1)!],
  );
}

function bindCatalogEntry(entry: CatalogEntry, context: Context): BoundTable {
  const { binder } = context;
  if ('columnTypes' in entry) return bindSystemView(entry, binder);
  if ('sql' in entry) return bindVirtualTable(entry.name, entry.sql, context);
  const columns = entry.columns.map((source) => {
    const type = toSqlType(source);
    const isText = source.type === 'string';
    const column = binder.createColumn(
      isText ? { ...type, collation: source.collation, collationOrigin: 'column' } : type,
    );
    return { source, column };
  });
  return {
    relation: { kind: 'scan', id: binder.allocateId(), table: entry.name, columns },
    columns: columns.map(({ source, column }) => ({ name: source.name, column })),
  };
}

function bindVirtualTable(
  name: string,
  sql: string,
  { binder, virtualTables: outerVirtualTables }: Context,
): BoundTable {
  const virtualTables = [...outerVirtualTables, name];
  if (outerVirtualTables.includes(name))
    throwQueryError(
      'DEPENDENCY_CYCLE',
      `Virtual tables depend on each other: ${virtualTables.join(' → ')}.`,
      'Remove one of these references.',
    );
  binder.countTextNodes(sql);
  const statement = parseStatement(sql, binder.limits, name);
  const context = createStatementContext(statement, binder, virtualTables);
  const { relation, columns } = binder.rules.bindQuery(statement.query, context);
  return { relation: { kind: 'virtual', name, input: relation }, columns: assignUniqueNames(columns) };
}

function bindValuesClause(rowNodes: readonly (readonly syntax.Expression[])[], context: Context): BoundTable {
  const { binder } = context;
  const rows = rowNodes.map((row) => row.map((value) => binder.rules.bindValue(value, context)));
  const [firstRow = []] = rows;
  if (rows.some((row) => row.length !== firstRow.length))
    throwInvalidQuery('The rows of VALUES differ in length.', 'Specify the same number of values in each row.');
  const unifiedTypes = firstRow.map((_, index) => unifyTypes(rows.map((row) => row[index]!)));
  const columns = unifiedTypes.map(({ type }) => binder.createColumn(type));
  return {
    relation: {
      kind: 'values',
      columns,
      rows: rows.map((_, index) => unifiedTypes.map(({ values }) => values[index]!)),
    },
    columns: columns.map((column) => ({ name: '', column })),
  };
}

function bindTableFunction(node: syntax.TableFunction, context: Context): BoundTable {
  const { binder } = context;
  const column = binder.createColumn(INTERNAL);
  const args = node.args.map((arg) => binder.rules.bindValue(arg, context));
  const { list, columns } = findTableFunction(node).bind({ element: column, schema: node.schema }, ...args);
  return buildProjection(binder, { kind: 'unnest', column, list }, columns);
}
