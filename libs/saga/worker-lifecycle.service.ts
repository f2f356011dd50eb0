import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Settings } from '#runtime';
import { MaintenanceService } from './maintenance/maintenance.service.ts';
import { TriggerSupervisor } from './maintenance/trigger-supervisor.ts';
import { SourceQueueRegistry } from './queue/source-queue-registry.ts';
import { LogSubscriptions } from './store/log-subscriptions.ts';
import { Membership } from './store/membership.ts';
import { DrainState } from './worker/drain-state.ts';
import { JobResultCollector } from './worker/job-result-collector.ts';
import { SagaInstanceCache } from './worker/saga-instance-cache.ts';
import { TaskProcessor } from './worker/task-processor.ts';

/** How long a draining node keeps its callers waiting, in case another node finishes their sagas. */
const DRAIN_WAIT_MS = 1000;

/** Starts and stops this node's membership, queue workers and periodic tasks, in dependency order. */
@Injectable()
export class WorkerLifecycleService implements OnApplicationBootstrap {
  constructor(
    private readonly settings: Settings,
    private readonly drainState: DrainState,
    private readonly membership: Membership,
    private readonly queues: SourceQueueRegistry,
    private readonly sagas: SagaInstanceCache,
    private readonly jobResults: JobResultCollector,
    private readonly processor: TaskProcessor,
    private readonly maintenance: MaintenanceService,
    private readonly subscriptions: LogSubscriptions,
    private readonly triggers: TriggerSupervisor,
  ) {}

  get isDraining(): boolean {
    return this.drainState.isDraining;
  }

  async onApplicationBootstrap(): Promise<void> {
    const isWorker = this.settings.role !== 'api';
    await this.membership.join();
    await this.queues.open(isWorker ? this.processor.startTasks.bind(this.processor) : undefined);
    if (isWorker) this.jobResults.start();
    this.maintenance.startTasks({ isWorker });
  }

  /** Stops starting steps, waits for the running steps, and responds to waiting callers with their sagas' current results. */
  async drain(): Promise<void> {
    this.drainState.beginDrain();
    this.subscriptions.notifyAll();
    await Promise.all([this.jobResults.stop(), this.triggers.stop(), this.queues.stopWorking()]);
    await Promise.all(this.sagas.listAwaited().map((instance) => instance.waitUntilInactive(DRAIN_WAIT_MS)));
    for (const instance of this.sagas.listAwaited()) instance.wakeWaiters();
    this.sagas.evictedWaiters.wakeAll();
  }

  /** Stops the periodic tasks and closes the connections. Call `drain` first. */
  async stop(): Promise<void> {
    await this.maintenance.stopTasks();
    await this.queues.close();
    await this.membership.leave();
  }
}
