import type { InsertStep } from '../../model/request.ts';
import { resolveRows } from '../database/payload.ts';
import { createTableWriteOperation, isUndoneAutomatically } from '../database/table-write.ts';

export const insertOperation = createTableWriteOperation<InsertStep>({
  tableWriteKind: 'insert',
  actionFields: ['payload', 'expectRows'],
  buildActionCommand: (step, resolver, { table }) => ({
    kind: 'insert',
    table: table!.schema,
    undoable: isUndoneAutomatically(step),
    rows: resolveRows(resolver, table!, step.payload).map((row) => row ?? {}),
  }),
});
