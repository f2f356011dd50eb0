import { Injectable } from '@nestjs/common';
import { Catalog, type CatalogSnapshot } from '#catalog';
import type { AttemptOutcome, Connector, FinishedJob } from '#connector';
import { createThrottledErrorLogger, Logger, Settings } from '#runtime';
import { completeJob, findJobTask, getJobSagaId } from '../core/index.ts';
import type { PermitHolder } from '../queue/permit-holder.ts';
import { SourceQueueRegistry } from '../queue/source-queue-registry.ts';
import { SagaMonitor } from '../telemetry/saga-monitor.ts';
import { ChainRunner } from './chain-runner.ts';
import { TaskExecutor } from './executors/executor.ts';
import { JobActivity } from './executors/job-activity.ts';
import { JobInboxReader } from './job-inbox-reader.ts';
import { enforceOutputBudget } from './output-budget.ts';
import type { SagaInstance } from './saga-instance.ts';
import { SagaInstanceCache } from './saga-instance-cache.ts';
import { releasePermits } from './task-claimer.ts';

/** Records the results of `job` steps. Every worker node reads every BullMQ source, so a job belongs to no node. */
@Injectable()
export class JobResultCollector {
  private readonly readers = new Map<string, { readonly connector: Connector; readonly reader: JobInboxReader }>();
  private isStopped = false;

  constructor(
    private readonly catalog: Catalog,
    private readonly sagas: SagaInstanceCache,
    private readonly queues: SourceQueueRegistry,
    private readonly chains: ChainRunner,
    private readonly executor: TaskExecutor,
    private readonly activity: JobActivity,
    private readonly monitor: SagaMonitor,
    private readonly settings: Settings,
    private readonly logger: Logger,
  ) {}

  start(): void {
    this.activity.on('activity', (sourceName) => this.readers.get(sourceName)?.reader.recordActivity());
    this.catalog.watch((snapshot) => this.syncReaders(snapshot));
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all(this.readers.values().map(({ reader }) => reader.stop()));
  }

  private syncReaders(snapshot: CatalogSnapshot): void {
    if (this.isStopped) return;
    for (const [name, { connector, reader }] of this.readers) {
      if (snapshot.findSource(name)?.connector === connector) continue;
      this.readers.delete(name);
      void reader.stop();
    }
    for (const { name, row, connector } of snapshot.sources) {
      const client = connector.broker?.getJobClient?.(row.id);
      if (!client || this.readers.has(name)) continue;
      const logError = createThrottledErrorLogger(`Reading the job results of source "${name}"`, this.logger);
      const reader = new JobInboxReader(client, (job) => this.recordResult(name, job), logError);
      this.readers.set(name, { connector, reader });
    }
  }

  private async recordResult(sourceName: string, job: FinishedJob): Promise<void> {
    const instance = await this.sagas.acquire(getJobSagaId(job.jobId), 0);
    if (!instance) return;
    try {
      // A result is discarded only on the latest state.
      if (!findJobTask(instance, job)) await instance.refresh();
      const task = findJobTask(instance, job);
      if (!task) return;
      const outcome = this.executor.toFinishedJobOutcome(instance, task, job);
      this.monitor.recordJobOutcome(sourceName, outcome);
      const storedOutcome = enforceOutputBudget(outcome, instance, task.stepIndex, this.settings.maxSagaOutputBytes);
      await this.commitOutcome(instance, sourceName, job, storedOutcome);
    } finally {
      this.sagas.release(instance);
    }
  }

  /** If the source's queue has an open job on this node, the commit also claims the successors, which run in that job. */
  private async commitOutcome(
    instance: SagaInstance,
    sourceName: string,
    job: FinishedJob,
    outcome: AttemptOutcome,
  ): Promise<void> {
    const activeJob = this.queues.getQueue(sourceName).tryJoinJob();
    const permits: PermitHolder[] = [];
    try {
      const claims = await instance.applyTransition((machine) => {
        completeJob(machine, job, outcome, Math.random());
        return activeJob && this.chains.claimSuccessors(instance, machine, permits);
      });
      if (claims) this.chains.startChains(instance, activeJob!, claims, permits.splice(0));
    } finally {
      releasePermits(permits);
      activeJob?.release();
    }
  }
}
