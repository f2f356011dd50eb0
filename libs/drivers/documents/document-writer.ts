import type {
  AttemptContext,
  AttemptOutcome,
  Command,
  Guarantee,
  PruneMode,
  TableSchema,
  TableWriteKind,
  UndoRequest,
  Writer,
} from '#connector';
import { KeyedMutex } from '#runtime';
import { runAttempt } from '../base/attempt.ts';
import type { TableCommand, UpsertCommand } from '../base/commands.ts';
import { PRUNE_TIMEOUT_MS } from '../base/deadline.ts';
import { AttemptAbortedError, createStepFailure, SourceError } from '../base/errors.ts';
import {
  ignoreSourceError,
  NO_RECEIPTS_OUTCOME,
  NO_UNDO_DATA_MESSAGE,
  RECEIPT_MISSING_OUTCOME,
  toResolutionOutcome,
  TOMBSTONE_OUTCOME,
  TOMBSTONE_STATE,
} from '../base/receipts.ts';
import { createMissingUniqueKeyError, InsertRaceDetector } from '../base/upsert.ts';
import { AtomicSession } from './atomic-session.ts';
import { buildStepOutput } from './change.ts';
import { decodeChange, type DocumentChange } from './change-format.ts';
import { createBlockingWriteFinder } from './history.ts';
import { isConstraintError } from './sequential-writer.ts';
import type { ConnectionUsageTracker } from './connection-usage-tracker.ts';
import { toPredicates } from './matching.ts';
import { SagaInsertCache } from './saga-insert-cache.ts';
import { SequentialSession } from './sequential-session.ts';
import type { Receipt, Store } from './store.ts';
import type { TableSession } from './table-session.ts';
import { createConflict, describeUnrestoredRows, listRowIds, planUndo } from './undo.ts';
import { planUpsert } from './upsert.ts';
import { assertUndoable, collectCandidateIds, planInsert, planUpdateOrDelete } from './write.ts';

const SQL_UNSUPPORTED_MESSAGE = 'This source takes no SQL: only insert, update and delete, with automatic undo.';

/**
 * The writer for any store of schemaless rows. It uses optimistic concurrency: it reads the rows, computes their new
 * images, and has the store apply those only if the rows are unchanged. Otherwise it retries.
 */
export class DocumentWriter implements Writer {
  readonly guarantee: Guarantee;
  readonly supportsUpsert: boolean;
  private readonly mutex = new KeyedMutex();
  private readonly insertCache = new SagaInsertCache();

  constructor(
    private readonly store: Store,
    private readonly maxUndoRows: number,
    private readonly usageTracker?: ConnectionUsageTracker,
  ) {
    this.guarantee = store.receipts ? 'exactly_once' : 'at_most_once';
    this.supportsUpsert = store.receipts !== undefined;
  }

  /**
   * Only an insert can be idempotent: a repeated update or delete would save already changed rows as its before images.
   */
  getTableWriteGuarantee(commandKind: TableWriteKind): Guarantee {
    return !this.store.receipts && this.store.isIdempotent && commandKind === 'insert' ? 'idempotent' : this.guarantee;
  }

  listSqlParameters(): readonly string[] {
    return [];
  }

  validateSql(): string {
    return SQL_UNSUPPORTED_MESSAGE;
  }

  async prepare(): Promise<void> {
    const { receipts } = this.store;
    if (receipts) await this.trackOperation(receipts.prepare()).catch(ignoreSourceError);
  }

  write(command: Command, attempt: AttemptContext): Promise<AttemptOutcome> {
    const raceDetector = new InsertRaceDetector();
    return this.runTrackedAttempt(attempt, async (deadline) => {
      if (!('table' in command)) throw createStepFailure(SQL_UNSUPPORTED_MESSAGE);
      try {
        return await (command.kind === 'upsert'
          ? this.upsertOnce(command, attempt, deadline, raceDetector)
          : this.writeOnce(command, attempt, deadline));
      } catch (error) {
        // The error may be caused by an earlier attempt of this step that committed.
        const receipt = isDefiniteFailure(error) ? await this.store.receipts?.find(attempt, deadline) : undefined;
        if (receipt) return this.toOutcome(receipt, attempt);
        throw error;
      }
    });
  }

