import type { Command, RowRange } from '#connector';
import type { CatalogView } from '../../model/catalog-view.ts';
import type { ExpectedRows, SqlCompensatedStep } from '../../model/request.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import type { StepPlan } from '../step-operation.ts';
import type { WriteTarget } from './write-target.ts';

export const SQL_COMPENSATION_FIELDS = ['compensationSql', 'compensationExpectRows'];

export function validateSql(
  resolver: ReferenceResolver,
  { writer }: WriteTarget,
  sql: string | undefined,
  pointer: string,
): void {
  const error = sql && writer.validateSql?.(sql);
  if (error) resolver.addIssue('INVALID_FIELD', pointer, error);
}

export function listSqlParameterNames(
  sql: string | undefined,
  plan: StepPlan,
  catalog: CatalogView,
): readonly string[] {
  return sql === undefined ? [] : catalog.findSource(plan.source!)!.connector.writer!.listSqlParameters(sql);
}

export function buildSqlCommand(
  resolver: ReferenceResolver,
  { writer }: WriteTarget,
  text: string,
  pointer: string,
  expectRows: RowRange,
): Extract<Command, { kind: 'sql' }> {
  const parameters = Object.fromEntries(
    writer.listSqlParameters(text).map((name) => [name, resolver.resolveParameter(name, pointer)]),
  );
  return { kind: 'sql', text, parameters, expectRows };
}

/** Builds the command for `compensationSql`. By default it must change a row if the action did. */
export function buildSqlUndoCommand(
  step: SqlCompensatedStep,
  resolver: ReferenceResolver,
  target: WriteTarget,
  hasChangedRows: boolean,
): Command | undefined {
  if (step.compensationSql === undefined) return undefined;
  const expectRows = toRowRange(step.compensationExpectRows, hasChangedRows ? 1 : 0);
  return buildSqlCommand(resolver, target, step.compensationSql, '/compensationSql', expectRows);
}

export function toRowRange(expected: ExpectedRows | undefined, defaultMin: number): RowRange {
  if (expected === undefined) return { min: defaultMin };
  return typeof expected === 'number'
    ? { min: expected, max: expected }
    : { min: expected.min ?? Math.min(defaultMin, expected.max ?? defaultMin), max: expected.max };
}
