import type { Json, JsonObject } from '#json';
import type { Labels } from '../model/labels.ts';
import { getStepId, type PlannedSaga } from '../model/saga.ts';
import {
  isTaskTerminal,
  getTask,
  isSagaInactive,
  type SagaState,
  type SagaStatus,
  type Task,
  type TaskName,
  type WaitingFor,
} from '../model/state.ts';
import { listContainedSteps, listDeclaredSteps } from '../model/step-tree.ts';
import { NO_STEP } from '../references/resolver-context.ts';
import { createRuntimeResolver } from '../references/runtime-resolver.ts';
import { resolveSagaOutput } from '../references/saga-output.ts';
import { type GapReport, buildUnmaskedGapReports } from './gaps.ts';
import { findWaitingFor } from './waiting-for.ts';

export interface StepResult {
  readonly id: string;
  readonly status: Task['status'];
  readonly success: boolean;
  readonly attempts: number;
  readonly durationMs: number;
  readonly output?: JsonObject;
  readonly errorMessage?: string;
  readonly nextAttemptAt?: string;
}

export interface SagaResult {
  readonly sagaId: string;
  readonly name?: string;
  readonly labels?: Labels;
  readonly definition?: string;
  readonly version?: number;
  readonly rerunOf?: string;
  /** Not in the saga's log. Only a read of the saga adds it. */
  readonly rerunAs?: string;
  readonly isSignalIgnored?: boolean;
  readonly success: boolean;
  readonly status: SagaStatus;
  readonly createdAt: string;
  readonly startAt?: string;
  readonly durationMs: number;
  readonly errorMessage?: string;
  readonly waitingFor?: WaitingFor;
  readonly output?: Json;
  readonly steps: StepResult[];
  readonly gaps: GapReport[];
}

/** Returns the id of a task in results and logs: `charge`, `charge:compensation` or `webhook:1`. */
export function formatTaskId(saga: PlannedSaga, { stepIndex, phase }: TaskName): string {
  if (phase === 'webhook') return `webhook:${stepIndex + 1}`;
  return phase === 'action' ? getStepId(saga, stepIndex) : `${getStepId(saga, stepIndex)}:compensation`;
}

/** Like `buildSagaResult`, but with the sensitive values. */
export function buildUnmaskedResult(saga: PlannedSaga, state: SagaState, now: number): SagaResult {
  const getItemOutput = (itemStepIndex: number): JsonObject | null => {
    const { status, output } = state.steps[itemStepIndex]!.action;
    return status === 'succeeded' ? output! : null;
  };
  const buildStepResult = ({ stepIndex, phase }: TaskName): StepResult => {
    const task = getTask(state, { stepIndex, phase })!;
    const { status, attempts, startedAt, endedAt, output, error, resolutionError, notBefore } = task;
    const isAwaitingRetry = status === 'pending' && attempts > 0 && notBefore !== undefined;
    const isNeverStarted =
      phase === 'action' && status === 'pending' && attempts === 0 && state.abortReason !== undefined;
    const { items, children } = saga.plan[stepIndex]!;
    return {
      id: formatTaskId(saga, { stepIndex, phase }),
      status: isNeverStarted ? 'cancelled' : (items ?? children) && status === 'waiting' ? 'running' : status,
      success: status === 'succeeded',
      attempts,
      durationMs: startedAt === undefined ? 0 : Math.max(0, (isTaskTerminal(task) ? endedAt! : now) - startedAt),
      output:
        items && status === 'succeeded' ? { items: listContainedSteps(saga, stepIndex).map(getItemOutput) } : output,
      errorMessage:
        isAwaitingRetry && resolutionError
          ? `${error} The last check of its receipt failed: ${resolutionError}`
          : error,
      nextAttemptAt: isAwaitingRetry ? new Date(notBefore).toISOString() : undefined,
    };
  };
  const steps = listResultTasks(saga, state).map(buildStepResult);
  const { output, error: outputError } = buildSagaOutput(saga, state);
  return {
    sagaId: saga.sagaId,
    name: saga.request.name,
    labels: saga.request.labels,
    definition: saga.definition?.name,
    version: saga.definition?.version,
    rerunOf: saga.rerunOf,
    success: state.status === 'succeeded',
    status: state.status,
    createdAt: new Date(saga.createdAt).toISOString(),
    startAt: saga.request.startAt,
    durationMs: Math.max(0, (isSagaInactive(state.status) ? state.statusChangedAt! : now) - saga.createdAt),
    errorMessage: state.abortReason ?? outputError,
    waitingFor: findWaitingFor(saga, state),
    output,
    steps,
    gaps: buildUnmaskedGapReports(saga, state),
  };
}

/** Returns the task of each element of a result's `steps`: the actions as declared, and then the undos as they ran. */
export function listResultTasks(saga: PlannedSaga, state: SagaState): TaskName[] {
  const tasks = listDeclaredSteps(saga).map((stepIndex): TaskName => ({ stepIndex, phase: 'action' }));
  const undoneSteps = [...state.steps.keys()].filter((stepIndex) => state.steps[stepIndex]!.undo);
  undoneSteps.sort((a, b) => state.steps[a]!.undo!.undoIndex! - state.steps[b]!.undo!.undoIndex!);
  for (const stepIndex of undoneSteps) tasks.push({ stepIndex, phase: 'undo' });
  return tasks;
}

/** The output is not stored, since the state of a saga that has succeeded determines it. */
function buildSagaOutput(saga: PlannedSaga, state: SagaState): { output?: Json; error?: string } {
  const { output } = saga.request;
  if (output === undefined || state.status !== 'succeeded') return {};
  return resolveSagaOutput(createRuntimeResolver(saga, state, NO_STEP, { now: state.statusChangedAt }), output);
}