  async resolveInDoubtWrite(attempt: AttemptContext): Promise<AttemptOutcome> {
    const { receipts } = this.store;
    if (!receipts) return NO_RECEIPTS_OUTCOME;
    return this.runTrackedAttempt(attempt, async (deadline) =>
      this.toOutcome(await receipts.claim(attempt, deadline), attempt),
    ).then(toResolutionOutcome);
  }

  undo(request: UndoRequest, attempt: AttemptContext): Promise<AttemptOutcome> {
    const { receipts } = this.store;
    return this.runTrackedAttempt(attempt, async (deadline) => {
      const receipt = await receipts?.claim(attempt, deadline);
      if (receipt?.state === 'undone') return { kind: 'applied' };
      if (receipt?.state === TOMBSTONE_STATE) return RECEIPT_MISSING_OUTCOME;
      const text = receipt ? receipt.content : request.undoData;
      const savedChange = typeof text === 'string' ? decodeChange(text) : undefined;
      if (!savedChange?.isUndoable) throw createStepFailure(NO_UNDO_DATA_MESSAGE);
      const session = this.openSession(savedChange.table, attempt, deadline);
      try {
        return await session.withRowLocks(listRowIds(savedChange), () =>
          this.undoOnce(session, savedChange, request, attempt),
        );
      } catch (error) {
        if (!isDefiniteFailure(error) || (await receipts?.find(attempt, deadline))?.state !== 'undone') throw error;
        return { kind: 'applied' };
      }
    });
  }

  async pruneReceipts(sagas: readonly string[], pruneMode: PruneMode): Promise<void> {
    const { receipts } = this.store;
    if (receipts) await this.trackOperation(receipts.prune(sagas, pruneMode, performance.now() + PRUNE_TIMEOUT_MS));
  }

  async pruneRowHistory(minAgeMs: number, cursor?: string): Promise<string | undefined> {
    const { receipts } = this.store;
    return (
      receipts && this.trackOperation(receipts.pruneRowHistory(minAgeMs, cursor, performance.now() + PRUNE_TIMEOUT_MS))
    );
  }

  private async writeOnce(command: TableCommand, attempt: AttemptContext, deadline: number): Promise<AttemptOutcome> {
    const { maxUndoRows } = this;
    const session = this.openSession(command.table, attempt, deadline);
    const { collection } = session;
    const applyChange = (plannedChange: DocumentChange): Promise<AttemptOutcome> =>
      this.applyChange(session, plannedChange, command, attempt);
    if (command.kind === 'insert') {
      const plannedChange = planInsert(collection, command, maxUndoRows);
      return session.withRowLocks(listRowIds(plannedChange), () => applyChange(plannedChange));
    }
    const filters = toPredicates(command.table, command.where);
    const ids = await collectCandidateIds(collection, filters);
    return session.withRowLocks(ids, async () =>
      applyChange(await planUpdateOrDelete(collection, command, { ids, filters, maxUndoRows })),
    );
  }

  private async upsertOnce(
    command: UpsertCommand,
    attempt: AttemptContext,
    deadline: number,
    raceDetector: InsertRaceDetector,
  ): Promise<AttemptOutcome> {
    if (!this.store.receipts) throw createStepFailure('An upsert needs a source with transactions and receipts.');
    const collection = this.store.open(command.table, deadline);
    const session = new AtomicSession(collection, this.mutex, attempt, deadline);
    const insertCommand = { ...command, kind: 'insert' } as const;
    const { edits: inserts } = planInsert(collection, insertCommand, this.maxUndoRows);
    const matches = await collection.findCollidingRows(
      command.conflictColumns,
      inserts.map(({ after }) => after!),
    );
    if (!matches) throw createMissingUniqueKeyError(command);
    const ids = inserts.map(({ after }, index) => collection.getRowId(matches[index] ?? after!)!);
    const missingIndexes = [...matches.keys()].filter((index) => !matches[index]);
    return session.withRowLocks(ids, async () => {
      const plannedChange = await planUpsert(collection, command, inserts, matches);
      return raceDetector.runInsert(missingIndexes, () =>
        this.applyChange(session, plannedChange, insertCommand, attempt),
      );
    });
  }

