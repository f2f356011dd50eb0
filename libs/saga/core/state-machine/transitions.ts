import { FabricError } from '#errors';
import { getDeadline, getStepId, type PlannedSaga, hasDelayedStart } from '../model/saga.ts';
import { isSagaInactive, type SagaStatus } from '../model/state.ts';
import { abortSaga, applyActionResult } from './action.ts';
import { withStartedAttempt, type AttemptResult } from './attempt.ts';
import { runLocally } from './control-flow.ts';
import { trackJob } from './jobs.ts';
import { acceptsLateOutcome, recordLateOutcome, toLateResult } from './late-outcomes.ts';
import type { ParameterCheck } from './parameter-check.ts';
import { completeWebhookDelivery, scheduleWebhookDelivery } from './webhook-deliveries.ts';
import type { SagaStateMachine, ReadyTask, TaskRef } from './saga-state-machine.ts';
import { advanceSubsagas, resumeSubsagas } from './subsagas.ts';
import { beginUndo, applyUndoResult } from './undo.ts';

// The transitions of a saga. Each is safe to call late or twice, and calls `advanceSaga` if the status may change.

/** `node` is the id of the claiming node. `maxSteps` limits the size that a `forEach` may grow the saga to. */
interface ClaimOptions {
  readonly node: number;
  readonly maxSteps: number;
  /** Required for a task for which `needsParameterCheck` is true. */
  readonly parameterCheck?: ParameterCheck;
}

const RESULT_HANDLERS = { action: applyActionResult, undo: applyUndoResult, webhook: completeWebhookDelivery };

/** Returns the tasks that are ready as soon as the saga is stored. */
export function listInitialTasks(saga: PlannedSaga): ReadyTask[] {
  return hasDelayedStart(saga) || saga.lockNames ? [] : listRootTasks(saga);
}

export function listRootTasks({ plan }: PlannedSaga): ReadyTask[] {
  return [...plan.keys()]
    .filter((stepIndex) => plan[stepIndex]!.dependencyIndexes.length === 0)
    .map((stepIndex): ReadyTask => ({ stepIndex, phase: 'action', fencingToken: 0 }));
}

/** Claims a ready task. Returns undefined if `ref` is stale, or if the task ran locally and has nothing to send. */
export function claimTask(
  machine: SagaStateMachine,
  ref: TaskRef,
  { node, maxSteps, parameterCheck }: ClaimOptions,
): TaskRef | undefined {
  enforceDeadline(machine);
  if (!machine.isReady(ref)) return undefined;
  if (ref.phase === 'action' && runLocally(machine, ref.stepIndex, maxSteps, parameterCheck)) {
    advanceSaga(machine);
    return undefined;
  }
  const task = withStartedAttempt(machine.getTask(ref)!, node, machine.now);
  machine.setTask(ref, task);
  return { stepIndex: ref.stepIndex, phase: ref.phase, fencingToken: task.fencingToken };
}

/**
 * Records the `result` of a claimed attempt, unless a later attempt has claimed the task. `jitter` is between 0 and 1.
 */
export function completeAttempt(machine: SagaStateMachine, ref: TaskRef, result: AttemptResult, jitter: number): void {
  const task = machine.getTask(ref);
  if (task?.fencingToken !== ref.fencingToken) return;
  const isLate = task.status !== 'running';
  if (isLate && !acceptsLateOutcome(machine, ref)) return;
  enforceDeadline(machine);
  const finalResult = isLate ? toLateResult(machine, ref, result) : trackJob(machine, ref, result, jitter);
  if (!finalResult) return;
  const recordOutcome = (): void => RESULT_HANDLERS[ref.phase](machine, ref.stepIndex, finalResult, jitter);
  if (isLate) recordLateOutcome(machine, ref, finalResult, recordOutcome);
  else recordOutcome();
  advanceSaga(machine);
}

/** Aborts the saga. Throws if it has succeeded or passed its pivot. */
export function cancelSaga(machine: SagaStateMachine, principalName: string, note?: string): void {
  const { saga, state } = machine;
  if (state.status === 'succeeded') {
    throw new FabricError(
      'SAGA_FINISHED',
      `The saga "${saga.sagaId}" has already succeeded, so it cannot be cancelled.`,
    );
  }
  if (machine.isPastPivot) {
    const pivotId = getStepId(
      saga,
      saga.plan.findIndex(({ pivot }) => pivot),
    );
    throw new FabricError('PAST_PIVOT', `The saga has passed its pivot, "${pivotId}", so it cannot be cancelled.`);
  }
  abortSaga(machine, `The saga was cancelled by "${principalName}"${note === undefined ? '.' : `: ${note}`}`);
  advanceSaga(machine);
}

/** Returns the saga's deadline, or Infinity if a timeout can no longer abort the saga. */
export function getEffectiveDeadline({ saga, state, isPastPivot, unfinishedStepCount }: SagaStateMachine): number {
  const isPaused =
    state.status === 'needs_attention' && state.abortReason === undefined && saga.request.onFailure === 'pause';
  return (state.status === 'running' || isPaused) && !isPastPivot && unfinishedStepCount > 0
    ? getDeadline(saga)
    : Infinity;
}

export function enforceDeadline(machine: SagaStateMachine): void {
  if (machine.now < getEffectiveDeadline(machine)) return;
  abortSaga(machine, `The saga passed its deadline of ${machine.saga.request.timeoutMs} ms.`);
  advanceSaga(machine);
}

/** Begins every undo that is ready, and updates the saga's status. */
export function advanceSaga(machine: SagaStateMachine): void {
  // An abort that was recorded while the pivot was running is revoked when the pivot succeeds.
  if (machine.isPastPivot && machine.state.abortReason !== undefined) {
    machine.recordChange({ kind: 'resume' });
    resumeSubsagas(machine);
  }
  advanceSubsagas(machine);
  // An action in flight may still commit, so no undo begins until it has ended.
  if (machine.state.abortReason !== undefined && machine.inFlightActionCount === 0) {
    for (
      let stepIndex = machine.takeNextStepToUndo();
      stepIndex !== undefined;
      stepIndex = machine.takeNextStepToUndo()
    )
      beginUndo(machine, stepIndex);
  }
  const status = computeSagaStatus(machine);
  if (status === machine.state.status) return;
  machine.recordChange({ kind: 'status', status });
  if (isSagaInactive(status) && machine.saga.request.webhookUrl !== undefined) scheduleWebhookDelivery(machine);
}

function computeSagaStatus(machine: SagaStateMachine): SagaStatus {
  if (machine.state.abortReason === undefined) {
    if (machine.activeActionCount > 0 || machine.waitingSteps.size > 0) return 'running';
    if (machine.inFlightUndoCount > machine.conflictRetryCount) return 'running';
    return machine.blockingGapCount > 0 || machine.undoingScopeCount > 0 ? 'needs_attention' : 'succeeded';
  }
  if (machine.inFlightActionCount > 0 || machine.inFlightUndoCount > machine.conflictRetryCount) return 'compensating';
  if (machine.blockingGapCount > 0) return 'needs_attention';
  return machine.gapCount > 0 ? 'compensated_with_gaps' : 'compensated';
}
