// The parts of an upsert that do not depend on the source. An upsert finds the rows that have its conflict values, and
// then runs as one insert and several updates in one transaction.
import type { Assignment } from '#connector';
import type { JsonObject } from '#json';
import type { UpsertCommand } from './commands.ts';
import { type AttemptAbortedError, createStepFailure, SourceError } from './errors.ts';
import type { RowWrite } from './row-history.ts';

/** How often the insert of the same rows may hit a duplicate key before the error counts as permanent. */
const MAX_DUPLICATE_KEY_ERRORS = 5;

/** Lists the assignments for the existing row that matches the payload row `row`. The list can be empty. */
export function listAssignments(
  { set, conflictColumns, table }: UpsertCommand,
  row: JsonObject,
): readonly Assignment[] {
  return (
    set ??
    Object.entries(row)
      .filter(([column]) => !conflictColumns.includes(column) && !table.key.includes(column))
      .map(([column, value]) => ({ column, operator: 'set', value }))
  );
}

/**
 * Returns what the row history records for an existing row in which the upsert sets no column. The step relies on that
 * row, so the record must block the undo of its insert. It counts as an increment of `conflictColumns`, so that such
 * steps do not block each other, except without automatic undo, where increments are not recorded.
 */
export function toUnchangedRowWrite(conflictColumns: readonly string[], isUndoable: boolean): RowWrite {
  return { kind: 'update', set: conflictColumns, incremented: isUndoable ? conflictColumns : [] };
}

/** Throws if two payload rows match one row. `rowIds` identifies the row that each matches, if any. */
export function assertDistinctRows({ table }: UpsertCommand, rowIds: readonly (string | undefined)[]): void {
  const indexesByRowId = new Map<string, number>();
  for (const [index, rowId] of rowIds.entries()) {
    const firstIndex = rowId === undefined ? index : indexesByRowId.getOrInsert(rowId, index);
    if (firstIndex !== index)
      throw createStepFailure(`Rows ${firstIndex} and ${index} of the payload match the same row of "${table.name}".`);
  }
}

export function createMissingUniqueKeyError({ table, conflictColumns }: UpsertCommand): AttemptAbortedError {
  return createStepFailure(
    `"${table.name}" has no unique constraint on (${conflictColumns.join(', ')}), so the upsert would not be atomic.`,
  );
}

/**
 * Retries an upsert whose insert raced with another transaction's. A missing row cannot be locked, so such a race shows
 * as a duplicate key, and the retry finds the row. If the same rows keep being missing, the duplicate is in another
 * unique key or within the payload. One instance serves all tries of an attempt.
 */
export class InsertRaceDetector {
  private readonly errorCounts = new Map<string, number>();

  /** Runs `insert`, which writes the payload rows at `missingIndexes`. */
  async runInsert<T>(missingIndexes: readonly number[], insert: () => Promise<T>): Promise<T> {
    try {
      return await insert();
    } catch (error) {
      if (!(error instanceof SourceError) || !error.isDuplicateKey || missingIndexes.length === 0) throw error;
      const rowsKey = missingIndexes.join();
      const errorCount = (this.errorCounts.get(rowsKey) ?? 0) + 1;
      this.errorCounts.set(rowsKey, errorCount);
      throw errorCount < MAX_DUPLICATE_KEY_ERRORS ? new SourceError('transient', error.message) : error;
    }
  }
}
