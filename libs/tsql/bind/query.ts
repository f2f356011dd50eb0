import { QUERY_DEPTH } from '../limits.ts';
import { throwInvalidQuery, runAtPosition } from '../errors.ts';
import { coerceValue, getCommonType } from '../semantics/convert.ts';
import { getTextValue } from '../semantics/literals.ts';
import type * as syntax from '../syntax/tree.ts';
import type { ColumnRef, Expression, Relation } from '../tree/nodes.ts';
import { toDuckDbType, INT, isTemporal, getTypeName, type SqlType } from '../tree/types.ts';
import { getChildren, collectRelationNodes } from '../tree/walk.ts';
import { type Binder, type Context, type CteScope, buildProjection, isSameName, type BoundTable } from './context.ts';
import { applyColumnNames } from './names.ts';
import { bindPaging } from './paging.ts';
import { bindSelect, resolveOutputReference } from './select.ts';
import { bindSerialization } from './serialization.ts';

const NO_PAGING: syntax.Paging = { orderBy: [] };

export function bindQuery(query: syntax.Query, context: Context): BoundTable {
  const { serialization } = query;
  const table = bindRows(query, context);
  return serialization
    ? runAtPosition(query.position, () => bindSerialization(table, serialization, context.binder))
    : table;
}

function bindRows(query: syntax.Query, outerContext: Context): BoundTable {
  return runAtPosition(query.position, () =>
    outerContext.binder.runNested(QUERY_DEPTH, () => {
      let context: Context = { ...outerContext, aggregates: undefined, windows: undefined };
      const names = new Set<string>();
      for (const cte of query.ctes) {
        const name = cte.name.text.toLowerCase();
        if (names.has(name))
          runAtPosition(cte.name.position, () =>
            throwInvalidQuery(`Two CTEs are named "${cte.name.text}".`, 'Rename one.'),
          );
        names.add(name);
        const definingContext = context;
        context = {
          ...context,
          ctes: {
            name,
            expand: () => runAtPosition(cte.name.position, () => bindCte(cte, definingContext)),
            outer: context.ctes,
          },
        };
      }
      if (query.body.kind === 'select') return bindSelect(query.body, query, context);
      const { relation, columns } = bindBody(query.body, context);
      const items = columns.map(({ name, column }) => ({ name, expression: column }));
      const keys = query.orderBy.map(({ expression: node, descending }) => {
        const unqualifiedNode = node.kind === 'name' ? { ...node, parts: node.parts.slice(-1) } : node;
        const expression = runAtPosition(
          node.position,
          () =>
            resolveOutputReference(unqualifiedNode, items) ??
            throwInvalidQuery(
              'After a set operation, ORDER BY takes only result columns.',
              'Use a name from the first SELECT, or a position.',
            ),
        );
        return { expression, descending };
      });
      return { relation: bindPaging(relation, keys, query, undefined, context), columns };
    }),
  );
}

function bindBody(body: syntax.Body, context: Context): BoundTable {
  if (body.kind === 'query') return bindQuery(body, context);
  return runAtPosition(body.position, () => {
    if (body.kind === 'select') return bindSelect(body, NO_PAGING, context);
    return buildSetOperation(
      body.operator,
      context.binder.runNested(1, () => body.inputs.map((input) => bindBody(input, context))),
      context.binder,
    );
  });
}

function buildSetOperation(
  operator: syntax.SetOperation['operator'],
  tables: readonly BoundTable[],
  binder: Binder,
): BoundTable {
  const [firstTable] = tables as [BoundTable];
  if (tables.length === 1) return firstTable;
  for (const table of tables) assertSameColumnCount(table, firstTable);
  const types = firstTable.columns.map((_, index) =>
    getCommonType(tables.map((table) => getTypingExpression(table, index))),
  );
  const columns = types.map((type) => binder.createColumn(type));
  const inputs = tables.map((table) => coerceColumns(table, types, binder));
  return { relation: { kind: 'set', operator, inputs, columns }, columns: replaceColumns(firstTable, columns) };
}

/**
 * Returns the expression that determines the type of column `index`: the selected literal if there is one, so that the
 * 1 in `SELECT 1 UNION SELECT 2.5` counts as one digit, and otherwise the column.
 */
function getTypingExpression({ relation, columns }: BoundTable, index: number): Expression {
  const selectedExpression = relation.kind === 'project' ? relation.items[index]?.expression : undefined;
  return selectedExpression?.kind === 'literal' ? selectedExpression : columns[index]!.column;
}

function assertSameColumnCount(table: BoundTable, firstTable: BoundTable): void {
  if (table.columns.length === firstTable.columns.length) return;
  throwInvalidQuery(
    `One query has ${firstTable.columns.length} columns and another has ${table.columns.length}.`,
    'Select the same number of columns in each query.',
  );
}

function coerceColumns({ relation, columns }: BoundTable, types: readonly SqlType[], binder: Binder): Relation {
  const items = columns.map(({ name, column }, index) => ({ name, expression: coerceValue(column, types[index]!) }));
  const needsNoProjection =
    relation.kind === 'project' && items.every(({ expression }) => expression.kind === 'column');
  return needsNoProjection ? relation : buildProjection(binder, relation, items).relation;
}

