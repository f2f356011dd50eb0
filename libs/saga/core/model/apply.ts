import { expandPlan, type SagaHolder } from './expansion.ts';
import type { LogEntry, SagaState, StateChange, StepChange, StepState } from './state.ts';

/** A saga with the log entries read so far applied. Its plan grows when a `forEach` or a subsaga starts. */
export interface ReplayedSaga extends SagaHolder {
  readonly state: SagaState;
}

const INITIAL_STEP_STATE: StepState = { action: { status: 'pending', fencingToken: 0, attempts: 0 } };
const NO_SIGNALS: SagaState['signals'] = new Map();

export function createInitialState(stepCount: number): SagaState {
  return {
    status: 'running',
    abortReason: undefined,
    statusChangedAt: undefined,
    hasStarted: undefined,
    locksAcquiredAt: undefined,
    steps: Array<StepState>(stepCount).fill(INITIAL_STEP_STATE),
    signals: NO_SIGNALS,
    webhookDeliveries: [],
  };
}

export function applyEntry(replayedSaga: ReplayedSaga, { at: changedAt, changes }: LogEntry): void {
  for (const change of changes) applyChange(replayedSaga, change, changedAt);
}

/** Applies `change` to `replayedSaga`. It mutates only `state.steps` and `ownedPlan`, so copies may share the rest. */
export function applyChange(replayedSaga: ReplayedSaga, change: StateChange, changedAt: number): void {
  const { state } = replayedSaga;
  switch (change.kind) {
    case 'action':
    case 'undo':
    case 'gap':
    case 'undo_finished':
    case 'failure_ignored':
    case 'repair':
    case 'hold':
      state.steps[change.stepIndex] = withStepChange(state.steps[change.stepIndex]!, change);
      break;
    case 'status':
      state.status = change.status;
      state.statusChangedAt = changedAt;
      break;
    case 'abort':
      state.abortReason = change.reason;
      break;
    case 'resume':
      state.abortReason = undefined;
      break;
    case 'start':
      state.hasStarted = true;
      break;
    case 'locks_acquired':
      state.locksAcquiredAt = changedAt;
      break;
    case 'signal':
      state.signals = new Map(state.signals).set(change.name, change.body);
      break;
    case 'webhook':
      state.webhookDeliveries = state.webhookDeliveries.toSpliced(change.deliveryIndex, 1, change.task);
      break;
    case 'fan_out':
    case 'expand':
      expandPlan(replayedSaga, change);
      while (state.steps.length < replayedSaga.saga.plan.length) state.steps.push(INITIAL_STEP_STATE);
      break;
    default:
      change satisfies never;
  }
}

function withStepChange(
  { action, undo, gap, isUndoFinished, isFailureIgnored, ignoredAction, hold, bulkOperationIds }: StepState,
  change: StepChange,
): StepState {
  const step = { action, undo, gap, isUndoFinished, isFailureIgnored, ignoredAction, hold, bulkOperationIds };
  if (hold?.phase === change.kind) step.hold = undefined;
  switch (change.kind) {
    case 'action':
      step.action = change.task;
      return step;
    case 'undo':
      step.undo = change.task;
      // A late outcome of the action repeats an undo that had finished.
      if (change.task.status === 'pending') step.isUndoFinished = undefined;
      return step;
    case 'gap':
      step.gap = change.gap;
      return step;
    case 'undo_finished':
      step.isUndoFinished = true;
      return step;
    case 'failure_ignored':
      step.isFailureIgnored = true;
      step.ignoredAction ??= action;
      return step;
    case 'hold':
      step.hold = change.hold;
      return step;
    case 'repair': {
      const { repair } = change;
      if (repair.bulkOperationId) step.bulkOperationIds = [...(bulkOperationIds ?? []), repair.bulkOperationId];
      step.gap = repair.action === 'accept' ? { ...gap!, accepted: { by: repair.by, note: repair.note } } : undefined;
      return step;
    }
  }
}
