import { createStepFailure, type AttemptAbortedError } from '../base/errors.ts';

interface NamedTable {
  readonly sql: string;
}

/**
 * Returns the enforced key among `keys` that `declaredKey` covers, or else the first enforced key. An undo finds rows
 * by it.
 */
export function chooseEnforcedKey(
  keys: readonly (readonly string[])[],
  declaredKey: readonly string[],
): readonly string[] | undefined {
  return keys.find((key) => key.every((name) => declaredKey.includes(name))) ?? keys[0];
}

export function createMissingKeyError(table: NamedTable): AttemptAbortedError {
  return createStepFailure(`${table.sql} has no key, so the write could not be undone.`);
}

export function createNonUniqueKeyError(table: NamedTable, key: readonly string[]): AttemptAbortedError {
  return createStepFailure(
    `The key (${key.join(', ')}) does not uniquely identify each row written to ${table.sql}, so the step could not be undone.`,
  );
}

export function createNotUndoableError(kind: string, reason: string): AttemptAbortedError {
  return createStepFailure(
    `The ${kind} could not be undone, because ${reason}. Remove the cause, or set the step's compensationSql or "compensation": "none".`,
  );
}
