import type { UnrestoredData } from '#connector';
import { SourceError } from '../../base/errors.ts';
import type { RowComparison } from '../database.ts';
import { buildGapDetails, mergeGapDetails, type TableRows } from '../../base/gap-details.ts';
import { SideEffectMonitor } from '../side-effects/monitor.ts';
import { findNetSideEffects, NO_SIDE_EFFECTS } from '../side-effects/net-effect.ts';
import type { TableChange, SideEffects, UndoRecord } from '../receipt-content.ts';
import { createConflict, createWriteConflict, describeRows } from './conflict.ts';
import { checkPreconditions } from './preconditions.ts';
import { revertUpdate } from './revert-update.ts';
import { adaptToCurrentSchema } from './schema-changes.ts';
import type { UndoContext, UndoTarget } from './target.ts';
import { UndoVerifier } from './verification.ts';

type LockedTarget = UndoTarget & { readonly beforeUndo: RowComparison };

/** Rows that the undo did not restore, and the reason. */
interface UnrestoredRows {
  readonly message: string;
  readonly rows: TableRows;
}

/**
 * Undoes all changes of one step, or throws a conflict. Returns the data that remains unrestored: the side effects of
 * triggers, and what a forced undo could not restore.
 */
export async function undoChanges(
  context: UndoContext,
  changes: readonly TableChange[],
  record: UndoRecord,
): Promise<UnrestoredData | undefined> {
  const [firstChange, ...updates] = changes;
  if (firstChange?.kind !== 'insert' || updates.length === 0) return undoWrite(context, changes, record);
  // An upsert's insert and updates are two writes, which are undone in reverse order.
  const updatesRecord = { history: record.history?.slice(1), sideEffects: updates[0]!.sideEffects };
  const afterUpdates = await undoWrite(context, updates, updatesRecord);
  const afterInsert = await undoWrite(context, [firstChange], record);
  if (!afterUpdates || !afterInsert) return afterUpdates ?? afterInsert;
  return {
    message: [...new Set([afterUpdates.message, afterInsert.message])].join(' '),
    details: mergeGapDetails(afterUpdates.details, afterInsert.details),
  };
}

/** Undoes one write. Its own changes come first, and then those that cascaded. */
async function undoWrite(
  context: UndoContext,
  changes: readonly TableChange[],
  { history, sideEffects }: UndoRecord,
): Promise<UnrestoredData | undefined> {
  const { transaction, decode } = context;
  const unrestoredRows: UnrestoredRows[] = [];
  const adaptedTargets: UndoTarget[] = [];
  for (const [index, change] of changes.entries()) {
    if (change.rows.length === 0) continue;
    const table = await transaction.openTable(change);
    const { target, lostValues } = adaptToCurrentSchema({
      ...context,
      change,
      table,
      previousHistory: history?.[index]?.previous,
    });
    adaptedTargets.push(target);
    if (!lostValues) continue;
    const message = `${change.table} no longer has ${formatColumns(lostValues.columns)}, so the saved values were not restored.`;
    unrestoredRows.push({ message, rows: lostValues });
  }
  const adaptedChanges = adaptedTargets.map(({ change }) => change);
  if (adaptedChanges.length === 0) return undefined;
  // A receipt without side effects predates the table's triggers, or their monitoring, so there is nothing to compare.
  const monitor =
    sideEffects && (await SideEffectMonitor.create(transaction.triggerCatalog, decode, adaptedChanges[0]!, 'undo'));

  const targets: LockedTarget[] = [];
  for (const target of adaptedTargets) targets.push({ ...target, beforeUndo: await checkPreconditions(target) });
  await monitor?.startUndo(adaptedChanges);
  try {
    await applyUndo(targets);
    unrestoredRows.push(...(await verifyUndo(targets)));
  } catch (error) {
    if (!(error instanceof SourceError) || error.kind !== 'constraint') throw error;
    throw createWriteConflict(targets, `The database rejects the undo: ${error.message}`);
  }
  const netEffects = sideEffects && (await compareSideEffects(context, adaptedChanges, sideEffects, monitor));
  if (unrestoredRows.length === 0) return netEffects;
  return {
    message: [...unrestoredRows, ...(netEffects ? [netEffects] : [])].map(({ message }) => message).join(' '),
    details: { ...netEffects?.details, ...buildGapDetails(unrestoredRows.map(({ rows }) => rows)) },
  };
}

