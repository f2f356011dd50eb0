import { MAX_ISSUES, suggestClosestName } from '#errors';
import { appendPosition, compileExpression } from '#expression';
import type { PollPolicy, RetryPolicy } from '../model/request.ts';
import type { ConditionField } from '../references/list-references.ts';
import { expandRowAlias } from '../references/reference.ts';
import { type ReferenceResolver, UNRESOLVED } from '../references/resolver.ts';

// The planning of conditions that read `response`, for every operation that has them.

export function listPollConditions({ poll }: { readonly poll?: PollPolicy }): ConditionField[] {
  return poll ? [{ location: ['poll', 'until'], text: poll.until }] : [];
}

export function checkPoll(
  resolver: ReferenceResolver,
  step: { readonly poll?: PollPolicy; readonly retry?: RetryPolicy },
): void {
  if (!step.poll || !step.retry) return;
  const hint = 'After an error that would be retried, the step polls again until poll.timeoutMs.';
  resolver.addIssue('INVALID_FIELD', '/retry', '"retry" cannot be combined with "poll".', hint);
}

/** Reports each of `conditions` that is invalid, or reads a field of `response` that is not in `outputFields`. */
export function checkResponseConditions(
  resolver: ReferenceResolver,
  conditions: readonly ConditionField[],
  outputFields: readonly string[],
): void {
  for (const { location, text } of conditions) {
    const pointer = `/${location.join('/')}`;
    const priorIssueCount = resolver.issues.length;
    resolver.evaluateCondition(text, pointer, UNRESOLVED);
    if (resolver.issues.length > priorIssueCount || resolver.issues.length >= MAX_ISSUES) continue;
    for (const { name, path, offset } of compileExpression(text).variableUses) {
      const [field] = expandRowAlias(path);
      if (name !== 'response' || field === undefined || outputFields.includes(field)) continue;
      const hint = suggestClosestName(field, outputFields) ?? `"response" has ${outputFields.join(', ')}.`;
      resolver.addIssue(
        'INVALID_REFERENCE',
        pointer,
        appendPosition(`"response" has no "${path[0]}".`, text, offset),
        hint,
      );
    }
  }
}
