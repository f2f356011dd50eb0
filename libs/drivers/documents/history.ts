import type { AttemptContext, UndoRequest } from '#connector';
import {
  buildHistoryPatch,
  EMPTY_HISTORY,
  findDeletingSaga,
  findLaterWrites,
  getWriteId,
  revertHistoryPatch,
  type RowHistory,
  type RowWrite,
} from '../base/row-history.ts';
import { toUnchangedRowWrite } from '../base/upsert.ts';
import type { DocumentChange, Edit } from './change-format.ts';

/** Returns the sagas whose later writes to the row of `edit` block its undo, or undefined if no write does. */
export type BlockingWriteFinder = (edit: Edit, isRowPresent: boolean) => Promise<readonly string[] | undefined>;

/** Returns a function that builds the history patch that `change` applies to the row of `edit`. */
export function createPatchBuilder(
  change: DocumentChange,
  attempt: AttemptContext,
  isUndoable: boolean,
): (edit: Edit) => RowHistory {
  const writeId = getWriteId(attempt);
  return (edit) => {
    const write =
      edit.set?.length === 0 ? toUnchangedRowWrite(change.conflictColumns!, isUndoable) : toRowWrite(change, edit);
    return buildHistoryPatch(write, writeId, isUndoable);
  };
}

/** Returns a function that removes `change` from the `current` history record of the row of `edit`. */
export function createHistoryReverter(
  change: DocumentChange,
  attempt: AttemptContext,
  isUndoable = true,
): (current: RowHistory, edit: Edit) => RowHistory {
  const buildPatch = createPatchBuilder(change, attempt, isUndoable);
  return (current, edit) => (edit.history ? revertHistoryPatch(current, edit.history, buildPatch(edit)) : current);
}

export function createBlockingWriteFinder(
  change: DocumentChange,
  historyById: ReadonlyMap<string, RowHistory>,
  { saga }: AttemptContext,
  undo: UndoRequest,
): BlockingWriteFinder {
  const unfinishedBySaga = new Map<string, Promise<boolean>>();
  return async (edit, isRowPresent) => {
    const { id, history: previous = EMPTY_HISTORY } = edit;
    const write = toRowWrite(change, edit);
    const current = historyById.get(id!) ?? EMPTY_HISTORY;
    if (write.kind !== 'insert' || isRowPresent) return findLaterWrites(write, saga, current, previous)?.sagas;
    const deletingSaga = findDeletingSaga(saga, current, previous);
    if (deletingSaga === undefined) return undefined;
    return (await unfinishedBySaga.getOrInsertComputed(deletingSaga, undo.isSagaUnfinished))
      ? [deletingSaga]
      : undefined;
  };
}

function toRowWrite(change: DocumentChange, edit: Edit): RowWrite {
  const set = edit.set ?? change.set;
  if (!set) return { kind: edit.before ? 'delete' : 'insert' };
  const incremented = set.filter(({ operator }) => operator === 'increment').map(({ column }) => column);
  return { kind: 'update', set: set.map(({ column }) => column), incremented };
}
