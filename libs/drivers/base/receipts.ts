import type { AttemptOutcome } from '#connector';
import { SourceError } from './errors.ts';

export const RECEIPTS_TABLE = 'kiwi_saga_receipts';

/**
 * The stored state of a tombstone: a receipt without content that occupies the key of a write that never committed, so
 * that a delayed copy of the write cannot commit either.
 */
export const TOMBSTONE_STATE = 'barred';

/** The values are stored in users' databases, and must not change. */
export type ReceiptState = 'applied' | 'undone' | typeof TOMBSTONE_STATE;

export const TOMBSTONE_OUTCOME: AttemptOutcome = {
  kind: 'failed',
  message: 'The write never happened, and a tombstone now prevents it from committing.',
};
export const RECEIPT_MISSING_OUTCOME: AttemptOutcome = {
  kind: 'failed',
  message: 'The receipt of the write is missing, so the write cannot be undone.',
};
export const NO_RECEIPTS_OUTCOME: AttemptOutcome = {
  kind: 'unknown',
  message: 'The source keeps no receipts, so it is unknown whether the write committed.',
};
export const NO_UNDO_DATA_MESSAGE = 'Nothing was saved for an automatic undo of this write.';

/**
 * Returns the outcome of an in-doubt resolution. If the source rejects the resolution itself, the write remains in
 * doubt.
 */
export function toResolutionOutcome(outcome: AttemptOutcome): AttemptOutcome {
  return outcome.kind === 'failed' && outcome !== TOMBSTONE_OUTCOME
    ? { kind: 'unknown', message: outcome.message }
    : outcome;
}

/** Rethrows `error` unless it is a `SourceError`. For best-effort operations, such as `Writer.prepare`. */
export function ignoreSourceError(error: unknown): void {
  if (!(error instanceof SourceError)) throw error;
}
