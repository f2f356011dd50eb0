import { Injectable } from '@nestjs/common';
import { databaseClock, getRetention, Logger, type PeriodicTask, Settings, startPeriodicTask } from '#runtime';
import { SourceQueueRegistry } from '../queue/source-queue-registry.ts';
import { BulkOperationRepository } from '../store/bulk-operation.repository.ts';
import { Membership } from '../store/membership.ts';
import { SagaNotifications } from '../store/saga-notifications.ts';
import { LockAcquirer } from '../worker/lock-acquirer.ts';
import { OutageProber } from '../worker/outage-prober.ts';
import { AwaitedSagaPoller } from './awaited-saga-poller.ts';
import { BulkOperationRunner } from './bulk-operation-runner.ts';
import { ConflictRetrier } from './conflict-retrier.ts';
import { ExpiredLogPruner } from './expired-log-pruner.ts';
import { ExpiredReceiptPruner } from './expired-receipt-pruner.ts';
import { ExpiredSagaPruner } from './expired-saga-pruner.ts';
import { HoldReleaser } from './hold-releaser.ts';
import { PollScheduler } from './poll-scheduler.ts';
import { RecoverySweeper } from './recovery-sweeper.ts';
import { RowHistoryPruner } from './row-history-pruner.ts';
import { SagaEraser } from './saga-eraser.ts';
import { Scheduler } from './scheduler.ts';
import { TriggerSupervisor } from './trigger-supervisor.ts';

/**
 * `name` appears in the log when `run` fails. `intervalMs` is the pause between the end of one run and the next, which
 * `wakeEvent` ends early.
 */
type MaintenanceTask = readonly [
  name: string,
  intervalMs: number,
  run: (signal: AbortSignal) => Promise<unknown>,
  wakeEvent?: 'bulkOperationCreated',
];

const SWEEP_INTERVAL_MS = 200;
const PROBE_INTERVAL_MS = 1000;
const POLL_INTERVAL_MS = 200;
const CONFLICT_INTERVAL_MS = 200;
const GRANT_INTERVAL_MS = 500;

/** Lists, starts and stops all periodic tasks of the saga engine. */
@Injectable()
export class MaintenanceService {
  private runningTasks: PeriodicTask[] = [];

  constructor(
    private readonly settings: Settings,
    private readonly logger: Logger,
    private readonly awaitedSagaPoller: AwaitedSagaPoller,
    private readonly sweeper: RecoverySweeper,
    private readonly prober: OutageProber,
    private readonly pollScheduler: PollScheduler,
    private readonly conflictRetrier: ConflictRetrier,
    private readonly lockAcquirer: LockAcquirer,
    private readonly holdReleaser: HoldReleaser,
    private readonly scheduler: Scheduler,
    private readonly triggers: TriggerSupervisor,
    private readonly bulkRunner: BulkOperationRunner,
    private readonly bulkOperations: BulkOperationRepository,
    private readonly sagaPruner: ExpiredSagaPruner,
    private readonly eraser: SagaEraser,
    private readonly logPruner: ExpiredLogPruner,
    private readonly receiptPruner: ExpiredReceiptPruner,
    private readonly rowHistoryPruner: RowHistoryPruner,
    private readonly queues: SourceQueueRegistry,
    private readonly membership: Membership,
    private readonly notifications: SagaNotifications,
  ) {}

  /** A node that only serves the API (`isWorker` is false) runs only the tasks that its callers need. */
  startTasks({ isWorker }: { isWorker: boolean }): void {
    const tasks = [
      ...this.listApiTasks(),
      ...(isWorker ? [...this.listWorkerTasks(), ...this.listRetentionTasks()] : []),
    ];
    this.runningTasks = tasks.map(([name, intervalMs, run, wakeEvent]) => {
      const task = startPeriodicTask(name, intervalMs, this.logger, run);
      if (wakeEvent) this.notifications.on(wakeEvent, () => task.wake());
      return task;
    });
  }

  async stopTasks(): Promise<void> {
    await Promise.all(this.runningTasks.map((task) => task.stop()));
  }

  private listApiTasks(): MaintenanceTask[] {
    return [['Polling awaited sagas', this.awaitedSagaPoller.intervalMs, () => this.awaitedSagaPoller.poll()]];
  }

  private listWorkerTasks(): MaintenanceTask[] {
    return [
      ['The recovery sweep', SWEEP_INTERVAL_MS, () => this.sweeper.sweep()],
      ['Probing unreachable sources', PROBE_INTERVAL_MS, () => this.prober.sendProbes()],
      ['Queueing due polls', POLL_INTERVAL_MS, (signal) => this.pollScheduler.enqueueDuePolls(signal)],
      ['Retrying undo conflicts', CONFLICT_INTERVAL_MS, (signal) => this.conflictRetrier.retryTriggered(signal)],
      [
        'Running bulk operations',
        this.bulkRunner.intervalMs,
        (signal) => this.bulkRunner.runOperations(signal),
        'bulkOperationCreated',
      ],
      ['Starting sagas that were granted locks', GRANT_INTERVAL_MS, () => this.lockAcquirer.startOverdueSagas()],
      ['Releasing tasks on hold', this.holdReleaser.intervalMs, (signal) => this.holdReleaser.releaseHolds(signal)],
      ['Polling schedules', this.scheduler.intervalMs, () => this.scheduler.startDueRuns()],
      ['Polling triggers', this.triggers.intervalMs, () => this.triggers.updateConsumers()],
    ];
  }

  /**
   * Returns the tasks that delete data older than `KIWI_RETENTION_DAYS`. A saga's row is deleted first, in a statement that
   * queues its log and receipts for deletion. Each task can therefore fail, or run on several nodes at once, without
   * affecting the others.
   */
  private listRetentionTasks(): MaintenanceTask[] {
    const { retentionMs, intervalMs } = getRetention(this.settings);
    const getCutoffTime = (): number => databaseClock.now() - retentionMs;
    return [
      ['Removing old sagas', intervalMs, (signal) => this.sagaPruner.prune(getCutoffTime(), signal)],
      ['Erasing sagas', this.eraser.intervalMs, (signal) => this.eraser.eraseDueSagas(signal)],
      ['Removing old logs', intervalMs, (signal) => this.logPruner.prune(signal)],
      ['Removing old receipts', intervalMs, (signal) => this.receiptPruner.prune(signal)],
      ['Removing old row history', this.rowHistoryPruner.intervalMs, (signal) => this.rowHistoryPruner.prune(signal)],
      ['Removing old bulk operations', intervalMs, () => this.bulkOperations.deleteEndedOperations(getCutoffTime())],
      ['Removing old jobs', intervalMs, () => this.queues.removeFinishedJobs(retentionMs)],
      ['Removing old nodes', intervalMs, () => this.membership.deleteDeadNodes(getCutoffTime())],
    ];
  }
}
