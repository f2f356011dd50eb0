import { throwInvalidQuery } from '../errors.ts';
import { buildCase } from '../semantics/case.ts';
import { buildComparison } from '../semantics/compare.ts';
import { unifyTypes } from '../semantics/convert.ts';
import type * as syntax from '../syntax/tree.ts';
import { createLiteral, createPredicate } from '../tree/build.ts';
import type { Aggregation, Expression, NamedColumn, Relation } from '../tree/nodes.ts';
import { NTEXT } from '../tree/types.ts';
import { listReferencedColumns, substituteColumns } from '../tree/walk.ts';
import { type Context, buildProjection, type BoundTable } from './context.ts';
import { findColumn } from './names.ts';

function listUnreferencedColumns(input: BoundTable, expressions: readonly Expression[]): NamedColumn[] {
  const ids = new Set(expressions.flatMap(listReferencedColumns).map(({ id }) => id));
  return input.columns.filter(({ column }) => !ids.has(column.id));
}

/**
 * Binds PIVOT as a grouping by every column that the clause does not reference, with one filtered aggregate for each
 * pivoted value.
 */
export function bindPivot(node: syntax.Pivot, input: BoundTable, context: Context): BoundTable {
  const { binder } = context;
  const aggregateTemplates: Aggregation[] = [];
  const result = binder.rules.bindValue(node.aggregate, { ...context, aggregates: aggregateTemplates });
  if (
    aggregateTemplates.length === 0 ||
    aggregateTemplates.some(({ args }) => args[0]?.kind === 'literal' || args.length !== 1)
  ) {
    throwInvalidQuery('PIVOT needs an aggregate of one column.', 'Write, for example, SUM(amount) or COUNT(id).');
  }
  const key = binder.rules.bindValue(node.key, context);
  const groupColumns = listUnreferencedColumns(input, [key, ...aggregateTemplates.flatMap(({ args }) => args)]);
  const keys = groupColumns.map(({ column }) => ({ column: binder.createColumn(column.type), expression: column }));
  const aggregates: Aggregation[] = [];
  const cells = node.names.map(({ text: name }) => {
    const matches = buildComparison('=', key, createLiteral(name, NTEXT));
    const copies = new Map(aggregateTemplates.map(({ column }) => [column.id, binder.createColumn(column.type)]));
    for (const call of aggregateTemplates) {
      aggregates.push({ ...call, column: copies.get(call.column.id)!, args: [buildCase([matches], call.args)] });
    }
    binder.countCopies(result, 1);
    for (const { args } of aggregateTemplates) binder.countCopies(args[0]!, 1);
    return { name, expression: substituteColumns(result, copies) };
  });
  const groups = groupColumns.map(({ name }, index) => ({ name, expression: keys[index]!.column }));
  return buildProjection(binder, { kind: 'aggregate', input: input.relation, keys, aggregates }, [...groups, ...cells]);
}

export function bindUnpivot(node: syntax.Unpivot, input: BoundTable, { binder, scope }: Context): BoundTable {
  const sources = node.names.map(({ text }) => findColumn(scope, [text]));
  const { type, values } = unifyTypes(sources.map(({ column }) => column));
  const [value, key] = [binder.createColumn(type), binder.createColumn(NTEXT)];
  const right: Relation = {
    kind: 'values',
    columns: [value, key],
    rows: values.map((cell, index) => [cell, createLiteral(sources[index]!.name, NTEXT)]),
  };
  const rows: Relation = { kind: 'join', type: 'inner', lateral: true, left: input.relation, right };
  return {
    relation: { kind: 'filter', input: rows, condition: createPredicate('not', [createPredicate('isNull', [value])]) },
    columns: [
      ...listUnreferencedColumns(input, values),
      { name: node.value.text, column: value },
      { name: node.key.text, column: key },
    ],
  };
}
