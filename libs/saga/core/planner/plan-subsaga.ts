import { MAX_ISSUES } from '#errors';
import { getChildSaga, type SubsagaStep } from '../model/request.ts';
import { flattenSteps } from '../model/step-tree.ts';
import { getSignalName } from '../operations/operations.ts';
import { resolveChildParameters } from '../references/child-parameters.ts';
import type { ReferenceResolver } from '../references/resolver.ts';
import { listSignalNames } from './check-signal-urls.ts';
import type { PlanningResult, Submission } from './plan-step.ts';

// The steps of a subsaga are planned as a saga of their own, which gives them a scope for step ids and parameters.

/** Returns the submission of the steps of the subsaga that `resolver` belongs to. */
export function createChildSubmission(
  { sagaId, maxSteps, usage }: Submission,
  resolver: ReferenceResolver,
): Submission {
  const { steps, output } = getChildSaga(resolver.step)!;
  const parameters = resolveChildParameters(resolver.fork());
  return {
    sagaId,
    maxSteps,
    usage,
    request: { steps, output, parameters },
    hasOpenParameters: parameters === undefined,
    hasUnresolvedParameters: true,
  };
}

/** Reports a wait for a signal in a subsaga that has `forEach`. */
export function checkRepeatedSignals(resolver: ReferenceResolver): void {
  const { step } = resolver;
  const waitingStep = step.forEach !== undefined && flattenSteps([step]).find((innerStep) => getSignalName(innerStep));
  if (!waitingStep) return;
  const detail = `"forEach" cannot repeat the wait "${waitingStep.id}", because a signal does not identify an item.`;
  resolver.addIssue('INVALID_FIELD', '/forEach', detail);
}

/** Adds the result of planning `childSubmission` to that of its parent, in which the subsaga is at `pointer`. */
export function mergeChildResult(
  result: PlanningResult,
  childResult: PlanningResult,
  { request: { steps, parameters } }: Submission,
  { resolvedDefinition }: SubsagaStep,
  pointer: string,
): void {
  const withPrefix = <Entry extends { pointer: string }>(entry: Entry): Entry => ({
    ...entry,
    pointer: pointer + entry.pointer,
  });
  for (const issue of childResult.issues) if (result.issues.length < MAX_ISSUES) result.issues.push(withPrefix(issue));
  for (const origin of childResult.unregisteredOrigins)
    result.unregisteredOrigins.push({ ...withPrefix(origin), definition: origin.definition ?? resolvedDefinition });
  const signalNames = childResult.signalUrlUses && listSignalNames(flattenSteps(steps));
  for (const use of childResult.signalUrlUses ?? []) {
    const subsagaPointer = signalNames!.has(use.name) ? pointer + (use.subsagaPointer ?? '') : undefined;
    (result.signalUrlUses ??= []).push({ ...withPrefix(use), subsagaPointer });
  }
  for (const check of childResult.schemaChecks ?? []) (result.schemaChecks ??= []).push(withPrefix(check));
  const schema = resolvedDefinition?.parameterSchema;
  if (schema && parameters) (result.schemaChecks ??= []).push({ schema, parameters, pointer: `${pointer}/parameters` });
}
