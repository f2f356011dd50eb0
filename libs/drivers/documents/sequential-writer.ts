import { randomUUID } from 'node:crypto';
import { getErrorMessage } from '#errors';
import { AttemptAbortedError, createStepFailure, SourceError } from '../base/errors.ts';
import { buildConflictDetails } from './change.ts';
import type { DocumentChange, Edit } from './change-format.ts';
import { type EditTarget, splitIntoBatches } from './store.ts';
import { planUndo } from './undo.ts';
import { findUnrestoredRows } from './verify-undo.ts';

interface SendOptions {
  readonly target: EditTarget;
  /** The prefix of each edit's idempotency key. Set only if the keys must be the same on every attempt. */
  readonly idempotencyKey?: string;
  /** Whether a row must get the key that it is sent with. */
  readonly keepsKeys?: boolean;
}

interface ApplyOptions extends SendOptions {
  /** Returns the target with a new deadline, because a timeout is one reason to roll edits back. */
  readonly reopen: () => EditTarget;
  /** Whether the step is repeated after an unknown outcome, and then continues with the remaining edits. */
  readonly willResume?: boolean;
}

interface SendResult {
  /** Each applied edit as stored, at the index of the edit that was sent. */
  readonly storedEdits: (Edit | undefined)[];
  readonly inDoubtEdits: Edit[];
  error?: unknown;
}

/** Applies `change` row by row and returns its edits as stored. After a failure it rolls back the applied edits. */
export async function applyEditsSequentially(options: ApplyOptions, change: DocumentChange): Promise<Edit[]> {
  const { storedEdits, inDoubtEdits, error } = await sendEdits(options, change);
  const appliedEdits = storedEdits.filter((edit) => edit !== undefined);
  if (error === undefined) return appliedEdits;

  const skipsRollback = appliedEdits.length === 0 || (inDoubtEdits.length > 0 && options.willResume);
  const remainingEdits = skipsRollback
    ? appliedEdits
    : await rollBackEdits(options.reopen(), { ...change, edits: appliedEdits });
  const affectedEdits = [...inDoubtEdits, ...remainingEdits];
  if (affectedEdits.length > 0) {
    const summary = `${affectedEdits.length} of the step's ${change.edits.length} rows may be changed, and no others.`;
    const output = buildConflictDetails(options.target.collection, change.table, affectedEdits);
    throw new AttemptAbortedError({ kind: 'unknown', message: `${getErrorMessage(error)} ${summary}`, output });
  }
  // An idempotent service would respond to a retry with the rows that were just rolled back.
  throw options.idempotencyKey !== undefined && appliedEdits.length > 0
    ? createStepFailure(getErrorMessage(error))
    : error;
}

/** Returns the edits of `change` that may still be applied. */
async function rollBackEdits(target: EditTarget, change: DocumentChange): Promise<readonly Edit[]> {
  try {
    const { reversal, unrestoredRows } = await planUndo({ collection: target.collection, force: false }, change);
    const { storedEdits } = await sendEdits({ target, keepsKeys: true }, reversal);
    const sentChange = { ...reversal, edits: reversal.edits.filter((_edit, index) => storedEdits[index]) };
    const unsentEdits = reversal.edits.filter((_edit, index) => !storedEdits[index]);
    const alteredRows = await findUnrestoredRows(
      target,
      sentChange,
      storedEdits.filter((edit) => edit !== undefined),
    );
    const remainingIds = new Set<unknown>([...unrestoredRows, ...unsentEdits, ...alteredRows].map(({ id }) => id));
    return change.edits.filter(({ id }) => remainingIds.has(id));
  } catch (error) {
    if (error instanceof SourceError || error instanceof AttemptAbortedError) return change.edits;
    throw error;
  }
}

async function sendEdits(
  { target, idempotencyKey = randomUUID(), keepsKeys }: SendOptions,
  change: DocumentChange,
): Promise<SendResult> {
  const { collection, waitForLock } = target;
  const progress: SendResult = { storedEdits: [], inDoubtEdits: [] };
  const sendEdit = async (index: number): Promise<void> => {
    const edit = change.edits[index]!;
    try {
      const storedEdit = (progress.storedEdits[index] = await collection.applyEdit(edit, `${idempotencyKey}.${index}`));
      if (!keepsKeys || storedEdit.id === edit.id) return;
      progress.error ??= new SourceError('constraint', 'The source assigned a different key to a reinserted row.');
    } catch (error) {
      if (error instanceof AttemptAbortedError || (error instanceof SourceError && !error.inDoubt)) {
        if (progress.error === undefined || isConstraintError(progress.error)) progress.error = error;
      } else {
        progress.inDoubtEdits.push(edit);
        progress.error = error;
      }
    }
  };
  for (let batch of splitIntoBatches([...change.edits.keys()], collection.maxConcurrentEdits)) {
    while (batch.length > 0) {
      await waitForLock().then(
        () => Promise.all(batch.map(sendEdit)),
        (error: unknown) => (progress.error = error),
      );
      const failedIndexes = batch.filter((index) => !progress.storedEdits[index]);
      // Concurrent updates arrive in any order, and one can need a unique value that another has since released.
      const canRetry = change.set && isConstraintError(progress.error) && failedIndexes.length < batch.length;
      if (progress.error !== undefined && !canRetry) return progress;
      progress.error = undefined;
      batch = failedIndexes;
    }
  }
  return progress;
}

export function isConstraintError(error: unknown): error is SourceError {
  return error instanceof SourceError && error.kind === 'constraint';
}