  private async applyChange(
    session: TableSession,
    plannedChange: DocumentChange,
    command: TableCommand,
    attempt: AttemptContext,
  ): Promise<AttemptOutcome> {
    const { collection } = session;
    if (command.undoable) assertUndoable(collection, plannedChange);
    const { change, ...result } = await session.write(plannedChange, command);
    this.insertCache.recordChange(attempt, collection, change);
    return { kind: 'applied', output: buildStepOutput(collection, change), ...result };
  }

  private async undoOnce(
    session: TableSession,
    savedChange: DocumentChange,
    request: UndoRequest,
    attempt: AttemptContext,
  ): Promise<AttemptOutcome> {
    const { collection } = session;
    const { force } = request;
    const ids = listRowIds(savedChange);
    const historyById = new Map((await session.readHistory(ids)).map((record, index) => [ids[index]!, record]));
    const findBlockingWrites = createBlockingWriteFinder(savedChange, historyById, attempt, request);
    const getExpectedImage = this.insertCache.getImage.bind(this.insertCache, attempt, savedChange);
    const plan = await planUndo({ ...request, collection, getExpectedImage, findBlockingWrites }, savedChange);
    const { reversal } = plan;
    const result = await session.undo({ saved: savedChange, reversal, historyById, force }).catch((error: unknown) => {
      if (!isConstraintError(error)) throw error;
      throw createConflict(collection, savedChange, `The source rejected the undo: ${error.message}`);
    });
    // A service can assign new timestamps to a reinserted row.
    const edits = result.edits.map((edit, index) => ({ ...edit, before: edit.before ?? reversal.edits[index]!.after }));
    this.insertCache.recordChange(attempt, collection, { ...reversal, edits });
    const unrestoredRows = [...plan.unrestoredRows, ...result.unrestoredRows];
    if (unrestoredRows.length === 0) return { kind: 'applied' };
    return { kind: 'applied', unrestored: describeUnrestoredRows(collection, savedChange, unrestoredRows) };
  }

  private openSession(table: TableSchema, attempt: AttemptContext, deadline: number): TableSession {
    const { store } = this;
    return store.receipts
      ? new AtomicSession(store.open(table, deadline), this.mutex, attempt, deadline)
      : new SequentialSession(store, table, attempt, deadline);
  }

  private toOutcome({ content, order }: Receipt, attempt: AttemptContext): AttemptOutcome {
    if (content === undefined) return TOMBSTONE_OUTCOME;
    const savedChange = decodeChange(content);
    const { collection } = this.openSession(savedChange.table, attempt, 0);
    return { kind: 'applied', output: buildStepOutput(collection, savedChange, savedChange.rowCount), order };
  }

  /** Retries without a count limit, because a contended row can cause many conflicts before the timeout. */
  private runTrackedAttempt(
    attempt: AttemptContext,
    operation: (deadline: number) => Promise<AttemptOutcome>,
  ): Promise<AttemptOutcome> {
    return this.trackOperation(
      runAttempt(attempt, { keepsReceipts: this.store.receipts !== undefined, maxTries: Infinity }, operation),
    );
  }

  private trackOperation<T>(operation: Promise<T>): Promise<T> {
    return this.usageTracker?.trackOperation(operation) ?? operation;
  }
}

/** Whether `error` is a known result, as opposed to a missing response from the source. */
function isDefiniteFailure(error: unknown): boolean {
  return error instanceof AttemptAbortedError || (error instanceof SourceError && !error.isUnavailable);
}
