import type {
  Command,
  Guarantee,
  AttemptOutcome,
  PruneMode,
  AttemptContext,
  TableSchema,
  TableWriteKind,
  UndoRequest,
  Writer,
} from '#connector';
import { type JsonObject, parseJson, stringifyJson } from '#json';
import { runAttempt } from '../base/attempt.ts';
import { isTableCommand } from '../base/commands.ts';
import { PREPARE_TIMEOUT_MS, PRUNE_TIMEOUT_MS } from '../base/deadline.ts';
import { createConflictError } from '../base/conflicts.ts';
import { createStepFailure, SourceError } from '../base/errors.ts';
import {
  TOMBSTONE_OUTCOME,
  ignoreSourceError,
  NO_RECEIPTS_OUTCOME,
  NO_UNDO_DATA_MESSAGE,
  RECEIPT_MISSING_OUTCOME,
  toResolutionOutcome,
  TOMBSTONE_STATE,
} from '../base/receipts.ts';
import { describeUnexpectedRowCount } from '../base/row-count.ts';
import { getWriteId } from '../base/row-history.ts';
import { InsertRaceDetector } from '../base/upsert.ts';
import type { SqlAuthor, Database, Receipt, Transaction } from './database.ts';
import { listRowChanges, recordHistory, revertHistory } from './history-recorder.ts';
import { decodeUndoData, encodeUndoData } from './receipt-format.ts';
import { MIN_ROW_ID } from './row-history-format.ts';
import { createExternalStore, createTransactionalStore, type RowHistoryStore } from './row-history-store.ts';
import { describeSideEffects } from './side-effects/plan-warning.ts';
import { runMonitoredWrite } from './side-effects/monitored-write.ts';
import { undoChanges } from './undo/undo.ts';
import { runUpsert } from './upsert.ts';
import { runUserCommand } from './user-sql-history.ts';
import { buildStepOutput, toUndoRecord, type UndoRecord, type ReceiptContent } from './receipt-content.ts';

/** The state that all tries of one attempt at a write share. */
interface Write {
  readonly command: Command;
  readonly attempt: AttemptContext;
  readonly raceDetector: InsertRaceDetector;
}

/**
 * Implements the receipt protocol for SQL databases. A write commits in the same transaction as its receipt. Every
 * retry, in-doubt resolution and undo first locks that receipt's key, so each happens at most once.
 */
export class SqlWriter implements Writer {
  readonly guarantee: Guarantee;
  readonly supportsUpsert = true;
  readonly maxConcurrentAttempts?: number;

  constructor(
    private readonly database: Database,
    private readonly keepsReceipts: boolean,
  ) {
    this.guarantee = keepsReceipts ? 'exactly_once' : 'at_most_once';
    this.maxConcurrentAttempts = database.maxConcurrentAttempts;
  }

  listSqlParameters(sql: string): readonly string[] {
    return this.database.listSqlParameters(sql);
  }

  validateSql(sql: string): string | undefined {
    return this.database.validateSql?.(sql);
  }

  async prepare(): Promise<void> {
    if (this.keepsReceipts) await this.database.prepareReceipts().catch(ignoreSourceError);
  }

  async write(command: Command, attempt: AttemptContext): Promise<AttemptOutcome> {
    const canShare = this.keepsReceipts && isTableCommand(command);
    const sharedResult = canShare ? await this.database.writeInSharedTransaction?.(command, attempt) : undefined;
    if (sharedResult && !(sharedResult instanceof SourceError)) return this.toOutcome(sharedResult);
    const write = { command, attempt, raceDetector: new InsertRaceDetector() };
    const writeSeparately = (deadline: number): Promise<AttemptOutcome> =>
      this.keepsReceipts ? this.writeWithReceipt(write, deadline) : this.writeWithoutReceipt(write, deadline);
    return this.runAttempt(attempt, writeSeparately, sharedResult);
  }

  async resolveInDoubtWrite(attempt: AttemptContext): Promise<AttemptOutcome> {
    if (!this.keepsReceipts) return NO_RECEIPTS_OUTCOME;
    const claimReceipt = (transaction: Transaction): Promise<Receipt> =>
      transaction.claimReceipt(attempt, TOMBSTONE_STATE);
    return toResolutionOutcome(
      await this.runAttempt(attempt, async (deadline) =>
        this.toOutcome(await this.database.runInTransaction('driver', deadline, claimReceipt)),
      ),
    );
  }

