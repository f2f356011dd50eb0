import { DEFAULT_LIMITS } from '../limits.ts';
import { runAtPosition } from '../errors.ts';
import { toUtcInstant } from '../semantics/compare.ts';
import type { Statement } from '../syntax/tree.ts';
import type { BoundQuery, Relation } from '../tree/nodes.ts';
import { DATETIME2 } from '../tree/types.ts';
import { getOutputColumns } from '../tree/walk.ts';
import { applyComparisonKeys } from './comparison-keys.ts';
import { Binder, type BindOptions, type BoundTable } from './context.ts';
import { bindCondition, bindValue } from './expressions.ts';
import { assignUniqueNames } from './names.ts';
import { bindQuery } from './query.ts';
import { assertNoShadowedParameter, createStatementContext } from './variables.ts';

/** Resolves the names and types in a parsed statement, and returns its relational tree. */
export function bindSyntaxTree(statement: Statement, options: BindOptions): BoundQuery {
  assertNoShadowedParameter(statement, options);
  const { query } = statement;
  const binder = new Binder(options, options.limits ?? DEFAULT_LIMITS, {
    bindQuery,
    bindValue,
    bindCondition,
  });
  return runAtPosition(query.position, () => {
    const { relation, columns } = convertOutputToUtc(
      bindQuery(query, createStatementContext(statement, binder, [])),
      binder,
    );
    return { root: applyComparisonKeys(relation, binder), columns: assignUniqueNames(columns) };
  });
}

/** Converts each `datetimeoffset` result column to its UTC instant, because query results carry no offsets. */
function convertOutputToUtc(table: BoundTable, binder: Binder): BoundTable {
  const instants = new Map(
    table.columns
      .filter(({ column }) => column.type.kind === 'datetimeoffset')
      .map(({ column }) => [column.id, { column: binder.createColumn(DATETIME2), expression: toUtcInstant(column) }]),
  );
  if (instants.size === 0) return table;
  const appendInstants = (input: Relation): Relation => ({
    kind: 'project',
    input,
    items: [...getOutputColumns(input).map((column) => ({ column, expression: column })), ...instants.values()],
  });
  const { relation } = table;
  return {
    relation:
      relation.kind === 'sort' ? { ...relation, input: appendInstants(relation.input) } : appendInstants(relation),
    columns: table.columns.map(({ name, column }) => ({ name, column: instants.get(column.id)?.column ?? column })),
  };
}
