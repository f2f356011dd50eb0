import type { Table } from '../../model/catalog-view.ts';
import type { SqlCompensatedStep, Step } from '../../model/request.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { DATABASE_DEFAULTS, type DatabaseOperation } from './database-operation.ts';
import { reportEmptyFilter } from './filter.ts';
import { buildSqlUndoCommand, listSqlParameterNames, SQL_COMPENSATION_FIELDS, validateSql } from './sql-command.ts';
import { buildDatabasePlan, findWriteTarget } from './write-target.ts';

/** Creates an operation that writes rows of `step.table`, and is undone automatically or by `compensationSql`. */
export function createTableWriteOperation<S extends Step & SqlCompensatedStep>(
  members: Required<Pick<DatabaseOperation<S>, 'tableWriteKind' | 'actionFields' | 'buildActionCommand'>>,
): DatabaseOperation<S> {
  return {
    ...DATABASE_DEFAULTS,
    ...members,
    compensationFields: SQL_COMPENSATION_FIELDS,
    buildUndoCommand: buildSqlUndoCommand,

    planStep(step, context) {
      const { resolver } = context;
      const target = findWriteTarget(context, {
        validateTable: (table, pointer) => validateWritable(resolver, table, pointer),
      });
      if (!target) {
        if ('filter' in step && Object.keys(step.filter).length === 0) reportEmptyFilter(resolver);
        return undefined;
      }
      const table = target.table!;
      const { sourceName, key } = table.schema;
      const isAutomatic = isUndoneAutomatically(step);
      if (isAutomatic && key.length === 0) {
        const detail = `Table "${table.name}" has no key, so a write to it cannot be undone automatically.`;
        const hint =
          'Register it with an "identityColumn", or set "compensationSql" or "compensation": "none" on the step.';
        resolver.addIssue('NO_KEY', '/table', detail, hint);
      }
      validateSql(resolver, target, step.compensationSql, '/compensationSql');
      members.buildActionCommand(step, resolver, target);
      buildSqlUndoCommand(step, resolver.fork(), target, true);
      const compensation = isAutomatic ? 'automatic' : step.compensationSql === undefined ? 'none' : 'sql';
      const plan = buildDatabasePlan(context, target, compensation, key.length > 0 ? [sourceName, ...key] : undefined);
      const guarantee = target.writer.getTableWriteGuarantee?.(members.tableWriteKind);
      return guarantee ? { ...plan, guarantee } : plan;
    },

    listParameterNames: (step, phase, plan, catalog) =>
      phase === 'undo' ? listSqlParameterNames(step.compensationSql, plan, catalog) : [],
    hasNoEffect: ({ output }) => output?.rowCount === 0,
  };
}

export function isUndoneAutomatically(step: SqlCompensatedStep): boolean {
  return step.compensation !== 'none' && step.compensationSql === undefined;
}

function validateWritable(resolver: ReferenceResolver, table: Table, pointer: string): void {
  // `findWriteTarget` reports a source that has no writer.
  if (!table.source.connector.writer || (table.kind === 'Table' && table.schema.isWritable)) return;
  const hint = table.kind === 'Table' ? undefined : 'Call a procedure with the operation "execute".';
  resolver.addIssue('READ_ONLY_TABLE', pointer, `"${table.name}" is read-only.`, hint);
}
