import { expandPlan, isExpansion, type SagaHolder } from '../model/expansion.ts';
import { getStepId, type PlannedSaga } from '../model/saga.ts';
import type { Hold, StateChange, LogEntry, Task } from '../model/state.ts';
import { formatTaskId } from './result.ts';

interface EventPayload {
  readonly type: string;
  readonly stepId?: string;
  readonly attempt?: number;
  readonly message?: string;
  readonly reason?: string;
  readonly retryAt?: string;
  readonly until?: string;
  readonly signal?: string;
  readonly action?: string;
  readonly by?: string;
  readonly note?: string;
  readonly bulkOperationId?: string;
}

export interface SagaEvent extends EventPayload {
  /** Counts from 1 within the saga. */
  readonly sequence: number;
  readonly at: string;
}

export function buildSubmittedEvent(saga: PlannedSaga): SagaEvent {
  return { sequence: 1, at: new Date(saga.createdAt).toISOString(), type: 'saga_submitted', by: saga.submittedBy };
}

/** Converts `entries` to events, numbered from `lastSequence + 1`. */
export function buildEvents(saga: PlannedSaga, entries: readonly LogEntry[], lastSequence: number): SagaEvent[] {
  let sequence = lastSequence;
  return entries.flatMap(({ at: changedAt, changes }) =>
    changes.flatMap((change) => {
      const payload = toEventPayload(saga, change);
      return payload ? [{ sequence: ++sequence, at: new Date(changedAt).toISOString(), ...payload }] : [];
    }),
  );
}

/** Adds the steps that `entries` append to the plan of `holder`. `buildEvents` needs them to name their steps. */
export function applyExpansions(holder: SagaHolder, entries: readonly LogEntry[]): void {
  for (const { changes } of entries) for (const change of changes) if (isExpansion(change)) expandPlan(holder, change);
}

function toEventPayload(saga: PlannedSaga, change: StateChange): EventPayload | undefined {
  switch (change.kind) {
    case 'status':
      return { type: `saga_${change.status}` };
    case 'abort':
      return { type: 'saga_aborted', message: change.reason };
    case 'resume':
      return { type: 'saga_resumed', message: 'The pivot succeeded, so nothing is undone.' };
    case 'start':
      return { type: 'saga_started' };
    case 'locks_acquired':
      return { type: 'locks_acquired' };
    case 'hold':
      return change.hold && toHoldEventPayload(saga, change.stepIndex, change.hold);
    case 'signal':
      return { type: 'signal_received', signal: change.name, by: change.by };
    case 'webhook':
      return toTaskEventPayload('webhook', change.task);
    case 'undo':
      return toTaskEventPayload(
        'step',
        change.task,
        formatTaskId(saga, { stepIndex: change.stepIndex, phase: 'undo' }),
      );
    case 'action': {
      const { stepIndex, task } = change;
      const { items, children } = saga.plan[stepIndex]!;
      const isFanningOut = task.status === 'waiting' && (items ?? children);
      if (isFanningOut && task.isAborted)
        return { type: 'subsaga_aborted', stepId: getStepId(saga, stepIndex), message: task.error };
      return toTaskEventPayload(
        'step',
        isFanningOut ? { ...task, status: 'running' } : task,
        getStepId(saga, stepIndex),
      );
    }
    case 'gap': {
      const { reason, message } = change.gap;
      return { type: 'gap_opened', stepId: getStepId(saga, change.stepIndex), reason, message };
    }
    case 'repair':
      return { type: 'gap_repaired', stepId: getStepId(saga, change.stepIndex), ...change.repair };
    case 'fan_out':
    case 'expand':
    case 'undo_finished':
    case 'failure_ignored':
      return undefined;
    default:
      return change satisfies never;
  }
}

function toHoldEventPayload(saga: PlannedSaga, stepIndex: number, { phase, waitingFor }: Hold): EventPayload {
  const { kind, name } = waitingFor;
  return {
    type: 'step_held',
    stepId: formatTaskId(saga, { stepIndex, phase }),
    reason: kind,
    message: `Source "${name}" ${kind === 'source' ? 'is paused' : 'is at its rate limit'}.`,
  };
}

function toTaskEventPayload(subject: 'step' | 'webhook', task: Task, stepId?: string): EventPayload | undefined {
  const { status, isResolvingInDoubt, attempts: attempt, error: message } = task;
  if (task.isSuperseded || (task.job && status === 'running')) return undefined;
  if (status === 'running')
    return { type: `${subject}_${isResolvingInDoubt ? 'settling' : 'started'}`, stepId, attempt };
  if (status === 'waiting' && task.recordedPollCount) return { type: `${subject}_polled`, stepId, attempt, message };
  if (status !== 'pending')
    return { type: `${subject}_${status}`, stepId, attempt, message, until: formatInstant(task.waitEndsAt) };
  if (message === undefined) return undefined;
  return {
    type: `${subject}_${isResolvingInDoubt || task.job ? 'in_doubt' : 'retrying'}`,
    stepId,
    attempt,
    message,
    retryAt: formatInstant(task.notBefore),
  };
}

function formatInstant(instant: number | undefined): string | undefined {
  return instant === undefined ? undefined : new Date(instant).toISOString();
}
