import { isDeepStrictEqual } from 'node:util';
import {
  computeWakeSchedule,
  getLockUpdate,
  getMaskedAbortReason,
  isSagaInactive,
  listReleasedWrites,
  listStartedHolds,
  listStartedPolls,
  type LogEntry,
  type RetrySummary,
  type SagaStateMachine,
  summarizeRetries,
  type WakeSchedule,
} from '../core/index.ts';
import type { LogAppend, SagaSummary } from '../store/commit-statement.ts';
import { toStoredLockUpdate } from '../store/lock-names.ts';
import { encodeLogEntry } from '../store/log-codec.ts';
import { encryptEntry } from '../store/log-encryption.ts';

/** What `kiwi_sagas` and `kiwi_retries` store about a saga's state, for the periodic tasks. */
export interface IndexedState {
  readonly wakeSchedule: WakeSchedule;
  readonly retries: RetrySummary[];
}

export function computeIndexedState(draft: SagaStateMachine): IndexedState {
  return { wakeSchedule: computeWakeSchedule(draft), retries: summarizeRetries(draft) };
}

/** Returns the write that stores `entry` as `version`. `draft` has the entry applied, and `before` is from before that. */
export function buildLogAppend(
  draft: SagaStateMachine,
  entry: LogEntry,
  version: number,
  before: IndexedState,
): LogAppend {
  const { changes } = entry;
  const { wakeSchedule, retries } = computeIndexedState(draft);
  const isSummaryChanged =
    wakeSchedule.isIdle !== before.wakeSchedule.isIdle ||
    wakeSchedule.wakeAt !== before.wakeSchedule.wakeAt ||
    changes.some(({ kind }) => kind === 'status' || kind === 'gap' || kind === 'repair' || kind === 'abort');
  const areRetriesChanged = before.retries.length + retries.length > 0 && !isDeepStrictEqual(before.retries, retries);
  const writes = listReleasedWrites(draft, changes);
  const startedPolls = draft.waitingSteps.size > 0 ? listStartedPolls(changes) : undefined;
  const startedHolds = draft.heldActionCount + draft.heldInFlightCount > 0 ? listStartedHolds(changes) : undefined;
  return {
    id: draft.saga.id,
    version,
    entry: encryptEntry(encodeLogEntry(entry), draft.saga.dataKey),
    summary: isSummaryChanged ? buildSummary(draft, wakeSchedule) : undefined,
    retries: areRetriesChanged ? retries : undefined,
    released: writes.length > 0 ? { createdAt: draft.saga.createdAt, writes } : undefined,
    polls: startedPolls?.length ? startedPolls : undefined,
    holds: startedHolds?.length ? startedHolds : undefined,
    lockUpdate: toStoredLockUpdate(getLockUpdate(draft.saga, changes), draft.saga.team),
    operatorActions: draft.takeOperatorActions(),
  };
}

/** Whether `append` writes to the log alone. */
export function isLogOnly({
  summary,
  retries,
  released,
  polls,
  holds,
  lockUpdate,
  operatorActions,
}: LogAppend): boolean {
  return !summary && !retries && !released && !polls && !holds && !lockUpdate && !operatorActions;
}

function buildSummary({ saga, state, openGapCount }: SagaStateMachine, { isIdle, wakeAt }: WakeSchedule): SagaSummary {
  const { status, statusChangedAt } = state;
  const abortReason = getMaskedAbortReason(saga, state);
  return {
    status,
    endedAt: isSagaInactive(status) ? statusChangedAt : undefined,
    openGaps: openGapCount,
    isIdle,
    wakeAt,
    errorMessage: abortReason && JSON.stringify(abortReason),
  };
}
