import { FabricError, type ValidationIssue } from '#errors';
import type { Json } from '#json';
import type { SagaRequest } from '../../model/request.ts';
import { NO_STEP, UNRESOLVED } from '../../references/resolver-context.ts';
import { ReferenceResolver } from '../../references/resolver.ts';
import { hasSensitivePaths, redactRequest } from '../../references/sensitive-request.ts';
import { replaceDifferences } from './differences.ts';
import { SecretMatcher } from './secret-matcher.ts';

/** Returns a copy of `error` with `maskMessage` applied to each of its texts. */
export function maskError(error: FabricError, maskMessage: (message: string) => string): FabricError {
  return new FabricError(error.code, maskMessage(error.message), {
    hint: error.hint && maskMessage(error.hint),
    issues: error.issues.map((issue) => maskIssue(issue, maskMessage)),
  });
}

/** Masks the sensitive parameters of `request`, and what its steps derive from them, in its `issues`. */
export function maskValidationIssues(
  issues: ValidationIssue[],
  request: SagaRequest,
  sagaId: string,
): ValidationIssue[] {
  if (issues.length === 0 || !hasSensitivePaths(request)) return issues;
  const { request: redactedRequest, removedValues } = redactRequest(request);
  const matcher = new SecretMatcher();
  matcher.addSecrets(removedValues as Json[]);
  const resolveSteps = (source: SagaRequest): Json => {
    const context = { sagaId, request: source, hasUnresolvedParameters: true };
    return new ReferenceResolver(context, NO_STEP, () => UNRESOLVED).resolve(request.steps as unknown as Json, '');
  };
  replaceDifferences(resolveSteps(request), resolveSteps(redactedRequest), (derivedValue) => {
    matcher.addSecrets(derivedValue);
    return derivedValue;
  });
  return issues.map((issue) => maskIssue(issue, (message) => matcher.maskMessage(message)));
}

function maskIssue(issue: ValidationIssue, maskMessage: (message: string) => string): ValidationIssue {
  return { ...issue, detail: maskMessage(issue.detail), hint: issue.hint && maskMessage(issue.hint) };
}
