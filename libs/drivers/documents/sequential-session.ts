import type { AttemptContext, RowLock, TableSchema } from '#connector';
import type { TableCommand } from '../base/commands.ts';
import {
  awaitCoordinator,
  computeRowKey,
  readExternalHistory,
  updateExternalHistory,
} from '../base/external-history.ts';
import { AttemptAbortedError } from '../base/errors.ts';
import { allocateExternalCommitOrder } from '../base/commit-order.ts';
import { ignoreSourceError } from '../base/receipts.ts';
import { applyHistoryPatch, getWriteId, ROW_KEY, type RowHistory } from '../base/row-history.ts';
import { readImages } from './change.ts';
import { type DocumentChange, type Edit, encodeChange } from './change-format.ts';
import { createHistoryReverter, createPatchBuilder } from './history.ts';
import { applyEditsSequentially } from './sequential-writer.ts';
import { createDuplicateKeyError, type EditTarget, type SequentialCollection, type SequentialStore } from './store.ts';
import type { PlannedUndo, TableSession, UndoResult, WriteResult } from './table-session.ts';
import { listRowIds } from './undo.ts';
import { findUnrestoredRows } from './verify-undo.ts';

/** A lock covers the write, its rollback and the update of the history, each of which gets the step's timeout. */
const TIMEOUTS_PER_LEASE = 3;

/**
 * The session for a store without receipts. Row locks and the row history are in Kiwi Fabric's own database. A write is
 * added to the history before it is sent and removed after its undo, so a crash can cause a conflict but cannot hide
 * one.
 */
export class SequentialSession implements TableSession {
  readonly collection: SequentialCollection;
  private lock?: RowLock;

  constructor(
    private readonly store: SequentialStore,
    private readonly table: TableSchema,
    private readonly attempt: AttemptContext,
    private readonly deadline: number,
  ) {
    this.collection = store.open(table, deadline, attempt.trace);
  }

  async withRowLocks<T>(ids: readonly string[], operation: () => Promise<T>): Promise<T> {
    // A service can ignore the letter case of an id.
    const lockKeys = ids.map((id) => this.getRowKey(id.toLowerCase()));
    const lock = (this.lock = this.attempt.rowCoordinator.lockRows(
      lockKeys,
      TIMEOUTS_PER_LEASE * this.attempt.timeoutMs,
    ));
    try {
      await this.waitForLock(this.deadline);
      return await operation();
    } finally {
      lock.release();
    }
  }

  readHistory(ids: readonly string[]): Promise<RowHistory[]> {
    return readExternalHistory(this.attempt, ids.map(this.getRowKey), this.deadline);
  }

  async write(plannedChange: DocumentChange, { kind, undoable }: TableCommand): Promise<WriteResult> {
    const { attempt, deadline } = this;
    const idempotencyKey = kind === 'insert' ? `${attempt.saga}.${attempt.step}` : undefined;
    const willResume = kind === 'insert' && this.store.isIdempotent;
    if (kind === 'insert' && this.collection.isService) await this.assertKeysUnused(plannedChange, undoable);
    // The rows are locked, so their next writer gets a later order.
    const order = await allocateExternalCommitOrder(attempt, deadline);
    // Only the edits of an upsert differ in their patch, and this session runs none.
    const patch = createPatchBuilder(plannedChange, attempt, undoable)(plannedChange.edits[0] ?? {});
    const recordedChange = { ...plannedChange, edits: await this.recordWrite(plannedChange.edits, patch, deadline) };
    let storedEdits: readonly Edit[];
    try {
      storedEdits = await applyEditsSequentially(
        { ...this.createTargets(), idempotencyKey, willResume },
        recordedChange,
      );
    } catch (error) {
      if (error instanceof AttemptAbortedError && error.outcome.kind === 'unknown') throw error;
      await this.revertHistory(recordedChange, undoable);
      throw error;
    }
    // A row's history applies only if the service kept the id that was sent.
    const edits = storedEdits.map((edit, index) => {
      const { id, history } = recordedChange.edits[index]!;
      return { ...edit, history: edit.id === id ? history : undefined };
    });
    // The write is applied, so a failure to record the ids that the service generated must not fail it.
    const change = {
      ...plannedChange,
      edits: await this.recordWrite(edits, patch, this.extendDeadline()).catch(() => edits),
    };
    return { change, order, undoData: undoable ? encodeChange(change, true) : undefined };
  }

