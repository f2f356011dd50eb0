import { Injectable } from '@nestjs/common';
import { Catalog } from '#catalog';
import type { AttemptOutcome, FinishedJob } from '#connector';
import { getErrorMessage } from '#errors';
import { Logger, Settings } from '#runtime';
import type { TraceContext } from '#runtime/telemetry';
import {
  type Callbacks,
  createMessageMasker,
  createRuntimeResolver,
  hasSensitiveValues,
  flagMaskedOutput,
  maskCallbackTokens,
  revealCallbacks,
  type PlannedSaga,
  type SagaState,
  getStep,
  type Task,
  formatTaskId,
  type JobStep,
  type Phase,
  type ReplayedSaga,
  type TaskRef,
  toJobOutcome,
} from '../../core/index.ts';
import { RowCoordinatorService } from '../../store/row-coordinator.service.ts';
import { RowHistoryRepository } from '../../store/row-history.repository.ts';
import { SagaLogRepository } from '../../store/saga-log.repository.ts';
import { UnfinishedSagaRepository } from '../../store/unfinished-saga.repository.ts';
import type { Attempt, BodyReserver } from './attempt.ts';
import { ConflictRecorder } from './conflict-recorder.ts';
import { DEFAULT_TIMEOUT_MS } from './default-timeout.ts';
import { getExecutor } from './executors.ts';
import { JobActivity } from './job-activity.ts';
import { QueryEngine } from './query-engine.ts';
import type { ExecutorServices, RequestBodySize } from './step-executor.ts';
import { sendWebhook } from './webhook.ts';

/** Runs attempts of claimed tasks: steps through `EXECUTORS`, and webhook deliveries. */
@Injectable()
export class TaskExecutor {
  private readonly services: ExecutorServices;

  constructor(
    private readonly catalog: Catalog,
    private readonly store: SagaLogRepository,
    private readonly settings: Settings,
    private readonly log: Logger,
    private readonly rowHistory: RowHistoryRepository,
    private readonly unfinishedSagas: UnfinishedSagaRepository,
    conflictRecorder: ConflictRecorder,
    queryEngine: QueryEngine,
    private readonly rowCoordinator: RowCoordinatorService,
    jobActivity: JobActivity,
  ) {
    this.services = { settings, conflictRecorder, queryEngine, jobActivity };
  }

  private readonly allocateCommitOrder = (): Promise<number> => this.rowHistory.getNextWriteOrder();

  private readonly isSagaUnfinished = (internalSagaId: string): Promise<boolean> =>
    this.unfinishedSagas.hasSaga(internalSagaId);

  /** Makes one attempt of `task`. Never rejects: an internal error is logged, and becomes an `unknown` outcome. */
  async attemptTask(
    saga: PlannedSaga,
    state: SagaState,
    task: TaskRef,
    memory: BodyReserver,
    trace?: TraceContext,
  ): Promise<AttemptOutcome> {
    try {
      const outcome = await (task.phase === 'webhook'
        ? this.deliverWebhook(saga, state, task.stepIndex, memory, trace)
        : this.attemptStep(saga, state, task as Attempt['task'], memory, trace));
      return saga.callbacks ? maskOutcome(outcome, saga.callbacks) : outcome;
    } catch (error) {
      // The properties of an error can hold the values of a request.
      const err = hasSensitiveValues(saga) ? createMessageMasker(saga, state)(getErrorMessage(error)) : error;
      this.log.error(
        { err, sagaId: saga.sagaId, stepId: formatTaskId(saga, task) },
        'A step failed with an internal error',
      );
      return { kind: 'unknown', message: `Internal error in Kiwi Fabric: ${getErrorMessage(error)}` };
    }
  }

  /** Returns the outcome of the attempt that added `job`, masked as that of `attemptTask` is. */
  toFinishedJobOutcome(
    { saga }: ReplayedSaga,
    { stepIndex, phase }: { readonly stepIndex: number; readonly phase: Phase },
    { jobId, result }: FinishedJob,
  ): AttemptOutcome {
    const step = getStep(saga, stepIndex) as JobStep;
    const outcome = toJobOutcome(result, { step, phase, jobId, maxDepth: this.settings.maxJsonDepth });
    return saga.callbacks ? maskOutcome(outcome, saga.callbacks) : outcome;
  }

