import type { UpdateStep } from '../../model/request.ts';
import { resolveAssignments } from '../database/assignments.ts';
import { resolveFilter } from '../database/filter.ts';
import { toRowRange } from '../database/sql-command.ts';
import { createTableWriteOperation, isUndoneAutomatically } from '../database/table-write.ts';

export const updateOperation = createTableWriteOperation<UpdateStep>({
  tableWriteKind: 'update',
  actionFields: ['filter', 'setClauses', 'expectRows'],
  buildActionCommand: (step, resolver, { table }) => ({
    kind: 'update',
    table: table!.schema,
    undoable: isUndoneAutomatically(step),
    where: resolveFilter(resolver, table!, step.filter),
    expectRows: toRowRange(step.expectRows, 1),
    set: resolveAssignments(resolver, table!, step.setClauses),
  }),
});
