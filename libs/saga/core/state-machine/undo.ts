import { stringifyJson } from '#json';
import { getDatabaseKey, getStep, isCompensationIdempotent } from '../model/saga.ts';
import { isAwaitingUndo, type Gap, mayHaveEffect, type Repair, type Task, type TaskName } from '../model/state.ts';
import { getOperation } from '../operations/operations.ts';
import { withFailedAttempt, withSuccessfulAttempt, type AttemptResult, type FailedAttempt } from './attempt.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { scheduleRetry, UNDO_RETRY } from './retry.ts';

const CONFLICT_RETRY: Repair = { action: 'retry', by: 'recovery', note: 'Another saga was undone or has ended.' };

/** Queues the undo of a step, or records that the step needs no undo or cannot have one. */
export function beginUndo(machine: SagaStateMachine, stepIndex: number): void {
  const stepState = machine.state.steps[stepIndex]!;
  const { action, gap } = stepState;
  const plannedStep = machine.saga.plan[stepIndex]!;
  const { compensation, undoNeedsOutput, pivot } = plannedStep;
  if (pivot && action.status === 'unknown') {
    machine.recordChange({
      kind: 'gap',
      stepIndex,
      gap: createUnknownOutcomeGap(action, 'The step is the pivot, so nothing is undone until its outcome is known.'),
    });
  } else if (
    gap?.accepted ||
    !mayHaveEffect(stepState) ||
    compensation === 'not_needed' ||
    isUncompensatedNoOp(machine, stepIndex)
  ) {
    machine.recordChange({ kind: 'undo_finished', stepIndex });
  } else if (action.isNoOp) {
    const message = `The step may have been applied: "successWhen" accepted status ${stringifyJson(action.output?.status ?? null)}, and that attempt or an earlier one is in doubt. The compensation was not sent, because it could undo what this saga did not make.`;
    machine.recordChange({ kind: 'gap', stepIndex, gap: { reason: 'outcome_unknown', message } });
  } else if (action.status === 'unknown' && (!isCompensationIdempotent(plannedStep) || undoNeedsOutput)) {
    const consequence =
      compensation === 'none' ? 'The step has no compensation.' : 'The undo cannot run until the outcome is known.';
    machine.recordChange({ kind: 'gap', stepIndex, gap: createUnknownOutcomeGap(action, consequence) });
  } else if (compensation === 'none') {
    machine.recordChange({ kind: 'undo_finished', stepIndex });
    machine.recordChange({
      kind: 'gap',
      stepIndex,
      gap: { reason: 'no_compensation', message: 'The step was applied and has no compensation.' },
    });
  } else {
    queueUndo(machine, stepIndex);
  }
}

/** Queues a step's undo with a full retry budget. */
export function queueUndo(
  machine: SagaStateMachine,
  stepIndex: number,
  overrides: Pick<Task, 'isForced' | 'confirmedConflicts' | 'idempotencyKeyVersion' | 'error'> = {},
): void {
  const previous = machine.state.steps[stepIndex]!.undo;
  const task: Task = {
    status: 'pending',
    fencingToken: previous?.fencingToken ?? 0,
    attempts: previous?.attempts ?? 0,
    startedAt: previous?.startedAt,
    inDoubtState: previous?.inDoubtState,
    idempotencyKeyVersion: previous?.idempotencyKeyVersion,
    undoIndex: previous?.undoIndex ?? machine.undoCount,
    isOutOfOrder: isUndoOutOfOrder(machine, stepIndex),
    notBefore: machine.now,
    ...overrides,
  };
  machine.setTask({ stepIndex, phase: 'undo' }, task);
}

/** Queues a step's undo under a new idempotency key, since a service would replay its response to the previous one. */
export function repeatUndo(machine: SagaStateMachine, stepIndex: number): void {
  queueUndo(machine, stepIndex, {
    idempotencyKeyVersion: (machine.state.steps[stepIndex]!.undo!.idempotencyKeyVersion ?? 0) + 1,
  });
}

