/**
 * The rule that keeps an undo from reverting another saga's write, even one of an equal value.
 *
 * Each row that sagas write has one history record of bounded size. While the row is locked, a write applies its patch
 * to the record and saves the previous record in its receipt. Its undo compares the current record with the saved one,
 * and then reverts the patch. A missing record is an empty one, so an old record can be pruned, and a receipt without
 * a saved record can still be undone.
 */

import { getIncrementKey, getSetKey, parseSagaId, ROW_KEY, type RowHistory } from './row-history-format.ts';

export { getWriteId, ROW_KEY, type RowHistory } from './row-history-format.ts';

/** What a step did to one row. `set` lists all columns that an update wrote, including the `incremented` ones. */
export interface RowWrite {
  readonly kind: 'insert' | 'update' | 'delete';
  readonly set?: readonly string[];
  readonly incremented?: readonly string[];
}

/** The writes that block an undo. `sagas` can be empty, because increments are only counted. */
export interface LaterWrites {
  readonly sagas: readonly string[];
}

export const EMPTY_HISTORY: RowHistory = {};

/**
 * Returns the patch that records `write`. Increments without automatic undo are not counted: if they were, one that is
 * never undone would block the undo of its own saga's earlier steps.
 */
export function buildHistoryPatch(write: RowWrite, writeId: string, isUndoable: boolean): RowHistory {
  if (write.kind !== 'update') return { [ROW_KEY]: writeId };
  const patch: Record<string, string | number> = {};
  for (const column of write.set ?? []) {
    if (!write.incremented?.includes(column)) patch[getSetKey(column)] = writeId;
    else if (isUndoable) patch[getIncrementKey(column)] = 1;
  }
  return patch;
}

export function applyHistoryPatch(history: RowHistory, patch: RowHistory): RowHistory {
  const patchedHistory = { ...history };
  for (const [key, value] of Object.entries(patch)) {
    patchedHistory[key] = typeof value === 'number' ? getCount(history, key) + value : value;
  }
  return patchedHistory;
}

/** Removes `patch` from `current`. An entry that a later write has replaced stays. `previous` is the saved record. */
export function revertHistoryPatch(current: RowHistory, previous: RowHistory, patch: RowHistory): RowHistory {
  const revertedHistory = { ...current };
  for (const [key, value] of Object.entries(patch)) {
    if (typeof value === 'string' && current[key] !== value) continue;
    const restoredValue = typeof value === 'number' ? Math.max(getCount(current, key) - value, 0) : previous[key];
    if (restoredValue) revertedHistory[key] = restoredValue;
    else delete revertedHistory[key];
  }
  return revertedHistory;
}

/** Returns the writes since `write` that its undo would revert, or undefined. Writes of `saga` itself are ignored. */
export function findLaterWrites(
  write: RowWrite,
  saga: string,
  current: RowHistory,
  previous: RowHistory,
): LaterWrites | undefined {
  const sagas = new Set<string>();
  let hasIncrements = false;
  for (const key of listProtectedKeys(write, current)) {
    const value = current[key];
    if (typeof value === 'number') hasIncrements ||= value > getCount(previous, key);
    else if (value !== undefined && value !== previous[key]) sagas.add(parseSagaId(value));
  }
  sagas.delete(saga);
  return hasIncrements || sagas.size > 0 ? { sagas: [...sagas] } : undefined;
}

/**
 * Returns the saga that has since deleted an inserted row, if any. While that saga can still be undone, the row may be
 * restored, so the undo of the insert must report a conflict.
 */
export function findDeletingSaga(saga: string, current: RowHistory, previous: RowHistory): string | undefined {
  return findLaterWrites({ kind: 'delete' }, saga, current, previous)?.sagas[0];
}

/** Lists the keys of a record whose change blocks the undo of `write`. Increments do not block each other. */
function listProtectedKeys({ kind, set = [], incremented = [] }: RowWrite, current: RowHistory): string[] {
  if (kind === 'insert') return Object.keys(current);
  const overwrittenColumns = set.filter((column) => !incremented.includes(column));
  return [ROW_KEY, ...set.map(getSetKey), ...overwrittenColumns.map(getIncrementKey)];
}

function getCount(history: RowHistory, key: string): number {
  return Number(history[key] ?? 0);
}
