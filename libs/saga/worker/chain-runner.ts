import { Injectable } from '@nestjs/common';
import type { RatePermit } from '#catalog';
import type { AttemptOutcome } from '#connector';
import { getErrorMessage } from '#errors';
import { Settings } from '#runtime';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import type { Span } from '#runtime/telemetry';
import {
  type AttemptResult,
  type Claims,
  completeAttempt,
  getTask,
  hasSensitiveValues,
  type ParameterCheck,
  type ReplayedSaga,
  type SagaStateMachine,
  type TaskRef,
} from '../core/index.ts';
import type { ActiveJob } from '../queue/active-job.ts';
import type { PermitHolder } from '../queue/permit-holder.ts';
import { formatTaskLabel } from '../queue/source-queue-registry.ts';
import { Membership } from '../store/membership.ts';
import { SagaMonitor } from '../telemetry/saga-monitor.ts';
import { AttemptMemory } from './attempt-memory.ts';
import { TaskExecutor } from './executors/executor.ts';
import type { RequestBodySize } from './executors/step-executor.ts';
import { OutageProber } from './outage-prober.ts';
import { enforceOutputBudget } from './output-budget.ts';
import type { SagaInstance } from './saga-instance.ts';
import { SagaInstanceCache } from './saga-instance-cache.ts';
import { releasePermits, TaskClaimer } from './task-claimer.ts';

/** On a busy node, how long a success waits for the outcomes of its saga's other attempts, to share their commit. */
const MAX_SIBLING_WAIT_MS = 5;
/** How long the record of a queued job waits for that job's result, to share its commit. */
const MAX_JOB_RESULT_WAIT_MS = 100;
const NOT_SENT_RESULT: AttemptResult = {
  kind: 'interrupted',
  message: 'The node that claimed the step was declared dead, and did not send it.',
  isUnsent: true,
};

/** Tasks of one saga that run in sequence, in one job. Each is claimed by the commit of the previous task's outcome. */
export interface Chain {
  readonly instance: SagaInstance;
  readonly job: ActiveJob;
  readonly jobSpan: Span | undefined;
  readonly permit: PermitHolder;
  readonly memory: AttemptMemory;
  /** The task that the chain has claimed. */
  task?: TaskRef;
  /** Admits the chain's first task to a source that has a rate limit. */
  ratePermit?: RatePermit;
}

/** Attempts claimed tasks and records their outcomes. */
@Injectable()
export class ChainRunner {
  private runningChainCount = 0;

  constructor(
    private readonly sagas: SagaInstanceCache,
    private readonly claimer: TaskClaimer,
    private readonly executor: TaskExecutor,
    private readonly membership: Membership,
    private readonly monitor: SagaMonitor,
    private readonly settings: Settings,
    private readonly prober: OutageProber,
  ) {}

  /** Whether this node is running a saga other than `instance`. Only then do parallel tasks share a job. */
  isBusy(instance?: SagaInstance): boolean {
    return this.runningChainCount > (instance?.runningChainCount ?? 0);
  }

  /** The caller keeps `instance`, `job` and `permit` until the chain has run, and then releases them. */
  createChain(instance: SagaInstance, job: ActiveJob, permit: PermitHolder, jobSpan: Span | undefined): Chain {
    const confirmClaim = async (): Promise<boolean> => {
      await this.membership.renewLease();
      return this.holdsClaim(instance, chain.task!);
    };
    const memory = new AttemptMemory(instance, this.sagas.memory, this.settings.maxSagaOutputBytes, confirmClaim);
    const chain: Chain = { instance, job, jobSpan, permit, memory, task: undefined, ratePermit: undefined };
    return chain;
  }

  /** Claims `task`, if it is still ready, and runs the chain that begins with it. */
  async claimAndRun(chain: Chain, task: TaskRef, parameterCheck?: ParameterCheck): Promise<void> {
    await this.commitClaims(chain, (machine, claimSuccessors) => {
      const claimedTask = this.claimer.claimTask(machine, task, parameterCheck);
      if (claimedTask) return { claimedTasks: [claimedTask], localTasks: [] };
      chain.ratePermit?.cancel();
      const { claimedTasks, localTasks } = claimSuccessors();
      return { claimedTasks, localTasks: [task, ...localTasks] };
    });
    await this.runChain(chain);
  }

  /** Claims the ready tasks. Leaves a task with a large body to its queue, so that it reserves memory before its claim. */
  claimSuccessors(instance: SagaInstance, machine: SagaStateMachine, permits: PermitHolder[]): Claims {
    return this.claimer.claimReadyTasks(machine, {
      permits,
      claimsParallelTasks: this.isBusy(instance),
      needsJob: (task) => this.measureLargeBody(instance, machine, task) !== undefined,
    });
  }

  /**
   * Lists the local tasks of `claims` in the report of `job`, and starts a chain in the background for each claimed
   * task from `startIndex`. Each chain takes over the permit at its index.
   */
  startChains(
    instance: SagaInstance,
    job: ActiveJob,
    { claimedTasks, localTasks }: Claims,
    permits: readonly PermitHolder[],
    startIndex = 0,
  ): void {
    for (const task of localTasks)
      job.report.addLine(
        formatTaskLabel(instance.saga, task),
        `nothing to send (${getTask(instance.state, task)?.status})`,
      );
    for (let index = startIndex; index < claimedTasks.length; index++)
      void this.runInBackground(instance, job, claimedTasks[index]!, permits[index]!);
  }