  /**
   * Returns the memory that an attempt of the still unclaimed `task` would reserve for its request body. Returns
   * undefined if it would reserve none, or if the request cannot be built.
   */
  measureRequestBody(saga: PlannedSaga, state: SagaState, task: TaskRef): RequestBodySize | undefined {
    if (task.phase === 'webhook') return undefined;
    const step = getStep(saga, task.stepIndex);
    if (step.forEach !== undefined && !saga.plan[task.stepIndex]!.item) return undefined;
    try {
      return getExecutor(step)?.measureRequestBody?.(step, {
        saga,
        task: task as Attempt['task'],
        stepState: state.steps[task.stepIndex]!,
        resolver: createRuntimeResolver(saga, state, task.stepIndex),
        snapshot: this.catalog.current,
      });
    } catch {
      // `attemptTask` reports the same error as an outcome. Thrown here, it would discard the previous task's commit.
      return undefined;
    }
  }

  private attemptStep(
    saga: PlannedSaga,
    state: SagaState,
    task: Attempt['task'],
    memory: BodyReserver,
    trace?: TraceContext,
  ): AttemptOutcome | Promise<AttemptOutcome> {
    const snapshot = this.catalog.current;
    if (snapshot.version < saga.catalogVersion) {
      return this.catalog
        .waitForVersion(saga.catalogVersion)
        .then(() => this.attemptStep(saga, state, task, memory, trace));
    }
    const step = getStep(saga, task.stepIndex);
    const attempt: Attempt = {
      saga,
      task,
      snapshot,
      trace,
      memory,
      allocateCommitOrder: this.allocateCommitOrder,
      rowCoordinator: this.rowCoordinator,
      isSagaUnfinished: this.isSagaUnfinished,
      stepState: state.steps[task.stepIndex]!,
      resolver: createRuntimeResolver(revealCallbacks(saga), state, task.stepIndex),
      timeoutMs: typeof step.timeoutMs === 'number' ? step.timeoutMs : DEFAULT_TIMEOUT_MS,
    };
    return getExecutor(step)!.attemptStep(step, attempt, this.services);
  }

  /** Sends the result as of the time that the saga became inactive, even if a later repair has changed it. */
  private async deliverWebhook(
    saga: PlannedSaga,
    state: SagaState,
    deliveryIndex: number,
    memory: BodyReserver,
    trace?: TraceContext,
  ): Promise<AttemptOutcome> {
    const replayedSaga = isResultFinal(state, deliveryIndex)
      ? { saga, state }
      : await this.store.loadUntil(saga.id, (candidate) => candidate.state.webhookDeliveries.length > deliveryIndex);
    return sendWebhook(replayedSaga, deliveryIndex, this.settings.webhookSecret, memory, trace);
  }
}

/** Masks the callback tokens that a target has echoed. `undoData` stays intact, since the undo compares rows with it. */
function maskOutcome(outcome: AttemptOutcome, callbacks: Callbacks): AttemptOutcome {
  const masked = maskCallbackTokens(outcome, callbacks);
  if (masked === outcome) return outcome;
  return {
    ...masked,
    ...('output' in masked && masked.output && { output: flagMaskedOutput(masked.output) }),
    ...('undoData' in outcome && { undoData: outcome.undoData }),
  };
}

/** Whether `state` still has the result of delivery `deliveryIndex`, so that the log need not be replayed. */
function isResultFinal({ status, webhookDeliveries, steps }: SagaState, deliveryIndex: number): boolean {
  if (webhookDeliveries.length !== deliveryIndex + 1 || (status !== 'succeeded' && status !== 'compensated'))
    return false;
  // A late outcome can change a task that was attempted more than once or is in doubt.
  const isFinal = (task?: Task): boolean => !task || (task.fencingToken <= 1 && !task.inDoubtState);
  return steps.every(({ action, undo, gap }) => !gap && isFinal(action) && isFinal(undo));
}
