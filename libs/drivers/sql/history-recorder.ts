// Applies the rule of `../base/row-history.ts` to the rows of SQL tables.
import type { TableCommand } from '../base/commands.ts';
import {
  applyHistoryPatch,
  buildHistoryPatch,
  EMPTY_HISTORY,
  revertHistoryPatch,
  type RowWrite,
} from '../base/row-history.ts';
import { computeRowId, buildRowIdScope, toRowWrite } from './row-history-format.ts';
import type { RowHistoryStore } from './row-history-store.ts';
import {
  type TableChange,
  listChanges,
  type HistoryChange,
  type RowImage,
  projectRows,
  type ReceiptContent,
} from './receipt-content.ts';

/** The rows of one table that a step wrote in the same way. */
export type RowChange = RowWrite & Pick<TableChange, 'table' | 'key' | 'columns' | 'rows' | 'before'>;

function computeRowIds({ table, key, columns }: RowChange, images: readonly RowImage[]): string[] {
  if (key.length === 0) return [];
  const scope = buildRowIdScope(table, key);
  return projectRows(images, columns, key).map((keyValues) => computeRowId(scope, keyValues));
}

/** Lists the ids of a change's rows, each with the row's index. An update of the key writes under two ids. */
export function listRowIds(change: RowChange): [rowIndex: number, rowId: string][] {
  const changesKey = change.set?.some((name) => change.key.includes(name));
  const imageLists = changesKey && change.before ? [change.rows, change.before] : [change.rows];
  return imageLists.flatMap((images) => [...computeRowIds(change, images).entries()]);
}

/** Records a write in the history of its rows, which must be locked. Returns what its receipt has to save. */
export async function recordHistory(
  store: RowHistoryStore,
  writeId: string,
  changes: readonly RowChange[],
  isUndoable: boolean,
): Promise<HistoryChange[]> {
  const history: HistoryChange[] = [];
  for (const change of changes) {
    const patch = buildHistoryPatch(change, writeId, isUndoable);
    const rowIds = Object.keys(patch).length > 0 ? [...new Set(listRowIds(change).map(([, id]) => id))] : [];
    const previousRecords = await store.updateRecords(rowIds, (current) => applyHistoryPatch(current, patch));
    history.push({ patch, previous: Object.fromEntries(rowIds.map((id, index) => [id, previousRecords[index]!])) });
  }
  return history;
}

/** Removes an undone write from the history of its rows. */
export async function revertHistory(store: RowHistoryStore, history: readonly HistoryChange[] = []): Promise<void> {
  for (const { patch, previous } of history.toReversed()) {
    const rowIds = Object.keys(patch).length > 0 ? Object.keys(previous) : [];
    await store.updateRecords(rowIds, (current, index) =>
      revertHistoryPatch(current, previous[rowIds[index]!] ?? EMPTY_HISTORY, patch),
    );
  }
}

/** Lists the rows to record in the history. A write without automatic undo saves no changes, so its output is used. */
export function listRowChanges(command: TableCommand, content: ReceiptContent): RowChange[] {
  const { columns, rows } = content;
  const { sourceName, key } = command.table;
  const hasKey = key.every((name) => columns.includes(name));
  return listChanges(content) ?? [{ ...toRowWrite(command), table: sourceName, key: hasKey ? key : [], columns, rows }];
}