  async undo(request: UndoRequest, attempt: AttemptContext): Promise<AttemptOutcome> {
    const canShare = this.keepsReceipts && !request.command && !request.force;
    const sharedResult = canShare ? await this.database.undoInSharedTransaction?.(attempt) : undefined;
    if (sharedResult === true) return { kind: 'applied' };
    const undoSeparately = (deadline: number): Promise<AttemptOutcome> =>
      this.keepsReceipts
        ? this.database.runInTransaction(getSqlAuthor(request.command), deadline, (transaction) =>
            this.undoWithReceipt(transaction, request, attempt),
          )
        : this.undoWithoutReceipt(request, attempt, deadline);
    return this.runAttempt(attempt, undoSeparately, sharedResult);
  }

  async pruneReceipts(sagas: readonly string[], mode: PruneMode): Promise<void> {
    if (this.keepsReceipts) await this.database.pruneReceipts(sagas, mode, performance.now() + PRUNE_TIMEOUT_MS);
  }

  async pruneRowHistory(minAgeMs: number, cursor = MIN_ROW_ID): Promise<string | undefined> {
    if (!this.keepsReceipts) return undefined;
    return this.database.pruneRowHistory(minAgeMs, cursor, performance.now() + PRUNE_TIMEOUT_MS);
  }

  /** Returns no warning if the source is unreachable. */
  async describeSideEffects({ sourceName }: TableSchema, kind: TableWriteKind): Promise<string | undefined> {
    const warning = await this.database
      .inspectTriggers(performance.now() + PREPARE_TIMEOUT_MS, async (catalog) => {
        const warnings = new Set<string | undefined>();
        for (const writeKind of kind === 'upsert' ? (['insert', 'update'] as const) : [kind])
          warnings.add(await describeSideEffects(catalog, sourceName, writeKind));
        return [...warnings].filter(Boolean).join(' ');
      })
      .catch(ignoreSourceError);
    return warning || undefined;
  }

  private async writeWithReceipt(write: Write, deadline: number): Promise<AttemptOutcome> {
    const { command, attempt } = write;
    const receipt =
      isTableCommand(command) && (await this.database.writeInSingleStatement?.(command, attempt, deadline));
    if (receipt) return this.toOutcome(receipt);
    return this.database.runInTransaction(getSqlAuthor(command), deadline, async (transaction) => {
      const claimedReceipt = await transaction.claimReceipt(attempt, 'applied');
      if (claimedReceipt.content || claimedReceipt.state === TOMBSTONE_STATE) return this.toOutcome(claimedReceipt);
      const content = await this.runCommand(transaction, createTransactionalStore(transaction.rowHistory!), write);
      const order = await transaction.allocateCommitOrder(attempt);
      transaction.saveReceipt(attempt, content, order);
      return this.toOutcome({ content, order });
    });
  }

  private async writeWithoutReceipt(write: Write, deadline: number): Promise<AttemptOutcome> {
    const { command, attempt } = write;
    const rowHistory = createExternalStore(this.database.location, attempt, deadline);
    let content: ReceiptContent | undefined;
    try {
      return await this.database.runInTransaction(getSqlAuthor(command), deadline, async (transaction) => {
        content = await this.runCommand(transaction, rowHistory, write);
        const outcome = this.toOutcome({ content, order: await transaction.allocateCommitOrder(attempt) });
        const isNeededByUndo = content.changes ?? content.history?.length;
        return isNeededByUndo ? { ...outcome, undoData: encodeUndoData(toUndoRecord(content)) } : outcome;
      });
    } catch (error) {
      const mayHaveCommitted = error instanceof SourceError && error.inDoubt;
      if (!mayHaveCommitted) await revertHistory(rowHistory, content?.history).catch(ignoreSourceError);
      throw error;
    }
  }

  private async runCommand(
    transaction: Transaction,
    rowHistory: RowHistoryStore,
    { command, attempt, raceDetector }: Write,
  ): Promise<ReceiptContent> {
    const { content, changes } = await transaction.trackOwnInserts(attempt, async () => {
      if (command.kind === 'upsert') return runUpsert({ transaction, database: this.database, raceDetector }, command);
      if (!isTableCommand(command)) return runUserCommand(transaction, command);
      const result = await runMonitoredWrite(transaction, this.database.decode, command);
      return { content: result, changes: listRowChanges(command, result) };
    });
    const mismatch = describeUnexpectedRowCount(command, content.rowCount);
    if (mismatch) throw createStepFailure(mismatch);
    const isUndoable = 'undoable' in command && command.undoable;
    return { ...content, history: await recordHistory(rowHistory, getWriteId(attempt), changes, isUndoable) };
  }

