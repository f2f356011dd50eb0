import type { SqlStep } from '../../model/request.ts';
import { DATABASE_DEFAULTS, type DatabaseOperation } from '../database/database-operation.ts';
import {
  buildSqlCommand,
  buildSqlUndoCommand,
  listSqlParameterNames,
  SQL_COMPENSATION_FIELDS,
  toRowRange,
  validateSql,
} from '../database/sql-command.ts';
import { buildDatabasePlan, findWriteTarget } from '../database/write-target.ts';

/** Runs SQL text in the dialect of the source. */
export const rawsqlOperation: DatabaseOperation<SqlStep> = {
  ...DATABASE_DEFAULTS,
  actionFields: ['actionSql', 'expectRows'],
  compensationFields: SQL_COMPENSATION_FIELDS,
  buildUndoCommand: buildSqlUndoCommand,

  planStep(step, context) {
    const { resolver } = context;
    const target = findWriteTarget(context);
    if (!target) return undefined;
    validateSql(resolver, target, step.actionSql, '/actionSql');
    validateSql(resolver, target, step.compensationSql, '/compensationSql');
    this.buildActionCommand(step, resolver, target);
    this.buildUndoCommand(step, resolver.fork(), target, true);
    return buildDatabasePlan(context, target, step.compensationSql === undefined ? 'none' : 'sql');
  },

  buildActionCommand(step, resolver, target) {
    const command = buildSqlCommand(resolver, target, step.actionSql, '/actionSql', toRowRange(step.expectRows, 0));
    return { ...command, detectsReadOnly: step.compensationSql === undefined };
  },

  listParameterNames: (step, phase, plan, catalog) =>
    listSqlParameterNames(phase === 'action' ? step.actionSql : step.compensationSql, plan, catalog),

  describeGap: (step, gap, context) => ({ sql: step.actionSql, ...DATABASE_DEFAULTS.describeGap(step, gap, context) }),
};
