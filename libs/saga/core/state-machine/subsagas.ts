import { getChildSaga } from '../model/request.ts';
import { getStep } from '../model/saga.ts';
import type { Task } from '../model/state.ts';
import { findAbortedScope, listAncestorSteps } from '../model/step-tree.ts';
import { getMaxStoredLength, resolveBoundedValue } from '../references/bounded-value.ts';
import { NO_STEP } from '../references/resolver-context.ts';
import { createRuntimeResolver } from '../references/runtime-resolver.ts';
import { abortSubsaga, setAction } from './action.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { beginUndo } from './undo.ts';

// A subsaga is `waiting` while its steps run. When an optional one fails, it stays `waiting` until they are undone.

/** Ends the subsagas whose steps have ended, and continues the undo of those that are optional and have failed. */
export function advanceSubsagas(machine: SagaStateMachine): void {
  const { changedSubsagas, state } = machine;
  if (!changedSubsagas) return;
  // The loop also visits the subsagas that its own changes add.
  for (const stepIndex of changedSubsagas) {
    // The undo of the whole saga includes every subsaga.
    if (state.abortReason !== undefined) return;
    changedSubsagas.delete(stepIndex);
    const { status, isAborted } = state.steps[stepIndex]!.action;
    if (isAborted) undoSubsaga(machine, stepIndex);
    else if (status === 'waiting' && !machine.hasUnmetDependencies(stepIndex)) completeSubsaga(machine, stepIndex);
  }
}

/** Reverts the effect of a revoked abort on the subsagas that contain the pivot. */
export function resumeSubsagas(machine: SagaStateMachine): void {
  const { plan } = machine.saga;
  const pivotIndex = plan.findIndex(({ pivot }) => pivot);
  for (const stepIndex of listAncestorSteps(plan, pivotIndex)) {
    const { action } = machine.state.steps[stepIndex]!;
    machine.setTask(
      { stepIndex, phase: 'action' },
      { ...action, status: 'waiting', error: undefined, endedAt: undefined },
    );
  }
}

/** Records the `output` of a subsaga whose steps have ended. If that cannot be resolved, the subsaga fails. */
function completeSubsaga(machine: SagaStateMachine, stepIndex: number): void {
  const { saga, state, now } = machine;
  const { output: template = null } = getChildSaga(getStep(saga, stepIndex))!;
  const resolver = createRuntimeResolver(saga, state, NO_STEP, { subsagaIndex: stepIndex, now });
  const output = resolveBoundedValue(resolver, template, '/output', getMaxStoredLength(saga.plan.length));
  const error = resolver.formatFirstIssue();
  if (error !== undefined && saga.plan[stepIndex]!.isUndoScope) return abortSubsaga(machine, stepIndex, error);
  const result: Partial<Task> =
    error === undefined ? { status: 'succeeded', output: { output } } : { status: 'failed', error };
  setAction(machine, stepIndex, { ...state.steps[stepIndex]!.action, ...result, endedAt: now });
}

function undoSubsaga(machine: SagaStateMachine, scopeIndex: number): void {
  const { saga, state, now } = machine;
  const scope = machine.getScope(scopeIndex);
  // The undo of an outer subsaga includes this one. An action in flight may still commit.
  if (findAbortedScope(saga.plan, state, scopeIndex) !== undefined || scope.inFlightActionCount > 0) return;
  while (scope.awaitingUndoCount > 0) {
    const stepIndex = machine.takeNextScopedStepToUndo(scopeIndex);
    if (stepIndex === undefined) return;
    beginUndo(machine, stepIndex);
  }
  scope.undoOrder = undefined;
  const { action } = state.steps[scopeIndex]!;
  if (action.status === 'waiting' && scope.openGapCount === 0 && scope.inFlightUndoCount === 0)
    setAction(machine, scopeIndex, { ...action, status: 'failed', endedAt: now });
}
