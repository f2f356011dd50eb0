import type { TableRows } from '../../base/gap-details.ts';
import { projectRows } from '../receipt-content.ts';
import { createConflict, describeRows } from './conflict.ts';
import type { UndoTarget } from './target.ts';

export interface AdaptedTarget {
  readonly target: UndoTarget;
  /** The saved values that a forced undo cannot restore, because their columns no longer exist. */
  readonly lostValues?: TableRows & { readonly columns: readonly string[] };
}

/** Adapts a change to the columns that were added or dropped since the write. */
export function adaptToCurrentSchema(target: UndoTarget): AdaptedTarget {
  const { change, table, force } = target;
  const retainedColumns = change.columns.filter((name) => table.columns.some((column) => column.name === name));
  const droppedColumns = change.columns.filter((name) => !retainedColumns.includes(name));
  const blockingColumn = droppedColumns.find(
    (name) => change.key.includes(name) || (change.kind !== 'insert' && !force),
  );
  if (blockingColumn !== undefined)
    throw createConflict(target, `${change.table} no longer has the column "${blockingColumn}".`);

  // An inserted row is unchanged if each new column has the value that the column gave to all existing rows.
  const addedColumns = table.columns.filter(
    ({ name, initial }) => change.kind === 'insert' && initial !== undefined && !retainedColumns.includes(name),
  );
  if (droppedColumns.length === 0 && addedColumns.length === 0) return { target };
  const initialValues = addedColumns.map(({ initial = null }) => initial);
  const adaptedChange = {
    ...change,
    columns: [...retainedColumns, ...addedColumns.map(({ name }) => name)],
    rows: projectRows(change.rows, change.columns, retainedColumns).map((row) => [...row, ...initialValues]),
    before: change.before && projectRows(change.before, change.columns, retainedColumns),
    set: change.set?.filter((name) => retainedColumns.includes(name)),
  };
  const isLossy = change.kind !== 'insert' && droppedColumns.length > 0;
  return {
    target: { ...target, change: adaptedChange },
    lostValues: isLossy ? { ...describeRows(target), columns: droppedColumns } : undefined,
  };
}
