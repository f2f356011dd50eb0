import { compileExpression, WorkBudget } from '#expression';
import type { JsonObject } from '#json';
import type { ReferenceResolver } from './resolver.ts';
import { isResponseValueHidden } from './response-variable.ts';

/** Why a condition has no value. */
export interface ConditionFailure {
  readonly message: string;
  /** The condition names a part of the response that is truncated or masked. */
  readonly isResponseUnreadable: boolean;
}

/** Evaluates the condition `text` on an attempt's `response`. It leaves no issue in `resolver`. */
export function evaluateResponseCondition(
  resolver: ReferenceResolver,
  text: string,
  pointer: string,
  response: JsonObject,
): boolean | ConditionFailure {
  const priorIssueCount = resolver.issues.length;
  const result = resolver.evaluateCondition(text, pointer, response);
  const [issue] = resolver.issues.splice(priorIssueCount);
  if (!issue) return result!;
  const budget = new WorkBudget();
  const isResponseUnreadable =
    issue.code === 'LIMIT_EXCEEDED' ||
    compileExpression(text).variableUses.some(
      ({ name, path }) => name === 'response' && isResponseValueHidden(response, path, budget),
    );
  return { message: issue.detail, isResponseUnreadable };
}
