import { stringifyJson } from '#json';
import type { RowDifference, SagaTestRun } from './api-types.ts';

/** Names a run of a saga test by the step that fails in it. */
export function formatRunName({ failedStepId }: SagaTestRun): string {
  return failedStepId === null ? 'fail after the last step' : `fail at ${failedStepId}`;
}

/** Describes a row that a saga test found unrestored, as in `stock {"sku":"A"}: quantity was 10, is 9`. */
export function formatRowDifference({ table, key, before, after }: RowDifference): string {
  const row = Object.keys(key).length === 0 ? table : `${table} ${stringifyJson(key)}`;
  if (!before) return `${row}: left behind, ${stringifyJson(after)}`;
  if (!after) return `${row}: missing, ${stringifyJson(before)}`;
  const changes = Object.keys({ ...before, ...after }).flatMap((column) => {
    const [oldText, newText] = [before, after].map((fields) =>
      Object.hasOwn(fields, column) ? stringifyJson(fields[column]) : 'absent',
    );
    return oldText === newText ? [] : [`${column} was ${oldText}, is ${newText}`];
  });
  // A saga with sensitive values gets only the changed columns, with equal masks.
  return `${row}: ${changes.join('; ') || `${Object.keys(after).join(', ')} changed`}`;
}