  private async undoWithReceipt(
    transaction: Transaction,
    request: UndoRequest,
    attempt: AttemptContext,
  ): Promise<AttemptOutcome> {
    const { state, content } = await transaction.claimReceipt(attempt, TOMBSTONE_STATE);
    if (state === 'undone') return getUndoneOutcome(content);
    if (!content) return RECEIPT_MISSING_OUTCOME;
    const rowHistory = createTransactionalStore(transaction.rowHistory!);
    const outcome = await transaction.trackOwnInserts(attempt, () =>
      this.runUndo(transaction, rowHistory, request, attempt, toUndoRecord(content)),
    );
    await revertHistory(rowHistory, content.history);
    if (outcome.kind === 'applied' && outcome.unrestored) {
      const { message, details } = outcome.unrestored;
      transaction.saveReceipt(attempt, { ...content, unrestored: { message, detailsJson: stringifyJson(details) } });
    }
    transaction.markUndone(attempt);
    return outcome;
  }

  private async undoWithoutReceipt(
    request: UndoRequest,
    attempt: AttemptContext,
    deadline: number,
  ): Promise<AttemptOutcome> {
    const rowHistory = createExternalStore(this.database.location, attempt, deadline);
    const record = decodeUndoData(request.undoData);
    const outcome = await this.database.runInTransaction(getSqlAuthor(request.command), deadline, (transaction) =>
      this.runUndo(transaction, rowHistory, request, attempt, record),
    );
    // The undo has committed, so a failure here is ignored. A record that is not reverted can at worst cause a
    // conflict.
    await revertHistory(rowHistory, record.history).catch(ignoreSourceError);
    return outcome;
  }

  private async runUndo(
    transaction: Transaction,
    rowHistory: RowHistoryStore,
    request: UndoRequest,
    { saga }: AttemptContext,
    record: UndoRecord,
  ): Promise<AttemptOutcome> {
    if (request.command) return this.runCompensation(transaction, request.command, request);
    if (!record.changes) throw createStepFailure(NO_UNDO_DATA_MESSAGE);
    const context = { ...request, transaction, rowHistory, saga, decode: this.database.decode };
    const unrestoredRows = await undoChanges(context, record.changes, record);
    return { kind: 'applied', ...(unrestoredRows && { unrestored: unrestoredRows }) };
  }

  private async runCompensation(
    transaction: Transaction,
    command: Command,
    { force, isConflictConfirmed }: UndoRequest,
  ): Promise<AttemptOutcome> {
    if (command.kind === 'upsert') throw new Error('An upsert cannot be a compensation.');
    const content = await transaction.runCommand(command);
    const details = { rowCount: content.rowCount };
    const isOverridden = force && (isConflictConfirmed?.(details) ?? true);
    const isChecked = !isOverridden && !content.isRowCountUnknown;
    const mismatch = isChecked && describeUnexpectedRowCount(command, content.rowCount);
    if (mismatch) throw createConflictError(mismatch, details);
    return { kind: 'applied', output: buildStepOutput(content, this.database.decode) };
  }

  private toOutcome({ content, order }: Pick<Receipt, 'content' | 'order'>): AttemptOutcome {
    if (!content) return TOMBSTONE_OUTCOME;
    return {
      kind: 'applied',
      output: buildStepOutput(content, this.database.decode),
      order,
      isReadOnly: content.isReadOnly,
    };
  }

  /** The attempt's `timeoutMs` starts when a connection is free for it. */
  private runAttempt(
    attempt: AttemptContext,
    operation: (deadline: number) => Promise<AttemptOutcome>,
    inDoubtError?: SourceError,
  ): Promise<AttemptOutcome> {
    const startAttempt = (): Promise<AttemptOutcome> =>
      runAttempt(attempt, { keepsReceipts: this.keepsReceipts, inDoubtError }, operation);
    return this.database.limitConnections?.(startAttempt) ?? startAttempt();
  }
}

function getSqlAuthor(command?: Command): SqlAuthor {
  return !command || 'table' in command ? 'driver' : 'user';
}

function getUndoneOutcome(content?: ReceiptContent): AttemptOutcome {
  if (!content?.unrestored) return { kind: 'applied' };
  const { message, detailsJson } = content.unrestored;
  return { kind: 'applied', unrestored: { message, details: parseJson(detailsJson) as JsonObject } };
}