/** Records the result of an attempt of a step's undo. */
export function applyUndoResult(
  machine: SagaStateMachine,
  stepIndex: number,
  result: AttemptResult,
  jitter: number,
): void {
  const { action, undo, gap } = machine.state.steps[stepIndex]!;
  const plannedStep = machine.saga.plan[stepIndex]!;
  const { guarantee, rejectsLateRequests, source } = plannedStep;
  const name: TaskName = { stepIndex, phase: 'undo' };

  if (undo!.isSuperseded) return endSupersededUndo(machine, stepIndex, result);
  // The retry of a conflict closes its gap with any other outcome, and continues as an ordinary undo.
  if (gap?.reason === 'conflict' && result.kind !== 'conflict')
    machine.recordChange({ kind: 'repair', stepIndex, repair: CONFLICT_RETRY });
  if (result.kind === 'applied') {
    machine.setTask(name, withSuccessfulAttempt(undo!, result, machine.now));
    if (action.status === 'succeeded' || action.inDoubtState === 'response_received' || rejectsLateRequests) {
      machine.recordChange({ kind: 'undo_finished', stepIndex });
      if (result.unrestored)
        machine.recordChange({ kind: 'gap', stepIndex, gap: { reason: 'not_restored', ...result.unrestored } });
      return;
    }
    const consequence = 'The compensation was accepted, but the action request could still arrive after it.';
    return machine.recordChange({ kind: 'gap', stepIndex, gap: createUnknownOutcomeGap(action, consequence) });
  }

  const task = withFailedAttempt(undo!, result, machine.now);
  const isSafeToRepeat = !task.inDoubtState || guarantee === 'exactly_once' || isCompensationIdempotent(plannedStep);
  const policy = getStep(machine.saga, stepIndex).compensationRetry;
  const options = { policy, defaults: UNDO_RETRY, isExtended: true, source, now: machine.now, jitter };
  const retry = isSafeToRepeat && scheduleRetry(task, result, options);
  if (retry) return machine.setTask(name, retry);
  const isUnknown = task.inDoubtState !== undefined && result.kind !== 'conflict';
  machine.setTask(name, { ...task, status: isUnknown ? 'unknown' : 'failed' });
  const nextGap = createFailedUndoGap(action, result, isUnknown);
  if (!gap || stringifyJson(gap) !== stringifyJson(nextGap))
    machine.recordChange({ kind: 'gap', stepIndex, gap: nextGap });
}

function endSupersededUndo(machine: SagaStateMachine, stepIndex: number, result: AttemptResult): void {
  const stepState = machine.state.steps[stepIndex]!;
  if (mayHaveEffect(stepState)) return repeatUndo(machine, stepIndex);
  const task: Task =
    result.kind === 'applied'
      ? withSuccessfulAttempt(stepState.undo!, result, machine.now)
      : { ...withFailedAttempt(stepState.undo!, result, machine.now), status: 'cancelled' };
  machine.setTask({ stepIndex, phase: 'undo' }, task);
}

function createFailedUndoGap(action: Task, result: FailedAttempt, isUnknown: boolean): Gap {
  if (result.kind === 'conflict') return { reason: 'conflict', message: result.message, details: result.details };
  const message = `The compensation ${isUnknown ? 'has an unknown outcome' : 'failed'}: ${result.message}`;
  return action.status === 'unknown'
    ? createUnknownOutcomeGap(action, message)
    : { reason: 'compensation_failed', message };
}

export function createUnknownOutcomeGap(action: Task, consequence: string): Gap {
  return { reason: 'outcome_unknown', message: `The step may have been applied: ${action.error} ${consequence}` };
}

/** Whether the step has no compensation and is known to have changed nothing, so that it leaves no gap. */
function isUncompensatedNoOp({ saga, state }: SagaStateMachine, stepIndex: number): boolean {
  if (saga.plan[stepIndex]!.compensation !== 'none') return false;
  return getOperation(getStep(saga, stepIndex)).hasNoEffect?.(state.steps[stepIndex]!.action) ?? false;
}

/** Returns true if a later write of this saga to the same database has not been undone, or may still commit. */
function isUndoOutOfOrder({ saga, state, blockingGapCount }: SagaStateMachine, stepIndex: number): true | undefined {
  const { action, undo } = state.steps[stepIndex]!;
  if (action.commitOrder === undefined) return undefined;
  // While an optional subsaga is undone, the rest of the saga continues.
  if (state.abortReason === undefined) return true;
  if (blockingGapCount === 0 && !undo) return undefined;
  const isLater = (otherIndex: number): boolean =>
    (state.steps[otherIndex]!.action.commitOrder ?? Infinity) > action.commitOrder! &&
    getDatabaseKey(saga.plan[otherIndex]!) === getDatabaseKey(saga.plan[stepIndex]!);
  return (
    state.steps.some(
      (otherState, index) => isAwaitingUndo(otherState) && mayHaveEffect(otherState) && isLater(index),
    ) || undefined
  );
}