  async undo({ saved, reversal, force }: PlannedUndo): Promise<UndoResult> {
    const targets = this.createTargets();
    const edits = await applyEditsSequentially({ ...targets, keepsKeys: !force }, reversal);
    const unrestoredRows = await findUnrestoredRows(targets.reopen(), reversal, edits);
    await this.revertHistory(saved, true);
    return { edits, unrestoredRows };
  }

  /** A service can treat an insert as an upsert, which would overwrite a row that the undo then deletes. */
  private async assertKeysUnused(plannedChange: DocumentChange, isUndoable: boolean): Promise<void> {
    const existingRows = await readImages(this.collection, listRowIds(plannedChange)).catch((error: unknown) => {
      // An insert without undo also works on a service that has no route to read one row.
      if (isUndoable || !(error instanceof AttemptAbortedError)) throw error;
      return new Map<string, never>();
    });
    // An idempotent insert that is repeated finds the rows of its earlier attempt.
    const records = await this.readHistory([...existingRows.keys()]);
    const isOwnRow = (record: RowHistory): boolean => record[ROW_KEY] === getWriteId(this.attempt);
    if (!records.every((record) => this.store.isIdempotent && isOwnRow(record))) throw createDuplicateKeyError();
  }

  /** Applies `patch` to the history of each edit that has an `id` and no `history`, and sets its `history`. */
  private async recordWrite(edits: readonly Edit[], patch: RowHistory, deadline: number): Promise<Edit[]> {
    const pendingEdits = edits.filter(({ id, history }) => id !== undefined && !history);
    const rowKeys = pendingEdits.map(({ id }) => this.getRowKey(id!));
    const records = await updateExternalHistory(this.attempt, rowKeys, deadline, (current) =>
      applyHistoryPatch(current, patch),
    );
    // Entries left by an earlier attempt of this step are not restored by its undo.
    const writeId = getWriteId(this.attempt);
    const historyByEdit = new Map(
      records.map((record, index) => [
        pendingEdits[index]!,
        Object.fromEntries(Object.entries(record).filter(([, value]) => value !== writeId)),
      ]),
    );
    return edits.map((edit) => ({ ...edit, history: edit.history ?? historyByEdit.get(edit) }));
  }

  private async revertHistory(change: DocumentChange, isUndoable: boolean): Promise<void> {
    const edits = change.edits.filter(({ history }) => history);
    const revertRecord = createHistoryReverter(change, this.attempt, isUndoable);
    const rowKeys = edits.map(({ id }) => this.getRowKey(id!));
    await updateExternalHistory(this.attempt, rowKeys, this.extendDeadline(), (current, index) =>
      revertRecord(current, edits[index]!),
    ).catch(ignoreSourceError);
  }

  private createTargets(): { target: EditTarget; reopen: () => EditTarget } {
    const createTarget = (collection: SequentialCollection, deadline: number): EditTarget => ({
      collection,
      waitForLock: () => this.waitForLock(deadline),
    });
    return {
      target: createTarget(this.collection, this.deadline),
      reopen: () => {
        const deadline = this.extendDeadline();
        return createTarget(this.store.open(this.table, deadline, this.attempt.trace), deadline);
      },
    };
  }

  private waitForLock(deadline: number): Promise<void> {
    return awaitCoordinator(this.lock!.waitUntilHeld(), `Locking the rows of "${this.table.sourceName}"`, deadline);
  }

  private extendDeadline(): number {
    return performance.now() + this.attempt.timeoutMs;
  }

  private readonly getRowKey = (id: string): string =>
    computeRowKey(this.store.location, this.collection.getRowAddress(id));
}
