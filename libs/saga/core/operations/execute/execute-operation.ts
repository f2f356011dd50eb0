import type { Command } from '#connector';
import type { JsonObject } from '#json';
import type { Table } from '../../model/catalog-view.ts';
import type { ProcedureStep } from '../../model/request.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { DATABASE_DEFAULTS, type DatabaseOperation, ROW_OUTPUT_FIELDS } from '../database/database-operation.ts';
import { listMembers, resolveMembers } from '../database/members.ts';
import { buildDatabasePlan, findWriteTarget } from '../database/write-target.ts';

/** Calls the stored procedure that `table` names. `compensationTable` names the procedure that undoes the call. */
export const executeOperation: DatabaseOperation<ProcedureStep> = {
  ...DATABASE_DEFAULTS,
  actionFields: ['spParameters'],
  compensationFields: ['compensationTable', 'compensationSpParameters'],
  outputFields: [...ROW_OUTPUT_FIELDS, 'out'],

  planStep(step, context) {
    const { resolver } = context;
    const target = findWriteTarget(context, {
      compensationTableName: step.compensationTable,
      validateTable({ kind, name }, pointer) {
        if (kind === 'Table') resolver.addIssue('INVALID_FIELD', pointer, `"${name}" is a table, not a procedure.`);
      },
    });
    if (!target) return undefined;
    this.buildActionCommand(step, resolver, target);
    this.buildUndoCommand(step, resolver.fork(), target, true);
    const isReadOnly = target.table!.kind === 'SpRead';
    return buildDatabasePlan(
      context,
      target,
      target.compensationTable ? 'procedure' : isReadOnly ? 'not_needed' : 'none',
    );
  },

  buildActionCommand: (step, resolver, { table }) =>
    buildCallCommand(resolver, table!, step.spParameters, '/spParameters'),

  buildUndoCommand: (step, resolver, { compensationTable }) =>
    compensationTable &&
    buildCallCommand(resolver, compensationTable, step.compensationSpParameters, '/compensationSpParameters'),
};

function buildCallCommand(
  resolver: ReferenceResolver,
  procedure: Table,
  input: JsonObject | undefined,
  pointer: string,
): Command {
  const definitions = procedure.schema.parameters ?? [];
  const ownerLabel = `Procedure "${procedure.name}"`;
  const members = listMembers(resolver, input ?? {}, pointer, { ownerLabel, kind: 'parameter', definitions });
  for (const { name, isRequired } of definitions) {
    if (isRequired && members && !members.some((member) => member.name === name)) {
      resolver.addIssue('INVALID_FIELD', pointer, `${ownerLabel} needs the parameter "${name}".`);
    }
  }
  return { kind: 'call', procedure: procedure.schema, parameters: resolveMembers(resolver, members) };
}
