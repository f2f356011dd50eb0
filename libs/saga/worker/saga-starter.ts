import { Injectable } from '@nestjs/common';
import { databaseClock } from '#runtime';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import {
  type Claims,
  getQueueKey,
  listInitialTasks,
  type LogEntry,
  type PlannedSaga,
  type ReadyTask,
  SagaStateMachine,
} from '../core/index.ts';
import type { ActiveJob } from '../queue/active-job.ts';
import type { PermitHolder } from '../queue/permit-holder.ts';
import { SourceQueueRegistry } from '../queue/source-queue-registry.ts';
import type { SagaCreation } from '../store/commit-statement.ts';
import { applyStoredEntry, SagaLogRepository, type StoredSaga } from '../store/saga-log.repository.ts';
import { ChainRunner } from './chain-runner.ts';
import { ClaimReleaser } from './claim-releaser.ts';
import { buildLogAppend, computeIndexedState, isLogOnly } from './log-append.ts';
import type { SagaInstance } from './saga-instance.ts';
import { SagaInstanceCache } from './saga-instance-cache.ts';
import { releasePermits, TaskClaimer } from './task-claimer.ts';

/** Log version 1 of a saga that is not stored yet. */
interface ClaimEntry {
  readonly entry: LogEntry;
  readonly text: string;
  readonly claims: Claims;
  readonly unclaimedTasks: readonly ReadyTask[];
  readonly draft: SagaStateMachine;
}

/**
 * Stores new sagas and starts their first tasks. If this node has an open job and free permits, the commit that creates
 * a saga also claims those tasks, and they run in that job. Otherwise they are queued.
 */
@Injectable()
export class SagaStarter {
  constructor(
    private readonly sagaLogs: SagaLogRepository,
    private readonly sagas: SagaInstanceCache,
    private readonly queues: SourceQueueRegistry,
    private readonly claimer: TaskClaimer,
    private readonly chains: ChainRunner,
    private readonly claimReleaser: ClaimReleaser,
  ) {}

  /**
   * Returns the saga's instance, which the caller must release. Returns undefined if its `sagaId` exists, or if the
   * catalog has changed since the saga was planned. If the promise rejects, the saga may or may not be stored.
   */
  async startSaga(saga: PlannedSaga): Promise<SagaInstance | undefined> {
    const { creation, storedSaga } = this.sagaLogs.prepareCreation(saga);
    const tasks = listInitialTasks(saga);
    const job = this.tryJoinJob(storedSaga, tasks);
    const permits: PermitHolder[] = [];
    try {
      const claimEntry = job && this.claimInitialTasks(storedSaga, tasks, permits);
      if (!claimEntry) releasePermits(permits);
      if (!(await this.storeSaga(creation, claimEntry))) return undefined;
      if (!claimEntry) return this.sagas.addSaga(storedSaga, tasks);
      applyStoredEntry(storedSaga, claimEntry.text, claimEntry.entry);
      const instance = this.sagas.addSaga(storedSaga, claimEntry.unclaimedTasks, claimEntry.draft);
      this.chains.startChains(instance, job!, claimEntry.claims, permits.splice(0));
      return instance;
    } finally {
      releasePermits(permits);
      job?.release();
    }
  }

  private async storeSaga(creation: SagaCreation, claimEntry: ClaimEntry | undefined): Promise<boolean> {
    try {
      return await this.sagaLogs.createSaga(creation, claimEntry?.text);
    } catch (error) {
      if (claimEntry)
        void this.claimReleaser.releaseIfStored(creation.id, claimEntry.text, claimEntry.claims.claimedTasks);
      throw error;
    }
  }

  /** A large saga is always queued, so that it reserves its memory before it runs. */
  private tryJoinJob({ saga, heapBytes, logLength }: StoredSaga, tasks: readonly ReadyTask[]): ActiveJob | undefined {
    if (tasks.length === 0 || Math.max(heapBytes, logLength) > MAX_UNRESERVED_BYTES) return undefined;
    return this.queues.getQueue(getQueueKey(saga, tasks[0]!)).tryJoinJob();
  }

  /**
   * Returns undefined if no task was claimed or run. Also returns undefined if a local step changed more than the log,
   * because one statement cannot both insert and update the saga's row.
   */
  private claimInitialTasks(
    { saga, state }: StoredSaga,
    tasks: readonly ReadyTask[],
    permits: PermitHolder[],
  ): ClaimEntry | undefined {
    const draft = new SagaStateMachine(saga, state);
    draft.now = databaseClock.now();
    const indexedState = computeIndexedState(draft);
    for (const task of tasks) draft.markTaskReady(task);
    const claims = this.claimer.claimReadyTasks(draft, { permits, claimsParallelTasks: this.chains.isBusy() });
    const entry = { at: draft.now, changes: draft.takeChanges() };
    if (entry.changes.length === 0) return undefined;
    const append = buildLogAppend(draft, entry, 1, indexedState);
    if (!isLogOnly(append) || append.entry.length > MAX_UNRESERVED_BYTES) return undefined;
    return { entry, text: append.entry, claims, unclaimedTasks: draft.takeReadyTasks(), draft };
  }
}
