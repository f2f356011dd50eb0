import { Injectable } from '@nestjs/common';
import { databaseClock } from '#runtime';
import type { Span } from '#runtime/telemetry';
import { getTask, holdTask, isPolling, isSuspended, needsParameterCheck } from '../core/index.ts';
import type { ActiveJob } from '../queue/active-job.ts';
import type { TaskMessage } from '../queue/job-format.ts';
import { PermitHolder } from '../queue/permit-holder.ts';
import type { SourceQueue } from '../queue/source-queue.ts';
import { formatTaskLabel } from '../queue/source-queue-registry.ts';
import { getSharedQueueOrigin } from '../queue/task-origin.ts';
import { SagaMonitor } from '../telemetry/saga-monitor.ts';
import { type Chain, ChainRunner } from './chain-runner.ts';
import { ParameterSchemaService } from './parameter-schema/parameter-schema.service.ts';
import { PollRunner } from './poll-runner.ts';
import { SourceAdmission } from './source-admission.ts';
import type { SagaInstance } from './saga-instance.ts';
import { SagaInstanceCache } from './saga-instance-cache.ts';

/** Tolerates the error of each node's estimate of the database's time. */
const MAX_EARLY_MS = 10;
/** The group of `WaitingTasks` for tasks that wait for memory. No origin has this name. */
const MEMORY_GROUP = '(memory)';

/** Takes the task messages of a job to the point where their tasks can be claimed, and runs them concurrently. */
@Injectable()
export class TaskProcessor {
  constructor(
    private readonly sagas: SagaInstanceCache,
    private readonly chains: ChainRunner,
    private readonly monitor: SagaMonitor,
    private readonly pollRunner: PollRunner,
    private readonly admission: SourceAdmission,
    private readonly schemas: ParameterSchemaService,
  ) {}

  startTasks(queue: SourceQueue, job: ActiveJob, messages: readonly TaskMessage[], readySince: number): void {
    for (const message of messages) {
      job.addChain();
      void this.processMessage(message, queue, job, readySince)
        .catch((error: unknown) => job.report.addError(message.saga, error))
        .finally(() => job.release());
    }
  }

  private async processMessage(
    message: TaskMessage,
    queue: SourceQueue,
    job: ActiveJob,
    readySince: number,
  ): Promise<void> {
    const permit = new PermitHolder();
    let instance: SagaInstance | undefined;
    let jobSpan: Span | undefined;
    let stopWaiting: (() => void) | undefined;
    try {
      // Permits are acquired before the saga is loaded, so that a waiting task keeps no saga in memory.
      if (!(await this.acquirePermit(permit, message, queue, readySince))) return;
      instance = await this.sagas.acquire(message.saga, message.version, () => {
        // The sagas that hold the memory may need this permit to finish.
        permit.releasePermit();
        stopWaiting = queue.waitingTasks.add(MEMORY_GROUP, message, readySince);
      });
      stopWaiting?.();
      if (!instance) return;
      const origin = message.origin ?? getSharedQueueOrigin(instance.saga, message);
      // Release 0.1.0 stored jobs without an origin, and the task needs its origin's permit.
      if (origin !== message.origin)
        return queue.enqueue({ ...message, origin }, formatTaskLabel(instance.saga, message), readySince);
      if (!permit.isAcquired && !(await this.acquirePermit(permit, message, queue, readySince))) return;
      if (this.postponeIfEarly(instance, message, queue))
        return job.report.addLine(formatTaskLabel(instance.saga, message), 'not due yet');
      jobSpan = this.monitor.startJobSpan(instance.saga, queue.jobs.name, readySince);
      if (isPolling(instance.state, message)) {
        const summary = await this.pollRunner.runPoll(instance, message, jobSpan);
        job.report.addLine(formatTaskLabel(instance.saga, message), summary);
      } else {
        await this.runTask(this.chains.createChain(instance, job, permit, jobSpan), message, queue, readySince);
      }
    } finally {
      jobSpan?.end();
      if (!instance) stopWaiting?.();
      permit.releasePermit();
      if (instance) this.sagas.release(instance);
    }
  }

  /** Returns false if the task must not run now. A node that is stopping requeues the task. */
  private async acquirePermit(
    permit: PermitHolder,
    message: TaskMessage,
    queue: SourceQueue,
    readySince: number,
  ): Promise<boolean> {
    const result = await permit.acquire(queue, message, readySince);
    if (result === 'closed') requeueTask(queue, message, readySince);
    return result === 'acquired';
  }

  /**
   * Requeues a task that is not due yet, and returns whether it did. BullMQ times a delayed job by each worker's system
   * clock, which may be ahead of the database's clock.
   */
  private postponeIfEarly({ saga, state }: SagaInstance, message: TaskMessage, queue: SourceQueue): boolean {
    const task = getTask(state, message);
    if (task?.status !== 'pending' || task.fencingToken !== message.fencingToken || isSuspended(task)) return false;
    const { notBefore = 0 } = task;
    const remainingMs = notBefore - databaseClock.now();
    if (remainingMs <= MAX_EARLY_MS) return false;
    const label = formatTaskLabel(saga, message);
    setTimeout(() => queue.permits.isClosed || queue.enqueue(message, label, notBefore), remainingMs).unref();
    return true;
  }

  private async runTask(chain: Chain, message: TaskMessage, queue: SourceQueue, readySince: number): Promise<void> {
    const { instance, memory } = chain;
    try {
      // A claimed task counts as possibly sent, so it waits for memory first. Until then a cancel or a crash is harmless.
      const largeBody = this.chains.measureLargeBody(instance, instance, message);
      if (largeBody) {
        const stopWaiting = queue.waitingTasks.add(MEMORY_GROUP, message, readySince);
        if (!stopWaiting) return;
        await memory.reserveBeforeClaim(largeBody);
        stopWaiting();
        if (queue.permits.isClosed) return requeueTask(queue, message, readySince);
      }
      const parameterCheck = needsParameterCheck(instance.saga, message)
        ? await this.schemas.checkChildParameters(instance, message.stepIndex, databaseClock.now())
        : undefined;
      if (this.admission.isRequired(instance.saga, message)) {
        const { waitingFor, ratePermit } = await this.admission.admitTask(instance, message);
        if (waitingFor) {
          chain.job.report.addLine(formatTaskLabel(instance.saga, message), `on hold for "${waitingFor.name}"`);
          chain.permit.releasePermit();
          return await instance.applyTransition((machine) => holdTask(machine, message, waitingFor));
        }
        chain.ratePermit = ratePermit;
      }
      await this.chains.claimAndRun(chain, message, parameterCheck);
    } finally {
      chain.ratePermit?.cancel();
      memory.release();
    }
  }
}

/** Returns an unclaimed task to `queue`, because this node is stopping. */
function requeueTask(queue: SourceQueue, message: TaskMessage, readySince: number): void {
  queue.enqueue(message, `${message.saga} (requeued)`, readySince);
}
