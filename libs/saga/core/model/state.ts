import type { Json, JsonObject } from '#json';

// The in-memory state of a saga. store/log-codec.ts converts it to and from the stored format.

export const SAGA_STATUSES = [
  'running',
  'compensating',
  'succeeded',
  'compensated',
  'compensated_with_gaps',
  'needs_attention',
] as const;
export type SagaStatus = (typeof SAGA_STATUSES)[number];

export type Phase = 'action' | 'undo';

/** Identifies a task within its saga. */
export interface TaskName {
  /** An index into the plan or, in the `webhook` phase, into `SagaState.webhookDeliveries`. */
  readonly stepIndex: number;
  readonly phase: Phase | 'webhook';
}

export const STEP_STATUSES = [
  'pending',
  'running',
  'waiting',
  'succeeded',
  'failed',
  'unknown',
  'skipped',
  'cancelled',
] as const;
export type TaskStatus = (typeof STEP_STATUSES)[number];

/**
 * An attempt may have had its effect. With `in_flight`, its request may also still commit later. With
 * `response_received`, the target has finished processing the request.
 */
export type InDoubtState = 'in_flight' | 'response_received';

/** The job of a `job` step's current attempt, from when it may have been added until it has an outcome. */
export interface OpenJob {
  /** The fencing token of the claim that adds the job. */
  readonly run: number;
  /** When the step's `timeoutMs` expires. */
  readonly endsAt: number;
  /** The action is aborted, so a check removes the job unless it has started. */
  readonly isCancelled?: true;
  /** The task's values before this attempt. A pending check replaces them. */
  readonly priorInDoubtState?: InDoubtState;
  readonly priorRetryingSince?: number;
}

/** A step's action, a step's undo, or a webhook delivery. Times are in milliseconds since the epoch. */
export interface Task {
  /** A task is `waiting` for a signal, a timer, a poll, the items of a `forEach`, or the steps of a subsaga. */
  readonly status: TaskStatus;
  /** Incremented by each claim, so that the result of an earlier claim is ignored. */
  readonly fencingToken: number;
  readonly attempts: number;
  /** The number of attempts that count against the retry policy. Interrupted attempts do not count. */
  readonly retryBudgetUsed?: number;
  /** The id of the node that holds the claim. */
  readonly node?: number;
  /** The earliest time of the next attempt. */
  readonly notBefore?: number;
  /** When the timer or the timeout of a `wait` step or a polling step expires. */
  readonly waitEndsAt?: number;
  /** Set on the action of a polling step: how many of its polls the log holds, apart from the one that ends it. */
  readonly recordedPollCount?: number;
  readonly startedAt?: number;
  readonly endedAt?: number;
  readonly output?: JsonObject;
  readonly error?: string;
  readonly inDoubtState?: InDoubtState;
  /** Further attempts do not repeat the action. They check the source's receipt to learn whether it was applied. */
  readonly isResolvingInDoubt?: true;
  /** The error of the latest receipt check. `error` keeps the error that put the action in doubt. */
  readonly resolutionError?: string;
  /** The task is `failed` because an operator declared that it was not applied. */
  readonly isManuallyFailed?: true;
  /** Increases with the commit time of the writes to one database. Undos run in descending order. */
  readonly commitOrder?: number;
  /** Opaque data that the source needs to undo the action. */
  readonly undoData?: Json;
  /** The source has confirmed that the action wrote nothing. */
  readonly isReadOnly?: true;
  /**
   * The action succeeded by a non-2xx response that `successWhen` accepted, so it is not compensated. The task keeps
   * an `inDoubtState` if that attempt or an earlier one may have had an effect.
   */
  readonly isNoOp?: true;
  /** For an undo: how many of the saga's undos were queued before it. */
  readonly undoIndex?: number;
  /** For an undo: it overwrites concurrent changes instead of reporting a conflict. */
  readonly isForced?: true;
  /** For a forced undo: the digests of the only conflicts that it may override. */
  readonly confirmedConflicts?: readonly string[];
  /** For an undo: it runs before the undo of a later write to the same database, which a gap blocks. */
  readonly isOutOfOrder?: true;
  /** Incremented when the task must be sent as a new request, with a new idempotency key. */
  readonly idempotencyKeyVersion?: number;
  /** The time of the first transient error of an extended retry. */
  readonly retryingSince?: number;
  /** The source name or origin that the previous attempt could not reach. A running task that has it is a probe. */
  readonly unreachableTarget?: string;
  /** The node of the latest attempt was declared dead. Holds the value of `inDoubtState` before that attempt. */
  readonly interruption?: { readonly priorInDoubtState?: InDoubtState };
  /** For an undo: the action's outcome arrived during this attempt, so the attempt's result proves nothing. */
  readonly isSuperseded?: true;
  /** For an optional subsaga: it has failed, so its steps are undone. It is `waiting` until that undo has finished. */
  readonly isAborted?: true;
  readonly job?: OpenJob;
}

export const GAP_REASONS = [
  'no_compensation',
  'conflict',
  'not_restored',
  'compensation_failed',
  'outcome_unknown',
  'step_failed',
] as const;
export type GapReason = (typeof GAP_REASONS)[number];
export const REPAIR_ACTIONS = ['retry', 'force', 'accept', 'applied', 'not_applied'] as const;
export type RepairAction = (typeof REPAIR_ACTIONS)[number];

/** A decision about a gap. */
export interface Repair {
  readonly action: RepairAction;
  /** The name of the API key that requested the repair, or `recovery` for an automatic repair. */
  readonly by: string;
  readonly note?: string;
  /** The bulk operation that made the repair. */
  readonly bulkOperationId?: string;
}