async function applyUndo(targets: readonly LockedTarget[]): Promise<void> {
  const { transaction } = targets[0]!;
  const deletes = targets.filter(({ change }) => change.kind === 'delete');
  const insertedCounts = deletes.length > 0 ? await transaction.reinsertRows(deletes.map(({ change }) => change)) : [];
  for (const [index, target] of deletes.entries()) {
    if ((insertedCounts[index] ?? 0) < target.change.rows.length) throw createSkippedRowsConflict(target);
  }
  for (const target of targets) {
    const { change, table, beforeUndo } = target;
    if (change.kind === 'delete' || change.set?.length === 0) continue;
    const expectedCount = beforeUndo.matchCounts.filter((count) => count > 0).length;
    const rowCount = await (change.kind === 'insert' ? table.deleteRows(change) : revertUpdate(target));
    if (rowCount < expectedCount) throw createSkippedRowsConflict(target);
    // A missing row cannot be locked, and another transaction has inserted it since the check.
    if (rowCount > expectedCount) {
      throw new SourceError('transient', `Another transaction inserted a row into ${change.table} during the undo.`);
    }
  }
  await transaction.checkConstraints?.();
}

/** Throws a conflict if rows are not restored. A forced undo returns those rows instead. */
async function verifyUndo(targets: readonly LockedTarget[]): Promise<UnrestoredRows[]> {
  const verifiers = targets.map((target) => new UndoVerifier(target, target.beforeUndo));
  // Correcting a dependent row can fire a trigger that changes its parent, which comes earlier.
  for (const verifier of verifiers.toReversed()) await verifier.correctRows();
  const unrestoredRows: UnrestoredRows[] = [];
  for (const [index, target] of targets.entries()) {
    const mismatches = await verifiers[index]!.findMismatches();
    if (mismatches.length === 0) continue;
    const columns = [...new Set(mismatches.flatMap((mismatch) => mismatch.columns))];
    const alteredText = columns.length > 0 ? formatColumns(columns) : 'the rows';
    const message = `A trigger, rule or column type of ${target.change.table} alters ${alteredText} that the undo restores.`;
    if (!target.force) throw createWriteConflict(targets, message);
    unrestoredRows.push({ message, rows: describeRows(target, mismatches) });
  }
  return unrestoredRows;
}

async function compareSideEffects(
  { transaction, decode }: UndoContext,
  changes: readonly TableChange[],
  write: SideEffects,
  monitor?: SideEffectMonitor,
): Promise<UnrestoredData | undefined> {
  return findNetSideEffects({
    catalog: transaction.triggerCatalog,
    change: changes[0]!,
    write,
    undo: (await monitor?.finish(changes)) ?? NO_SIDE_EFFECTS,
    undoWrites: monitor?.listTriggerWrites() ?? [],
    mayUndoHaveModified: (table) => monitor?.mayHaveModified(table) ?? false,
    decode,
    listOwnInserts: () => transaction.listOwnInserts(),
  });
}

function createSkippedRowsConflict(target: UndoTarget): Error {
  return createConflict(
    target,
    `A trigger or policy of ${target.change.table} prevents the undo from restoring the rows.`,
  );
}

function formatColumns(names: readonly string[]): string {
  return `the ${names.length === 1 ? 'column' : 'columns'} ${names.map((name) => `"${name}"`).join(', ')}`;
}
