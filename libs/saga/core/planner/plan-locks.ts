import type { ValidationIssue } from '#errors';
import { type Json, stringifyJson } from '#json';
import { formatPointer, formatUseDetail, listValueReferences } from '../references/list-references.ts';
import { NO_STEP, UNRESOLVED } from '../references/resolver-context.ts';
import { ReferenceResolver } from '../references/resolver.ts';
import { checkValueSyntax } from './check-reference-syntax.ts';
import type { Submission } from './plan-step.ts';

export const MAX_LOCK_COUNT = 100;
const MAX_LOCK_NAME_LENGTH = 200;
const LOCK_NAME_PATTERN = new RegExp(`^[^\\p{Cc}\\p{Surrogate}]{1,${MAX_LOCK_NAME_LENGTH}}$`, 'u');
const PARAMETERS_ONLY_HINT = 'Locks are acquired before the first step, so their names can read only "parameters".';

/** Returns the distinct names that the saga's `locks` resolve to, or undefined if there are none. */
export function planLocks(submission: Submission, issues: ValidationIssue[]): string[] | undefined {
  const { locks } = submission.request;
  if (!locks) return undefined;
  const resolver = new ReferenceResolver(submission, NO_STEP, () => UNRESOLVED, issues);
  const priorIssueCount = issues.length;
  checkValueSyntax(resolver, locks, 'locks');
  for (const use of listValueReferences(locks, 'locks')) {
    const detail = formatUseDetail(use, `"locks" cannot read "${use.reference.root}".`);
    resolver.addIssue('INVALID_REFERENCE', formatPointer(use), detail, PARAMETERS_ONLY_HINT);
  }
  if (issues.length > priorIssueCount) return undefined;

  const names = new Set(
    locks.flatMap((lock, index) => resolveLockNames(resolver, lock, `/locks/${index}`, submission)),
  );
  if (names.size > MAX_LOCK_COUNT)
    resolver.addIssue(
      'LIMIT_EXCEEDED',
      '/locks',
      `"locks" has ${names.size} names, and the limit is ${MAX_LOCK_COUNT}.`,
    );
  return names.size > 0 ? [...names] : undefined;
}

/** Resolves one element of `locks`, which yields a name or a list of names. An integer is converted to text. */
function resolveLockNames(
  resolver: ReferenceResolver,
  lock: Json,
  pointer: string,
  { hasOpenParameters }: Submission,
): string[] {
  const priorIssueCount = resolver.issues.length;
  const value = resolver.resolve(lock, pointer);
  if (resolver.issues.length > priorIssueCount) return [];
  const names: string[] = [];
  for (const element of Array.isArray(value) ? value : [value]) {
    if (element === UNRESOLVED) {
      if (!hasOpenParameters)
        resolver.addIssue('INVALID_REFERENCE', pointer, '"locks" cannot read the time.', PARAMETERS_ONLY_HINT);
      return [];
    }
    const name = typeof element === 'string' ? element : /^-?\d+$/.exec(stringifyJson(element))?.[0];
    if (name === undefined || !LOCK_NAME_PATTERN.test(name)) {
      const detail = `A lock name must be an integer, or 1 to ${MAX_LOCK_NAME_LENGTH} characters with no control character.`;
      resolver.addIssue('INVALID_FIELD', pointer, detail);
      return [];
    }
    names.push(name);
  }
  return names;
}