/** Records that a step could be neither completed nor fully undone. */
export interface Gap {
  readonly reason: GapReason;
  readonly message: string;
  readonly details?: JsonObject;
  readonly accepted?: Omit<Repair, 'action'>;
}

export const WAIT_KINDS = ['lock', 'source', 'rate_limit'] as const;

/** What a saga waits for: a lock, a paused source, or a source's rate limit. `name` is that of the lock or the source. */
export interface WaitingFor {
  readonly kind: (typeof WAIT_KINDS)[number];
  readonly name: string;
}

export interface SourceWait extends WaitingFor {
  readonly kind: 'source' | 'rate_limit';
}

/** Keeps a pending task from being claimed. Any change to that task ends it. */
export interface Hold {
  readonly phase: Phase;
  readonly waitingFor: SourceWait;
}

export interface StepState {
  readonly action: Task;
  readonly undo?: Task;
  readonly gap?: Gap;
  /** Nothing more will be done to undo the step, so its dependencies may be undone. */
  readonly isUndoFinished?: true;
  /** The action did not succeed, and the saga continues without it. */
  readonly isFailureIgnored?: true;
  /** The action as it was when its failure was ignored. Expressions read it, so that a repair cannot change a retry. */
  readonly ignoredAction?: Task;
  /** The bulk operations that have repaired the step, so that none does so twice. */
  readonly bulkOperationIds?: readonly string[];
  readonly hold?: Hold;
}

/** The result of applying a saga's log entries in order. */
export interface SagaState {
  status: SagaStatus;
  /** Why the saga is being undone. Undefined while it runs forward. */
  abortReason?: string;
  statusChangedAt?: number;
  /** Set when a saga with a delayed start reaches its `startAt`. */
  hasStarted?: true;
  locksAcquiredAt?: number;
  readonly steps: StepState[];
  /** The body of each received signal, by name. */
  signals: ReadonlyMap<string, Json>;
  /** One task for each time that a saga with a `webhookUrl` has become inactive. */
  webhookDeliveries: readonly Task[];
}

/** A change to the state of one step. */
export type StepChange = { readonly stepIndex: number } & (
  | { readonly kind: 'action'; readonly task: Task }
  | { readonly kind: 'undo'; readonly task: Task }
  | { readonly kind: 'gap'; readonly gap: Gap }
  | { readonly kind: 'undo_finished' }
  | { readonly kind: 'failure_ignored' }
  | { readonly kind: 'repair'; readonly repair: Repair }
  | { readonly kind: 'hold'; readonly hold: Hold | undefined }
);

export type StateChange =
  | StepChange
  | { readonly kind: 'status'; readonly status: SagaStatus }
  | { readonly kind: 'abort'; readonly reason: string }
  /** Revokes the abort, because the pivot succeeded. */
  | { readonly kind: 'resume' }
  | { readonly kind: 'start' }
  | { readonly kind: 'locks_acquired' }
  | { readonly kind: 'signal'; readonly name: string; readonly body: Json; readonly by: string }
  | { readonly kind: 'webhook'; readonly deliveryIndex: number; readonly task: Task }
  /** Appends the items of a `forEach` step to the plan. */
  | { readonly kind: 'fan_out'; readonly parentIndex: number; readonly itemCount: number }
  /** Appends the steps of a subsaga to the plan. */
  | { readonly kind: 'expand'; readonly parentIndex: number };

/** The changes of one commit. */
export interface LogEntry {
  /** The time of the changes, in milliseconds since the epoch. */
  readonly at: number;
  readonly changes: readonly StateChange[];
}

export function getTask(state: SagaState, name: TaskName): Task | undefined {
  return name.phase === 'webhook' ? state.webhookDeliveries[name.stepIndex] : state.steps[name.stepIndex]?.[name.phase];
}

/** Whether a saga with this status has ended or needs an operator. */
export function isSagaInactive(status: SagaStatus): boolean {
  return status !== 'running' && status !== 'compensating';
}

export function hasSagaEnded(status: SagaStatus): boolean {
  return isSagaInactive(status) && status !== 'needs_attention';
}

export function isTaskTerminal({ status }: Task): boolean {
  return status !== 'pending' && status !== 'running' && status !== 'waiting';
}

/** Whether the task has no job, and waits for a probe to reach its `unreachableTarget`. */
export function isSuspended({ status, unreachableTarget }: Task): boolean {
  return status === 'pending' && unreachableTarget !== undefined;
}

/** Whether the task waits for the result of a job on a user's worker. It then has no claim. */
export function isAwaitingJob(task: Task | undefined): boolean {
  return task?.job !== undefined && task.status === 'running' && task.node === undefined;
}

/** Whether the steps that depend on this step may run. */
export function isDependencySatisfied({ action, isFailureIgnored }: StepState): boolean {
  return action.status === 'succeeded' || action.status === 'skipped' || isFailureIgnored === true;
}

export function mayHaveEffect({ action }: StepState): boolean {
  if (action.isNoOp) return action.inDoubtState !== undefined;
  return action.status === 'succeeded' || action.status === 'unknown';
}

/**
 * Whether compensation has yet to process the step. This includes a step without an effect whose dependents may have
 * run, because their undos must precede those of its dependencies.
 */
export function isAwaitingUndo(step: StepState): boolean {
  return !step.isUndoFinished && (mayHaveEffect(step) || isDependencySatisfied(step));
}

/** Whether the step has a gap that blocks the saga until it is repaired. */
export function hasBlockingGap({ gap, isUndoFinished }: StepState): boolean {
  return gap !== undefined && !gap.accepted && !isUndoFinished;
}
