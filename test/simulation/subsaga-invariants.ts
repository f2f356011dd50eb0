import assert from 'node:assert/strict';
import {
  getChildSaga,
  getStep,
  getStepId,
  isTaskTerminal,
  type PlannedSaga,
  type SagaState,
  type StateChange,
  type Step,
} from '../../libs/saga/core/index.ts';
import type { FakeTargets } from './fake-targets.ts';

// These checks read the steps' ids and `dependsOn`, not the indexes and scopes that the state machine derives from them.

function isInside(saga: PlannedSaga, stepIndex: number, parentIndex: number): boolean {
  const [id, parentId] = [getStepId(saga, stepIndex), getStepId(saga, parentIndex)];
  return id.startsWith(`${parentId}/`) || id.startsWith(`${parentId}[`);
}

/** Returns the optional subsagas that have failed and contain `stepIndex`, outermost first. */
export function listFailedSubsagas(saga: PlannedSaga, state: SagaState, stepIndex: number): number[] {
  return [...saga.plan.keys()].filter(
    (index) =>
      state.steps[index]!.action.isAborted && getStep(saga, index).optional && isInside(saga, stepIndex, index),
  );
}

/** Whether the undo that includes `stepIndex` also includes `otherIndex`. */
export function isInSameUndo(saga: PlannedSaga, state: SagaState, stepIndex: number, otherIndex: number): boolean {
  if (state.abortReason !== undefined) return true;
  const [subsagaIndex] = listFailedSubsagas(saga, state, stepIndex);
  assert.ok(subsagaIndex !== undefined, `step ${stepIndex} is undone although nothing that contains it has failed`);
  return isInside(saga, otherIndex, subsagaIndex);
}

/** Whether the request orders `laterIndex` after `stepIndex`, in the innermost list of steps that contains both. */
export function isDeclaredAfter(saga: PlannedSaga, laterIndex: number, stepIndex: number): boolean {
  const [laterPath, path] = [getStepId(saga, laterIndex).split('/'), getStepId(saga, stepIndex).split('/')];
  let steps = saga.request.steps;
  const findStep = (segment: string): Step => steps.find(({ id }) => id === segment.split('[')[0])!;
  for (let depth = 0; depth < Math.min(path.length, laterPath.length); depth++) {
    const [laterStep, step] = [findStep(laterPath[depth]!), findStep(path[depth]!)];
    if (laterPath[depth] === path[depth]) {
      steps = getChildSaga(step)?.steps ?? [];
      continue;
    }
    const dependencyIds = new Set(laterStep.dependsOn);
    for (const id of dependencyIds) for (const nextId of findStep(id).dependsOn ?? []) dependencyIds.add(nextId);
    return dependencyIds.has(step.id);
  }
  return false;
}

/** Asserts that a step starts after the subsagas that precede it, and not in one that has failed. */
export function checkSubsagaActionStart(saga: PlannedSaga, state: SagaState, stepIndex: number): void {
  if (state.steps[stepIndex]!.action.inDoubtState) return;
  assert.deepEqual(listFailedSubsagas(saga, state, stepIndex), [], `step ${stepIndex} starts in a failed subsaga`);
  for (const [index, { children }] of saga.plan.entries()) {
    if (!children || !isDeclaredAfter(saga, stepIndex, index)) continue;
    assert.ok(isTaskTerminal(state.steps[index]!.action), `step ${stepIndex} starts before subsaga ${index} has ended`);
  }
}

/** Asserts that a subsaga succeeds only after its steps, and that its failure is ignored only after their undo. */
export function checkSubsagaOutcome(
  saga: PlannedSaga,
  state: SagaState,
  change: StateChange,
  targets: FakeTargets,
): void {
  if (!('stepIndex' in change) || !saga.plan[change.stepIndex]!.children) return;
  const isSuccess = change.kind === 'action' && change.task.status === 'succeeded';
  const isUndone = change.kind === 'failure_ignored' && getStep(saga, change.stepIndex).optional;
  if (!isSuccess && !isUndone) return;
  for (const [index, { action, gap, isFailureIgnored }] of state.steps.entries()) {
    if (!isInside(saga, index, change.stepIndex)) continue;
    const message = `subsaga ${change.stepIndex} ends before its step ${index}`;
    if (isUndone) assert.ok(gap ? gap.accepted : !targets.hasEffect(index), `${message} is undone`);
    else
      assert.ok(
        isTaskTerminal(action) || isFailureIgnored || listFailedSubsagas(saga, state, index).length > 0,
        message,
      );
  }
}