  /**
   * Returns the size of the request body of a ready task, if the body needs a reservation. Measuring builds the request,
   * so it is skipped for a small saga, whose body can be large only by repeating references and then waits after the claim.
   */
  measureLargeBody(instance: SagaInstance, { saga, state }: ReplayedSaga, task: TaskRef): RequestBodySize | undefined {
    if (Math.max(instance.projectedLogLength, instance.stored.logLength) <= MAX_UNRESERVED_BYTES) return undefined;
    const taskState = getTask(state, task);
    if (taskState?.status !== 'pending' || taskState.fencingToken !== task.fencingToken) return undefined;
    return this.executor.measureRequestBody(saga, state, task);
  }

  private async runInBackground(
    instance: SagaInstance,
    job: ActiveJob,
    task: TaskRef,
    permit: PermitHolder,
  ): Promise<void> {
    this.sagas.retain(instance);
    job.addChain();
    const chain = this.createChain(instance, job, permit, this.monitor.startJobSpan(instance.saga, job.queueName));
    chain.task = task;
    try {
      await this.runChain(chain);
    } catch (error) {
      job.report.addError(instance.saga.id, error);
    } finally {
      chain.jobSpan?.end();
      permit.releasePermit();
      this.sagas.release(instance);
      job.release();
    }
  }

  private async runChain(chain: Chain): Promise<void> {
    const { instance, memory } = chain;
    this.runningChainCount++;
    instance.runningChainCount++;
    try {
      for (let { task } = chain; task; { task } = chain) {
        if (!this.membership.holdsLease) await this.membership.renewLease();
        const result = this.holdsClaim(instance, task) ? await this.attemptTask(chain, task) : NOT_SENT_RESULT;
        const waitsForSiblings = instance.runningAttemptCount > 0 && result.kind === 'applied' && this.isBusy(instance);
        const isJobQueued = result.kind === 'applied' && result.isQueued;
        if (isJobQueued) chain.permit.releasePermit();
        await this.commitClaims(
          chain,
          (machine, claimSuccessors) => {
            completeAttempt(machine, task, result, Math.random());
            return claimSuccessors();
          },
          isJobQueued ? MAX_JOB_RESULT_WAIT_MS : waitsForSiblings ? MAX_SIBLING_WAIT_MS : 0,
        );
        memory.release();
      }
    } catch (error) {
      memory.release();
      if (chain.task) await abandonAttempt(instance, chain.task, error);
      throw error;
    } finally {
      this.runningChainCount--;
      instance.runningChainCount--;
    }
  }

  private async attemptTask(chain: Chain, task: TaskRef): Promise<AttemptResult> {
    const { instance, job, jobSpan, memory, ratePermit } = chain;
    chain.ratePermit = undefined;
    const { saga, state } = instance;
    const { unreachableTarget } = getTask(state, task)!;
    const measurement = this.monitor.startAttempt(saga, task, jobSpan);
    instance.runningAttemptCount++;
    try {
      const trace = measurement.span?.context ?? saga.trace;
      const attempt = (): Promise<AttemptOutcome> => this.executor.attemptTask(saga, state, task, memory, trace);
      const outcome = await (ratePermit ? ratePermit.runAttempt(attempt) : attempt());
      this.monitor.endAttempt(measurement, outcome);
      const isUnreachable = 'transient' in outcome && outcome.transient === 'unreachable';
      if (unreachableTarget !== undefined && !isUnreachable) this.prober.resumeTarget(unreachableTarget);
      const omitsMessage = hasSensitiveValues(saga) || saga.request.retentionDays !== undefined;
      job.report.addOutcome(saga.id, formatTaskLabel(saga, task), outcome, omitsMessage);
      return enforceOutputBudget(outcome, instance, task.stepIndex, this.settings.maxSagaOutputBytes);
    } finally {
      instance.runningAttemptCount--;
    }
  }

  /**
   * Commits `transition`. `chain` continues with the first task that it claims, and each other one starts a chain in the
   * same job.
   */
  private async commitClaims(
    chain: Chain,
    transition: (machine: SagaStateMachine, claimSuccessors: () => Claims) => Claims,
    maxDelayMs = 0,
  ): Promise<void> {
    const { instance, job } = chain;
    const permits = [chain.permit];
    let claimCount = 1;
    try {
      const claims = await instance.applyTransition(
        (machine) => transition(machine, () => this.claimSuccessors(instance, machine, permits)),
        maxDelayMs,
      );
      claimCount = claims.claimedTasks.length;
      chain.task = claims.claimedTasks[0];
      this.startChains(instance, job, claims, permits, 1);
    } finally {
      releasePermits(permits, claimCount);
    }
  }

  /**
   * Whether this node still holds the claim on `task`. A node that was declared dead has lost its claims, and an
   * operator may have been told that nothing was sent.
   */
  private holdsClaim(instance: SagaInstance, task: TaskRef): boolean {
    const { fencingToken, node } = getTask(instance.state, task)!;
    return fencingToken === task.fencingToken && node === this.membership.id;
  }
}

/** Completes an attempt as in doubt. That is necessary because the sweeper never revokes the claim of a live node. */
function abandonAttempt(instance: SagaInstance, task: TaskRef, error: unknown): Promise<void> {
  const message = `The attempt's outcome could not be recorded: ${getErrorMessage(error)}`;
  return instance.applyTransition((machine) =>
    completeAttempt(machine, task, { kind: 'unknown', message }, Math.random()),
  );
}
