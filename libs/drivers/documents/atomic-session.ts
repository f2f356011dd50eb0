import type { AttemptContext, HistoryUpdate } from '#connector';
import type { KeyedMutex } from '#runtime';
import type { TableCommand } from '../base/commands.ts';
import { awaitWithDeadline } from '../base/deadline.ts';
import { computeRowKey } from '../base/external-history.ts';
import { applyHistoryPatch, type RowHistory } from '../base/row-history.ts';
import { type DocumentChange, encodeChange } from './change-format.ts';
import { createHistoryReverter, createPatchBuilder } from './history.ts';
import { type AtomicCollection, splitIntoBatches } from './store.ts';
import type { PlannedUndo, TableSession, UndoResult, WriteResult } from './table-session.ts';
import { listRowIds } from './undo.ts';

const RECORDS_PER_READ = 1000;

/**
 * The session for a store that commits rows, their history and the receipt in one transaction, and stores values
 * verbatim.
 */
export class AtomicSession implements TableSession {
  constructor(
    readonly collection: AtomicCollection,
    private readonly mutex: KeyedMutex,
    private readonly attempt: AttemptContext,
    private readonly deadline: number,
  ) {}

  /**
   * The commit detects concurrent writes. The lock only prevents steps on this node from invalidating each other's
   * reads.
   */
  async withRowLocks<T>(ids: readonly string[], operation: () => Promise<T>): Promise<T> {
    const { acquired, release } = this.mutex.request(ids.map((id) => this.collection.getRowAddress(id)));
    return awaitWithDeadline(acquired, this.deadline).then(operation).finally(release);
  }

  async readHistory(ids: readonly string[]): Promise<RowHistory[]> {
    const records: RowHistory[] = [];
    for (const batch of splitIntoBatches(ids, RECORDS_PER_READ)) {
      const texts = await this.collection.readHistory(batch.map((id) => this.getRowKey(id)));
      for (const text of texts) records.push(text === undefined ? {} : (JSON.parse(text) as RowHistory));
    }
    return records;
  }

  async write(planned: DocumentChange, { undoable }: TableCommand): Promise<WriteResult> {
    const buildPatch = createPatchBuilder(planned, this.attempt, undoable);
    const records = await this.readHistory(listRowIds(planned));
    const edits = planned.edits.map((edit, index) => ({ ...edit, history: records[index]! }));
    const updates = edits.map((edit) =>
      this.buildUpdate(edit.id!, edit.history, applyHistoryPatch(edit.history, buildPatch(edit))),
    );
    const change = { ...planned, edits };
    return {
      change,
      order: await this.collection.commit(edits, updates, this.attempt, encodeChange(change, undoable)),
    };
  }

  async undo({ saved, reversal, historyById }: PlannedUndo): Promise<UndoResult> {
    const revertHistory = createHistoryReverter(saved, this.attempt);
    const updates = saved.edits.map((edit) => {
      const current = historyById.get(edit.id!)!;
      return this.buildUpdate(edit.id!, current, revertHistory(current, edit));
    });
    await this.collection.commit(reversal.edits, updates, this.attempt);
    return { edits: reversal.edits, unrestoredRows: [] };
  }

  private buildUpdate(id: string, expected: RowHistory, next: RowHistory): HistoryUpdate {
    return { rowKey: this.getRowKey(id), expected: JSON.stringify(expected), next: JSON.stringify(next) };
  }

  private getRowKey(id: string): string {
    return computeRowKey(this.collection.getRowAddress(id));
  }
}
