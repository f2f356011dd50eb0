import { getChildSaga, type Step } from '../model/request.ts';
import type { PlannedSaga, PlannedStep } from '../model/saga.ts';
import { flattenPlan } from '../model/step-tree.ts';

type SubmittedSaga = Pick<PlannedSaga, 'request' | 'plan'>;

/**
 * Returns a newly submitted saga as one graph, in which each subsaga is followed by its steps, with ids such as
 * `pay/charge`. A subsaga also depends on its last steps, its first steps have its dependencies, and its `when` applies to all.
 */
export function flattenSubsagas(saga: SubmittedSaga): SubmittedSaga {
  if (!saga.plan.some(({ childPlan }) => childPlan)) return saga;
  const flatSteps: Step[] = [];
  const flatPlan: PlannedStep[] = [];
  const appendSteps = (steps: readonly Step[], plan: readonly PlannedStep[], parentIndex?: number): number[] => {
    const parentStep = parentIndex === undefined ? undefined : flatSteps[parentIndex];
    const parent = parentIndex === undefined ? undefined : flatPlan[parentIndex];
    let nextIndex = flatPlan.length;
    const flatIndexes = plan.map((plannedStep) => {
      const flatIndex = nextIndex;
      nextIndex += flattenPlan([plannedStep]).length;
      return flatIndex;
    });
    plan.forEach((plannedStep, index) => {
      const step = steps[index]!;
      const flatIndex = flatIndexes[index]!;
      const dependencyIndexes =
        plannedStep.dependencyIndexes.length === 0
          ? (parent?.dependencyIndexes ?? [])
          : plannedStep.dependencyIndexes.map((siblingIndex) => flatIndexes[siblingIndex]!);
      const scopeIndex = parent?.isUndoScope ? parentIndex : parent?.scopeIndex;
      flatSteps.push(
        parentStep ? { ...step, id: `${parentStep.id}/${step.id}`, when: step.when ?? parentStep.when } : step,
      );
      flatPlan.push({ ...plannedStep, dependencyIndexes, scopeIndex, childPlan: undefined });
      if (!plannedStep.childPlan) return;
      const lastIndexes = appendSteps(getChildSaga(step)!.steps, plannedStep.childPlan, flatIndex);
      flatPlan[flatIndex] = { ...flatPlan[flatIndex]!, dependencyIndexes: [...dependencyIndexes, ...lastIndexes] };
    });
    const dependencies = new Set(plan.flatMap(({ dependencyIndexes }) => dependencyIndexes));
    return flatIndexes.filter((_, index) => !dependencies.has(index));
  };
  appendSteps(saga.request.steps, saga.plan);
  return { request: { ...saga.request, steps: flatSteps }, plan: flatPlan };
}
