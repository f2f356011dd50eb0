export { applyChange, applyEntry, createInitialState, type ReplayedSaga } from './model/apply.ts';
export * from './model/callbacks.ts';
export { type CatalogView, findSourceByOrigin } from './model/catalog-view.ts';
export type { QueryBinder } from './model/query-binder.ts';
export { resolveChildParameters } from './references/child-parameters.ts';
export type { ReferenceResolver } from './references/resolver.ts';
export { UNRESOLVED } from './references/resolver-context.ts';
export { createRuntimeResolver } from './references/runtime-resolver.ts';
export {
  getOperation,
  getSignalName,
  OPERATIONS,
  type RemoteOperationName,
  truncateStepOutput,
} from './operations/operations.ts';
export type { DatabaseOperation } from './operations/database/database-operation.ts';
export { MAX_WAIT_MS } from './operations/wait/wait-operation.ts';
export { toRowRange } from './operations/database/sql-command.ts';
export { resolveQueryParameters } from './operations/query/query-parameters.ts';
export { getPlannedTarget } from './operations/database/write-target.ts';
export {
  buildCall,
  buildCallHeaders,
  buildIdempotencyKey,
  type Call,
  formatCallLabel,
} from './operations/restcall/call.ts';
export { buildJob } from './operations/queue/job-operation.ts';
export { toJobOutcome } from './operations/queue/job-outcome.ts';
export { buildMessage } from './operations/queue/publish-operation.ts';
export { getResponseConditions, classifyResponse } from './operations/restcall/classify-response.ts';
export { listDependentIssues, listUndoIssues } from './planner/check-manual-output.ts';
export { planSaga, planSagaInSlices } from './planner/plan.ts';
export * from './planner/test-plan.ts';
export { MAX_LOCK_COUNT } from './planner/plan-locks.ts';
export { listSensitiveTriggerIdIssues, listTriggerIdIssues, resolveTriggerId } from './planner/resolve-trigger-id.ts';
export type { GapReport } from './views/gaps.ts';
export * from './views/masking/masked-errors.ts';
export * from './views/masking/masked-views.ts';
export { listSensitiveParameterPaths, replaceAtPaths } from './references/sensitive-paths.ts';
export { hasSensitivePaths } from './references/sensitive-request.ts';
export { getValueAtPath } from './references/reference.ts';
export { applyExpansions, buildEvents, type SagaEvent, buildSubmittedEvent } from './views/history.ts';
export { flattenSubsagas } from './views/flatten-subsagas.ts';
export { describeStepInput } from './views/inputs.ts';
export { type PlanPreview, buildPlanPreview } from './views/plan-preview.ts';
export { type SagaResult, type StepResult, formatTaskId } from './views/result.ts';
export * from './model/labels.ts';
export * from './model/request.ts';
export * from './model/step-tree.ts';
export {
  probeTarget,
  resumeSuspendedTasks,
  type RetrySummary,
  summarizeRetries,
} from './state-machine/extended-retries.ts';
export {
  isConflictRetryRunning,
  listReleasedWrites,
  type ReleasedWrite,
  retryConflict,
} from './state-machine/conflict-retries.ts';
export {
  type OperatorAction,
  SagaStateMachine,
  type ReadyTask,
  type TaskRef,
} from './state-machine/saga-state-machine.ts';
export {
  completePoll,
  computePollDelayMs,
  isPolling,
  classifyPoll,
  listStartedPolls,
  shouldRecordPoll,
} from './state-machine/polls.ts';
export { completeJob, findJobTask, getJobSagaId } from './state-machine/job-results.ts';
export { getJobCheckMode } from './state-machine/jobs.ts';
export { holdTask, listStartedHolds, releaseHold, type StartedHold } from './state-machine/holds.ts';
export { acquireLocks, getLockUpdate, type LockUpdate } from './state-machine/locks.ts';
export { needsParameterCheck, type ParameterCheck } from './state-machine/parameter-check.ts';
export { type Claims, claimReadyTasks } from './state-machine/claims.ts';
export { recoverSaga } from './state-machine/recovery.ts';
export { type GapFilter, listMatchingGaps, type MatchedGap, repairMatchedGap } from './state-machine/bulk-repair.ts';
export { repairGap } from './state-machine/repair.ts';
export { isRetryRunning, stopRetries } from './state-machine/stop-retries.ts';
export type { AttemptResult } from './state-machine/attempt.ts';
export { cancelSaga, claimTask, completeAttempt, listInitialTasks } from './state-machine/transitions.ts';
export {
  type WakeSchedule,
  computeWakeSchedule,
  computeInitialWakeSchedule,
  deliverSignal,
  listStepsAwaitingSignal,
} from './state-machine/waits.ts';
export * from './model/saga.ts';
export * from './model/state.ts';
