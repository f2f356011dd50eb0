import { FabricError } from '#errors';
import type { JsonObject } from '#json';
import { getStepId, type PlannedStep } from '../model/saga.ts';
import type { Repair, RepairAction, StepState, Task } from '../model/state.ts';
import { opensGapOnFailure, setAction } from './action.ts';
import { isConflictRetryRunning } from './conflict-retries.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { advanceSaga } from './transitions.ts';
import { queueUndo, repeatUndo } from './undo.ts';

export function listRepairActions({ gap }: StepState, { guarantee, pivot }: PlannedStep): RepairAction[] {
  if (!gap || gap.accepted) return [];
  switch (gap.reason) {
    case 'no_compensation':
    case 'not_restored':
      return ['accept'];
    case 'conflict':
      return ['retry', 'force', 'accept'];
    case 'compensation_failed':
      return ['retry', 'accept'];
    case 'step_failed':
      // The steps after the pivot may not be undoable, so they must not run without it.
      return pivot ? ['retry'] : ['retry', 'accept'];
    case 'outcome_unknown':
      return [
        // A source with receipts knows the outcome, and can be queried again when it is available.
        ...(guarantee === 'exactly_once' ? (['retry'] as const) : []),
        'applied',
        'not_applied',
        // Until the pivot's outcome is known, the saga can neither continue nor be undone.
        ...(pivot ? [] : (['accept'] as const)),
      ];
  }
}

/**
 * Applies an operator's `repair` to a step's gap. If it throws, it has changed nothing. With `conflictDigest`, `force`
 * overrides only that conflict, and those that directly preceding repairs confirmed.
 */
export function repairGap(
  machine: SagaStateMachine,
  stepIndex: number,
  repair: Repair,
  output?: JsonObject,
  conflictDigest?: string,
): void {
  const { action, undo, gap, isFailureIgnored } = machine.state.steps[stepIndex]!;
  assertActionOffered(machine, stepIndex, repair.action);
  if (isConflictRetryRunning(machine, stepIndex)) {
    throw new FabricError(
      'ACTION_NOT_OFFERED',
      `The undo of step "${getStepId(machine.saga, stepIndex)}" is being retried.`,
      {
        hint: 'Repeat the request if the gap is still open afterwards.',
      },
    );
  }
  // The repair replaces a queued retry of the conflict.
  if (gap!.reason === 'conflict' && undo!.status === 'pending')
    machine.setTask(
      { stepIndex, phase: 'undo' },
      { ...undo!, status: 'failed', notBefore: undefined, endedAt: machine.now },
    );
  machine.recordChange({ kind: 'repair', stepIndex, repair });

  const resolvedAction = { ...action, inDoubtState: undefined, isResolvingInDoubt: undefined };
  if (repair.action === 'accept') {
    // In an optional subsaga, the gap is one of its undo.
    if (opensGapOnFailure(machine) && !isFailureIgnored && !machine.isAborted(stepIndex))
      machine.recordChange({ kind: 'failure_ignored', stepIndex });
  } else if (action.isNoOp) {
    // The step stays `succeeded`, since its dependents have run. The repair decides only whether it is compensated.
    const isNoOp = repair.action === 'not_applied' || undefined;
    setAction(machine, stepIndex, { ...resolvedAction, isNoOp, output: output ?? action.output });
  } else if (repair.action === 'not_applied') {
    setAction(machine, stepIndex, { ...resolvedAction, status: 'failed', isManuallyFailed: true });
  } else if (repair.action === 'applied') {
    setAction(machine, stepIndex, { ...resolvedAction, status: 'succeeded', error: undefined, output: output ?? {} });
    if (undo) repeatUndo(machine, stepIndex);
  } else if (gap!.reason === 'step_failed') {
    setAction(machine, stepIndex, resetFailedAction(action, machine.now));
  } else if (action.status === 'unknown') {
    setAction(machine, stepIndex, { ...action, status: 'pending', retryBudgetUsed: 0 });
  } else if (repair.action === 'force') {
    // An undo reports one conflict at a time, so a step that has several needs all their digests.
    const confirmedConflicts =
      conflictDigest === undefined ? undefined : [...(undo!.confirmedConflicts ?? []), conflictDigest];
    queueUndo(machine, stepIndex, { isForced: true, confirmedConflicts });
  } else {
    queueUndo(machine, stepIndex);
  }
  advanceSaga(machine);
}

/**
 * Returns the action as pending, with a new idempotency key, because the source would reject the old key again. A
 * manually failed action keeps its key, which prevents a second effect if the operator was wrong.
 */
function resetFailedAction(
  { fencingToken, attempts, startedAt, isManuallyFailed, idempotencyKeyVersion = 0 }: Task,
  now: number,
): Task {
  return {
    status: 'pending',
    fencingToken,
    attempts,
    startedAt,
    notBefore: now,
    idempotencyKeyVersion: isManuallyFailed ? idempotencyKeyVersion : idempotencyKeyVersion + 1,
  };
}

function assertActionOffered({ saga, state }: SagaStateMachine, stepIndex: number, action: RepairAction): void {
  const stepId = getStepId(saga, stepIndex);
  const offeredActions = listRepairActions(state.steps[stepIndex]!, saga.plan[stepIndex]!);
  if (!offeredActions.includes(action)) {
    throw offeredActions.length === 0
      ? new FabricError('ACTION_NOT_OFFERED', `Step "${stepId}" has no gap that can be repaired now.`, {
          hint: 'A blocked step continues automatically after the gap that blocks it is repaired.',
        })
      : new FabricError('ACTION_NOT_OFFERED', `The gap of step "${stepId}" does not offer "${action}".`, {
          hint: `The gap offers ${offeredActions.join(', ')}.`,
          pointer: '/action',
        });
  }
}