function replaceColumns(table: BoundTable, columns: readonly ColumnRef[]): BoundTable['columns'] {
  return table.columns.map(({ name }, index) => ({ name, column: columns[index]! }));
}

/**
 * Binds a CTE. In a UNION ALL, the members from the first self-reference onwards are recursive, and the earlier ones
 * are the anchor.
 */
function bindCte({ name, columnNames, query }: syntax.Cte, context: Context): BoundTable {
  const { binder } = context;
  const withCte = (expand: CteScope['expand']): Context => ({
    ...context,
    ctes: { name: name.text, expand, outer: context.ctes },
  });
  const members = query.body.kind === 'set' && query.body.operator === 'UNION ALL' ? query.body.inputs : [];
  const firstStep = members.findIndex((member) => referencesTable(member, name.text));
  if (firstStep < 1 || query.ctes.length > 0 || query.orderBy.length > 0 || query.serialization) {
    const rejectSelfReference = (): never =>
      throwInvalidQuery(
        `The CTE "${name.text}" refers to itself outside a recursive member.`,
        'Write anchor UNION ALL recursive member. For a table of the same name, add dbo.',
      );
    return applyColumnNames(bindQuery(query, withCte(rejectSelfReference)), columnNames);
  }
  return binder.runNested(QUERY_DEPTH * 2, () => {
    const anchor = applyColumnNames(
      buildSetOperation(
        'UNION ALL',
        members.slice(0, firstStep).map((member) => bindBody(member, context)),
        binder,
      ),
      columnNames,
    );
    let types = anchor.columns.map(({ column: { type } }): SqlType =>
      type.kind === 'null' ? INT : { ...type, length: undefined },
    );
    const id = binder.allocateId();
    const createColumns = (): ColumnRef[] => types.map((type) => binder.createColumn(type));
    const recursiveContext = withCte(() => {
      const columns = createColumns();
      return { relation: { kind: 'previous', id, columns }, columns: replaceColumns(anchor, columns) };
    });
    // A date parameter is bound as text, so a text literal in the anchor takes the date type that the recursive member
    // produces.
    const isText = (index: number): boolean => getTextValue(getTypingExpression(anchor, index)) !== undefined;
    if (types.some((_, index) => isText(index))) {
      const stepTypes = bindBody(members[firstStep]!, recursiveContext).columns.map(({ column }) => column.type);
      types = types.map((type, index) =>
        isText(index) && isTemporal(stepTypes[index] ?? type) ? stepTypes[index]! : type,
      );
    }
    const steps = members
      .slice(firstStep)
      .map((member) =>
        runAtPosition(member.position, () =>
          validateRecursiveMember(bindBody(member, recursiveContext), anchor, types, id),
        ),
      );
    const columns = createColumns();
    const step = coerceColumns(buildSetOperation('UNION ALL', steps, binder), types, binder);
    return {
      relation: {
        kind: 'recursion',
        id,
        columns,
        anchor: coerceColumns(anchor, types, binder),
        step,
        maxIterations: context.maxRecursion,
      },
      columns: replaceColumns(anchor, columns),
    };
  });
}

function referencesTable(node: unknown, name: string): boolean {
  if (typeof node !== 'object' || node === null) return false;
  const source = node as syntax.Source;
  if (source.kind === 'table') return source.parts.length === 1 && isSameName(source.parts[0]!, name);
  return Object.values(node).some((part) => referencesTable(part, name));
}

function validateRecursiveMember(
  step: BoundTable,
  anchor: BoundTable,
  types: readonly SqlType[],
  id: number,
): BoundTable {
  assertSameColumnCount(step, anchor);
  const isPrevious = (node: Relation): boolean => node.kind === 'previous' && node.id === id;
  // SQL Server recurses one row at a time and DuckDB one iteration at a time. They agree only if no row depends on
  // another row of its iteration.
  const readsPreviousDirectly = (node: Relation): boolean =>
    isPrevious(node) ||
    (['project', 'filter', 'join'].includes(node.kind) && getChildren(node).relations.some(readsPreviousDirectly));
  if (
    collectRelationNodes(step.relation).relations.filter(isPrevious).length !== 1 ||
    !readsPreviousDirectly(step.relation)
  ) {
    throwInvalidQuery(
      'A recursive member must read its CTE once, in FROM, with no grouping, DISTINCT, TOP or window function.',
      'Apply those to the result of the CTE.',
    );
  }
  for (const [index, { name, column }] of anchor.columns.entries()) {
    const type = types[index]!;
    const widerType = getCommonType([{ ...column, type }, getTypingExpression(step, index)]);
    if (toDuckDbType(widerType) === toDuckDbType(type)) continue;
    throwInvalidQuery(
      `The column "${name}" is ${getTypeName(type)} in the anchor and ${getTypeName(widerType)} in the recursive member.`,
      'CAST both to one type.',
    );
  }
  return step;
}
