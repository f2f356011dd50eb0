// The errors and messages of an undo that would overwrite another transaction's changes. All writers share them.
import type { UndoRequest } from '#connector';
import type { JsonObject } from '#json';
import { AttemptAbortedError } from './errors.ts';

/** Creates the error that rolls an undo back and opens a `conflict` gap. See `buildGapDetails` for `details`. */
export function createConflictError(
  message: string,
  details: JsonObject,
  conflictingSagas: readonly string[] = [],
): AttemptAbortedError {
  return new AttemptAbortedError({
    kind: 'conflict',
    message,
    details,
    ...(conflictingSagas.length > 0 && { conflictingSagas }),
  });
}

/** Rethrows `error`, unless it is a conflict that the forced undo `request` may override. */
export function ignoreConfirmedConflict(error: unknown, request: Pick<UndoRequest, 'isConflictConfirmed'>): void {
  const outcome = error instanceof AttemptAbortedError ? error.outcome : undefined;
  if (outcome?.kind !== 'conflict' || !request.isConflictConfirmed?.(outcome.details ?? {})) throw error;
}

export function describeConcurrentChange(table: string, action: 'changed' | 'deleted'): string {
  return `Another transaction has since ${action} rows that the step wrote to ${table}.`;
}

export function describeLaterSagaWrite(table: string): string {
  return `Another saga has since written to rows that the step wrote to ${table}.`;
}

/** Describes the conflict of an out-of-order undo of an insert whose rows are missing. */
export function describeOutOfOrderUndo(table: string): string {
  return (
    `Rows that the step inserted into ${table} are missing. ` +
    'A later step may have deleted them, and its undo would restore them. Repair that step first.'
  );
}
