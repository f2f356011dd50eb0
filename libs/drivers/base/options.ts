import { suggestClosestName, type ValidationIssue, appendPointer, throwIfInvalid } from '#errors';
import type { JsonObject } from '#json';

// The catalog reads and checks `concurrency`.
const OPTION_NAMES = ['receipts', 'concurrency'];

export function parseDatabaseOptions(options: JsonObject): {
  readonly receipts: boolean;
} {
  const issues: ValidationIssue[] = Object.keys(options)
    .filter((name) => !OPTION_NAMES.includes(name))
    .map((name) => ({
      code: 'UNKNOWN_FIELD',
      pointer: appendPointer('/options', name),
      detail: `A database has no option "${name}".`,
      hint: suggestClosestName(name, OPTION_NAMES) ?? `Valid options are ${OPTION_NAMES.join(' and ')}.`,
    }));
  const { receipts = true } = options;
  if (typeof receipts !== 'boolean') {
    issues.push({ code: 'INVALID_FIELD', pointer: '/options/receipts', detail: '"receipts" must be true or false.' });
  }
  throwIfInvalid(issues);
  return { receipts: receipts === true };
}
