import { appendPointer, suggestClosestName, throwIfInvalid, type ValidationIssue } from '#errors';
import type { JsonObject } from '#json';

// The catalog reads and checks `concurrency` and `rateLimit`.
const OPTION_NAMES = ['prefix', 'concurrency', 'rateLimit'];

export function parseBullMqOptions(options: JsonObject): { readonly prefix: string } {
  const issues: ValidationIssue[] = Object.keys(options)
    .filter((name) => !OPTION_NAMES.includes(name))
    .map((name) => ({
      code: 'UNKNOWN_FIELD',
      pointer: appendPointer('/options', name),
      detail: `A BullMQ source has no option "${name}".`,
      hint: suggestClosestName(name, OPTION_NAMES) ?? `Valid options are ${OPTION_NAMES.join(', ')}.`,
    }));
  const { prefix = 'bull' } = options;
  if (typeof prefix !== 'string' || !/^\S{1,200}$/.test(prefix)) {
    const detail = '"prefix" must be text of 1 to 200 characters without spaces.';
    issues.push({ code: 'INVALID_FIELD', pointer: '/options/prefix', detail });
  }
  throwIfInvalid(issues);
  return { prefix: prefix as string };
}
