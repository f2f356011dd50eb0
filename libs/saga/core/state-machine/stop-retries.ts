import { FabricError } from '#errors';
import { getStepId } from '../model/saga.ts';
import type { Repair, Task } from '../model/state.ts';
import { applyActionResult, setAction } from './action.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { advanceSaga } from './transitions.ts';
import { applyUndoResult } from './undo.ts';

/** Whether a repeated attempt of the step's action or undo is running. `stopRetries` cannot override its outcome. */
export function isRetryRunning({ state }: SagaStateMachine, stepIndex: number): boolean {
  const { action, undo } = state.steps[stepIndex]!;
  return [action, undo].some((task) => task?.status === 'running' && task.error !== undefined);
}

/**
 * Ends the retries of a step's undo, receipt check or action, with the same result as if it had no attempts left. If it
 * throws, it has changed nothing.
 */
export function stopRetries(machine: SagaStateMachine, stepIndex: number, { by, note }: Omit<Repair, 'action'>): void {
  const { action, undo, gap } = machine.state.steps[stepIndex]!;
  // The queued retry of a conflict already has its gap.
  const task = [undo, action].find(isAwaitingRetry);
  if (!task || gap?.reason === 'conflict') throw createNotRetryingError(machine, stepIndex);
  const message = `${task.error} The retries were stopped by "${by}"${note ? ` (${note})` : ''}.`;
  const failure = { kind: 'failed', message, output: task.output } as const;
  if (task === undo) {
    applyUndoResult(machine, stepIndex, failure, 0);
  } else if (task.isResolvingInDoubt) {
    // As the result of a receipt check, `failure` would prove that the action was not applied.
    const retryFields = { notBefore: undefined, retryingSince: undefined, unreachableTarget: undefined };
    setAction(machine, stepIndex, { ...task, ...retryFields, status: 'unknown', error: message, endedAt: machine.now });
  } else {
    applyActionResult(machine, stepIndex, failure, 0);
  }
  advanceSaga(machine);
}

/** Excludes an interrupted task, which is repeated immediately, and whose node may still report an outcome. */
function isAwaitingRetry(task: Task | undefined): boolean {
  return task?.status === 'pending' && task.notBefore !== undefined && task.error !== undefined && !task.interruption;
}

function createNotRetryingError(machine: SagaStateMachine, stepIndex: number): FabricError {
  const hint = isRetryRunning(machine, stepIndex)
    ? 'An attempt is running. Repeat the request when it has ended.'
    : '"stop_retrying" applies while the step or its compensation has a "nextAttemptAt", and no conflict.';
  const detail = `Step "${getStepId(machine.saga, stepIndex)}" is not waiting for a retry.`;
  return new FabricError('ACTION_NOT_OFFERED', detail, { hint, pointer: '/action' });
}
