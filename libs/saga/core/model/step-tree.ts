import { getChildSaga, type Step, withChildSteps } from './request.ts';
import type { PlannedSaga, PlannedStep } from './saga.ts';
import type { SagaState } from './state.ts';

// Subsagas and `forEach` steps contain other steps. These functions traverse that tree.

/** The position of a step in one list of steps. */
export interface StepLocation {
  readonly index: number;
  readonly id: string;
}

/** Returns the index of the `forEach` step or the subsaga that directly contains the step. */
export function getParentIndex({ item, child }: PlannedStep): number | undefined {
  return (item ?? child)?.parentIndex;
}

/** Returns the indexes of the steps that contain `stepIndex`, innermost first. */
export function listAncestorSteps(plan: readonly PlannedStep[], stepIndex: number): number[] {
  const parentIndex = getParentIndex(plan[stepIndex]!);
  return parentIndex === undefined ? [] : [parentIndex, ...listAncestorSteps(plan, parentIndex)];
}

/** Returns the indexes of the items of a `forEach` step, or of the steps of a subsaga that has started. */
export function listContainedSteps({ plan }: PlannedSaga, parentIndex: number): number[] {
  const { items, children } = plan[parentIndex]!;
  const { firstIndex = 0, count = 0 } = items ?? children ?? {};
  return Array.from({ length: count }, (_, index) => firstIndex + index);
}

/** Returns the indexes of the steps in `parentIndex` at any depth, each followed by those that it contains. */
export function listDescendantSteps(saga: PlannedSaga, parentIndex: number): number[] {
  return listContainedSteps(saga, parentIndex).flatMap((index) => [index, ...listDescendantSteps(saga, index)]);
}

/** Returns every step index in the order of the request, with each step followed by those that it contains. */
export function listDeclaredSteps(saga: PlannedSaga): number[] {
  const requestIndexes = [...saga.request.steps.keys()];
  return requestIndexes.length === saga.plan.length
    ? requestIndexes
    : requestIndexes.flatMap((stepIndex) => [stepIndex, ...listDescendantSteps(saga, stepIndex)]);
}

/** Returns the outermost optional subsaga that has failed and contains `stepIndex`. */
export function findAbortedScope(
  plan: readonly PlannedStep[],
  state: SagaState,
  stepIndex: number,
): number | undefined {
  const { scopeIndex } = plan[stepIndex]!;
  if (scopeIndex === undefined) return undefined;
  return (
    findAbortedScope(plan, state, scopeIndex) ?? (state.steps[scopeIndex]!.action.isAborted ? scopeIndex : undefined)
  );
}

/** Returns `steps` and the steps of their subsagas, at any depth. */
export function flattenSteps(steps: readonly Step[]): readonly Step[] {
  if (!steps.some(getChildSaga)) return steps;
  return steps.flatMap((step) => [step, ...flattenSteps(getChildSaga(step)?.steps ?? [])]);
}

/**
 * Returns `steps` with `mapStep` applied to each step at any depth, and to a subsaga before its steps. `location` has
 * the index and the id of each subsaga that contains the step, followed by its own.
 */
export function mapStepTree(
  steps: readonly Step[],
  mapStep: (step: Step, location: readonly StepLocation[]) => Step,
  parentLocation: readonly StepLocation[] = [],
): Step[] {
  return steps.map((step, index) => {
    const location = [...parentLocation, { index, id: step.id }];
    const mappedStep = mapStep(step, location);
    const childSteps = getChildSaga(mappedStep)?.steps;
    return childSteps ? withChildSteps(mappedStep, mapStepTree(childSteps, mapStep, location)) : mappedStep;
  });
}

/** Returns the steps of a newly submitted `plan` and of its subsagas, at any depth. Their indexes are not adjusted. */
export function flattenPlan(plan: readonly PlannedStep[]): readonly PlannedStep[] {
  if (!plan.some(({ childPlan }) => childPlan)) return plan;
  return plan.flatMap((plannedStep) => [plannedStep, ...flattenPlan(plannedStep.childPlan ?? [])]);
}
