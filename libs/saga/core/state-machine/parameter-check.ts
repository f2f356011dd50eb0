import type { SubsagaStep } from '../model/request.ts';
import { getStep, type PlannedSaga } from '../model/saga.ts';
import type { TaskName } from '../model/state.ts';

// A subsaga's parameters can come from other steps, so they are validated against its definition's `parameterSchema`
// when it starts. That validation is asynchronous, so it precedes the claim, which receives its result.

export interface ParameterCheck {
  /** The value of `now` with which the parameters were resolved. The subsaga starts at this time. */
  readonly checkedAt: number;
  readonly error?: string;
}

/** Whether a claim of the task would start a subsaga whose definition has a `parameterSchema`. */
export function needsParameterCheck(saga: PlannedSaga, { stepIndex, phase }: TaskName): boolean {
  const plannedStep = phase === 'action' ? saga.plan[stepIndex] : undefined;
  if (!plannedStep?.childPlan || plannedStep.children) return false;
  const { forEach, resolvedDefinition } = getStep(saga, stepIndex) as SubsagaStep;
  return resolvedDefinition?.parameterSchema !== undefined && (forEach === undefined || plannedStep.item !== undefined);
}
