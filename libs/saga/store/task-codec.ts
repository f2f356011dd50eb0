import type { Json, JsonObject } from '#json';
import type { InDoubtState, Task } from '../core/index.ts';
import type { WithAllKeys } from './codec-types.ts';

// A task within a log entry. The rules in log-codec.ts apply.

/** `may_land` is `in_flight`, and `answered` is `response_received`. */
type StoredInDoubtState = 'may_land' | 'answered';

/** A `Task`. A comment names the in-memory field where it differs from the key. */
export interface StoredTask {
  readonly status: 'pending' | 'running' | 'waiting' | 'succeeded' | 'failed' | 'unknown' | 'skipped' | 'cancelled';
  /** `fencingToken` */
  readonly fence: number;
  readonly attempts: number;
  readonly node?: number;
  readonly startedAt?: number;
  readonly endedAt?: number;
  readonly output?: JsonObject;
  /** `commitOrder` */
  readonly order?: number;
  readonly undoData?: Json;
  readonly isReadOnly?: true;
  readonly isNoOp?: true;
  /** `retryBudgetUsed` */
  readonly spent?: number;
  readonly error?: string;
  /** `inDoubtState` */
  readonly doubt?: StoredInDoubtState;
  /** `isResolvingInDoubt` */
  readonly settling?: true;
  /** `undoIndex` */
  readonly sequence?: number;
  /** `isForced` */
  readonly force?: true;
  readonly confirmedConflicts?: readonly string[];
  /** `isOutOfOrder` */
  readonly outOfTurn?: true;
  /** `idempotencyKeyVersion` */
  readonly round?: number;
  readonly retryingSince?: number;
  readonly unreachableTarget?: string;
  readonly notBefore?: number;
  /** `waitEndsAt` */
  readonly until?: number;
  readonly recordedPollCount?: number;
  readonly resolutionError?: string;
  /** `isManuallyFailed` */
  readonly presumed?: true;
  /** `priorDoubt` is `priorInDoubtState`. */
  readonly interruption?: { readonly priorDoubt?: StoredInDoubtState };
  readonly isSuperseded?: true;
  readonly isAborted?: true;
  /** An `OpenJob`. `priorDoubt` is `priorInDoubtState`. */
  readonly job?: {
    readonly run: number;
    readonly endsAt: number;
    readonly isCancelled?: true;
    readonly priorDoubt?: StoredInDoubtState;
    readonly priorRetryingSince?: number;
  };
}

export const IN_FLIGHT_TASK_JSON = '"doubt":"may_land"';

/** An SQL condition on a row of kiwi_saga_log: the entry has a task whose `inDoubtState` is `in_flight`. */
export const HAS_IN_FLIGHT_TASK_SQL = `version > 0 AND strpos(entry, '${IN_FLIGHT_TASK_JSON}') > 0`;

export function encodeTask(task: Task): WithAllKeys<StoredTask> {
  return {
    status: task.status,
    fence: task.fencingToken,
    attempts: task.attempts,
    node: task.node,
    startedAt: task.startedAt,
    endedAt: task.endedAt,
    output: task.output,
    order: task.commitOrder,
    undoData: task.undoData,
    isReadOnly: task.isReadOnly,
    isNoOp: task.isNoOp,
    spent: task.retryBudgetUsed,
    error: task.error,
    doubt: encodeInDoubtState(task.inDoubtState),
    settling: task.isResolvingInDoubt,
    sequence: task.undoIndex,
    force: task.isForced,
    confirmedConflicts: task.confirmedConflicts,
    outOfTurn: task.isOutOfOrder,
    round: task.idempotencyKeyVersion,
    retryingSince: task.retryingSince,
    unreachableTarget: task.unreachableTarget,
    notBefore: task.notBefore,
    until: task.waitEndsAt,
    recordedPollCount: task.recordedPollCount,
    resolutionError: task.resolutionError,
    presumed: task.isManuallyFailed,
    interruption: task.interruption && { priorDoubt: encodeInDoubtState(task.interruption.priorInDoubtState) },
    isSuperseded: task.isSuperseded,
    isAborted: task.isAborted,
    job: task.job && {
      run: task.job.run,
      endsAt: task.job.endsAt,
      isCancelled: task.job.isCancelled,
      priorDoubt: encodeInDoubtState(task.job.priorInDoubtState),
      priorRetryingSince: task.job.priorRetryingSince,
    },
  };
}

export function decodeTask(storedTask: StoredTask): Task {
  return {
    status: storedTask.status,
    fencingToken: storedTask.fence,
    attempts: storedTask.attempts,
    node: storedTask.node,
    startedAt: storedTask.startedAt,
    endedAt: storedTask.endedAt,
    output: storedTask.output,
    commitOrder: storedTask.order,
    undoData: storedTask.undoData,
    isReadOnly: storedTask.isReadOnly,
    isNoOp: storedTask.isNoOp,
    retryBudgetUsed: storedTask.spent,
    error: storedTask.error,
    inDoubtState: decodeInDoubtState(storedTask.doubt),
    isResolvingInDoubt: storedTask.settling,
    undoIndex: storedTask.sequence,
    isForced: storedTask.force,
    confirmedConflicts: storedTask.confirmedConflicts,
    isOutOfOrder: storedTask.outOfTurn,
    idempotencyKeyVersion: storedTask.round,
    retryingSince: storedTask.retryingSince,
    unreachableTarget: storedTask.unreachableTarget,
    notBefore: storedTask.notBefore,
    waitEndsAt: storedTask.until,
    recordedPollCount: storedTask.recordedPollCount,
    resolutionError: storedTask.resolutionError,
    isManuallyFailed: storedTask.presumed,
    interruption: storedTask.interruption && {
      priorInDoubtState: decodeInDoubtState(storedTask.interruption.priorDoubt),
    },
    isSuperseded: storedTask.isSuperseded,
    isAborted: storedTask.isAborted,
    job: storedTask.job && {
      run: storedTask.job.run,
      endsAt: storedTask.job.endsAt,
      isCancelled: storedTask.job.isCancelled,
      priorInDoubtState: decodeInDoubtState(storedTask.job.priorDoubt),
      priorRetryingSince: storedTask.job.priorRetryingSince,
    },
  } satisfies WithAllKeys<Task>;
}

const STORED_IN_DOUBT_STATES = { in_flight: 'may_land', response_received: 'answered' } as const;
const IN_DOUBT_STATES = { may_land: 'in_flight', answered: 'response_received' } as const;

function encodeInDoubtState(state: InDoubtState | undefined): StoredInDoubtState | undefined {
  return state && STORED_IN_DOUBT_STATES[state];
}

function decodeInDoubtState(storedState: StoredInDoubtState | undefined): InDoubtState | undefined {
  return storedState && IN_DOUBT_STATES[storedState];
}
