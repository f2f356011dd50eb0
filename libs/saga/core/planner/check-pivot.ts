import { MAX_ISSUES, type ValidationIssue } from '#errors';
import { computeDependents, findReachableSteps } from '../model/graph.ts';
import { getChildSaga, type Step } from '../model/request.ts';
import type { PlannedStep } from '../model/saga.ts';
import { flattenSteps } from '../model/step-tree.ts';

/** Reports a second pivot, and each step that could run concurrently with the pivot or its subsaga. */
export function checkPivot(steps: readonly Step[], plan: readonly PlannedStep[], issues: ValidationIssue[]): void {
  const pivotIndex = steps.findIndex(containsPivot);
  if (pivotIndex < 0) return;
  const ancestors = findReachableSteps(
    pivotIndex,
    plan.map(({ dependencyIndexes }) => dependencyIndexes),
  );
  const descendants = findReachableSteps(pivotIndex, computeDependents(plan));
  const pivotId = steps[pivotIndex]!.id;
  for (const [stepIndex, step] of steps.entries()) {
    if (issues.length >= MAX_ISSUES) return;
    if (containsPivot(step) && stepIndex !== pivotIndex) {
      const detail = `"${pivotId}" is already the saga's pivot, and there can be only one.`;
      issues.push({ code: 'INVALID_PIVOT', pointer: `/steps/${stepIndex}/pivot`, detail });
    } else if (!ancestors.has(stepIndex) && !descendants.has(stepIndex)) {
      issues.push({
        code: 'INVALID_PIVOT',
        pointer: `/steps/${stepIndex}/dependsOn`,
        detail: `Step "${step.id}" is neither before nor after the pivot, "${pivotId}".`,
        hint: `Make one of them depend on the other.`,
      });
    }
  }
}

function containsPivot(step: Step): boolean {
  const childSteps = getChildSaga(step)?.steps;
  return childSteps ? flattenSteps(childSteps).some(({ pivot }) => pivot) : step.pivot === true;
}
