import type { DeleteStep } from '../../model/request.ts';
import { resolveFilter } from '../database/filter.ts';
import { toRowRange } from '../database/sql-command.ts';
import { createTableWriteOperation, isUndoneAutomatically } from '../database/table-write.ts';

export const deleteOperation = createTableWriteOperation<DeleteStep>({
  tableWriteKind: 'delete',
  actionFields: ['filter', 'expectRows'],
  buildActionCommand: (step, resolver, { table }) => ({
    kind: 'delete',
    table: table!.schema,
    undoable: isUndoneAutomatically(step),
    where: resolveFilter(resolver, table!, step.filter),
    expectRows: toRowRange(step.expectRows, 1),
  }),
});
