import { Injectable } from '@nestjs/common';
import { DEFAULT_TEAM } from '#auth';
import { LRUCache } from 'lru-cache';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import { createThrottledErrorLogger, Logger } from '#runtime';
import {
  getMaskedAbortReason,
  isSagaInactive,
  type ReadyTask,
  type ReplayedSaga,
  type SagaStateMachine,
} from '../core/index.ts';
import { SagaMonitor } from '../telemetry/saga-monitor.ts';
import { SourceQueueRegistry } from '../queue/source-queue-registry.ts';
import { estimateHeapBytes, SagaLogRepository, type StoredSaga } from '../store/saga-log.repository.ts';
import { SagaInstance, type SagaObserver } from './saga-instance.ts';
import { SagaMemory } from './saga-memory.ts';
import { SagaNotifications } from '../store/saga-notifications.ts';
import { EvictedWaiters } from './evicted-waiters.ts';

/** An inactive saga with more steps than this stays cached for `INACTIVE_TTL_MS`. */
const MAX_UNCACHED_STEP_COUNT = 100;
const MAX_IDLE_LOG_LENGTH = 8 * 1024 * 1024;
const INACTIVE_TTL_MS = 1000;
/** The heap reserved for each byte of a log before it is read. Typical JSON needs less. */
const ASSUMED_HEAP_RATIO = 4;

interface LargeLoad {
  readonly result: Promise<SagaInstance | undefined>;
  /** Resolves if the load has to wait for memory. */
  readonly waitStarted: Promise<void>;
}

/**
 * Holds at most one `SagaInstance` for each saga on this node. Every `acquire`, `addSaga` and `retain` must be paired
 * with a `release`.
 */
@Injectable()
export class SagaInstanceCache {
  readonly memory = new SagaMemory(() => this.evictLargeIdleSagas());
  readonly evictedWaiters = new EvictedWaiters();
  /**
   * Not a `Map`: after a resize, a `Map`'s old table keeps finished sagas alive until a full garbage collection, which
   * tripled the number of full collections.
   */
  private readonly activeInstances = Object.create(null) as Record<string, SagaInstance>;
  /**
   * Unused sagas whose next job may come to this node. The size of an entry is capped so that even the largest saga
   * fits, since it costs the most to reload.
   */
  private readonly idleInstances = new LRUCache<string, SagaInstance>({
    max: 1000,
    maxSize: MAX_IDLE_LOG_LENGTH,
    ttlAutopurge: true,
    sizeCalculation: ({ stored }) => Math.min(stored.logLength, MAX_IDLE_LOG_LENGTH / 4),
    dispose: (_instance, id) => {
      if (!this.activeInstances[id]) this.memory.release(id);
    },
  });
  private readonly smallLoads = new Map<string, Promise<SagaInstance | number | undefined>>();
  private readonly largeLoads = new Map<string, LargeLoad>();
  private readonly observer: SagaObserver;

  constructor(
    private readonly sagaLogs: SagaLogRepository,
    queues: SourceQueueRegistry,
    monitor: SagaMonitor,
    notifications: SagaNotifications,
    logger: Logger,
  ) {
    notifications.on('notification', (id) => this.refreshIfAwaited(id));
    this.observer = {
      onTasksReady: ({ saga, stored }, tasks) => queues.enqueueTasks(saga, stored.version, tasks),
      onSagaInactive: (instance) => {
        monitor.recordInactiveSaga(instance);
        this.evictedWaiters.wake(instance.saga.id);
        const { saga, state } = instance;
        const { status } = state;
        const reason = getMaskedAbortReason(saga, state);
        const { sagaId, team = DEFAULT_TEAM } = saga;
        const fields = { sagaId, team, status, durationMs: state.statusChangedAt! - saga.createdAt, reason };
        if (status === 'succeeded' || status === 'compensated') logger.info(fields, 'Saga ended');
        else logger.warn(fields, 'Saga has gaps');
      },
      onStoreError: createThrottledErrorLogger('Saving the state of a saga', logger),
    };
  }

  /** Caches a saga that has just been stored, and enqueues `readyTasks`. `draft` must have the saga's stored state. */
  addSaga(storedSaga: StoredSaga, readyTasks: readonly ReadyTask[], draft?: SagaStateMachine): SagaInstance {
    const instance = this.retain(
      this.peek(storedSaga.saga.id) ?? new SagaInstance(storedSaga, this.sagaLogs, this.observer, draft),
    );
    this.observer.onTasksReady(instance, readyTasks);
    return instance;
  }

  /**
   * Returns the saga at `version` or later. `Infinity` requests the latest. `onMemoryWait` is called if the saga has to
   * wait for memory, which lasts until other large sagas are released.
   */
  async acquire(id: string, version: number, onMemoryWait?: () => void): Promise<SagaInstance | undefined> {
    // A load that was already in progress may have read the log before `version` was written.
    let isFresh = !this.peek(id) && !this.smallLoads.has(id);
    let loadResult = this.largeLoads.has(id) ? 0 : (this.peek(id) ?? (await this.loadIfSmall(id)));
    if (typeof loadResult === 'object' && loadResult.stored.heapBytes > MAX_UNRESERVED_BYTES && !this.memory.has(id)) {
      loadResult = loadResult.stored.heapBytes;
    }
    if (typeof loadResult === 'number') {
      const { result, waitStarted } = this.largeLoads.get(id) ?? this.startLargeLoad(id, loadResult);
      void waitStarted.then(onMemoryWait);
      loadResult = await result;
      isFresh = false;
    }
    if (!loadResult) return undefined;
    const instance = this.retain(this.peek(id) ?? loadResult);
    if (instance.stored.version < version && !(isFresh && instance === loadResult)) await instance.refresh();
    return instance;
  }

  release(instance: SagaInstance): void {
    const { id, plan } = instance.saga;
    if (--instance.referenceCount > 0) {
      // The saga may have got its reservation after the other sagas began to wait.
      if (this.blocksOtherSagas(id)) instance.wakeWaiters('evicted');
      return;
    }
    delete this.activeInstances[id];
    const isInactive = isSagaInactive(instance.state.status);
    // A saga with many steps may still receive many duplicate jobs, each of which would reload it.
    if ((isInactive && plan.length <= MAX_UNCACHED_STEP_COUNT) || !this.mayCache(instance)) this.memory.release(id);
    else this.idleInstances.set(id, instance, isInactive ? { ttl: INACTIVE_TTL_MS } : undefined);
  }

  /**
   * Calls `callback` with the latest state of saga `id`, and releases the saga afterwards. Returns undefined if the
   * saga does not exist.
   */
  async withInstance<Result>(
    id: string,
    callback: (instance: SagaInstance) => Promise<Result>,
    onMemoryWait?: () => void,
  ): Promise<Result | undefined> {
    const instance = await this.acquire(id, Infinity, onMemoryWait);
    if (!instance) return undefined;
    try {
      return await callback(instance);
    } finally {
      this.release(instance);
    }
  }

  /** Calls `select` with the latest state of a saga. A small saga is read from the database and is not cached. */
  async readLatest<Result>(
    id: string,
    select: (replayedSaga: ReplayedSaga, instance?: SagaInstance) => Result,
  ): Promise<Result | undefined> {
    const loadResult = this.memory.has(id) ? Infinity : await this.sagaLogs.loadIfSmall(id);
    if (typeof loadResult !== 'number') return loadResult && select(loadResult);
    return this.withInstance(id, async (instance) => select(instance, instance));
  }

  /**
   * Loads the new log entries of saga `id` if callers wait for it on this node. That wakes the callers if the saga is
   * inactive.
   */
  refreshIfAwaited(id: string): void {
    const instance = this.activeInstances[id];
    if (instance?.isAwaited) void instance.refresh();
  }

  /** Whether saga `id` holds a reservation while other sagas wait for memory. */
  blocksOtherSagas(id: string): boolean {
    return this.memory.hasWaiters && this.memory.has(id);
  }

  listAwaited(): SagaInstance[] {
    return Object.values(this.activeInstances).filter((instance) => instance.isAwaited);
  }

  private peek(id: string): SagaInstance | undefined {
    return this.activeInstances[id] ?? this.idleInstances.peek(id);
  }

  /** Increments the reference count of an instance that is already loaded. */
  retain(instance: SagaInstance): SagaInstance {
    if (instance.referenceCount++ === 0) {
      this.activeInstances[instance.saga.id] = instance;
      this.idleInstances.delete(instance.saga.id);
    }
    return instance;
  }

  /** A large saga keeps its reservation while it is cached, so it is cached only while no other saga needs the memory. */
  private mayCache({ saga: { id }, stored: { heapBytes } }: SagaInstance): boolean {
    if (heapBytes <= MAX_UNRESERVED_BYTES) return true;
    return !this.memory.hasWaiters && (this.memory.has(id) || this.memory.tryReserve(id, heapBytes));
  }

  /** Evicts the unused large sagas now. A saga that only waiting callers use is released once they have woken. */
  private evictLargeIdleSagas(): void {
    for (const id of this.memory.listSagaIds()) {
      this.idleInstances.delete(id);
      this.activeInstances[id]?.wakeWaiters('evicted');
    }
  }

  /** Loads a small saga. For a large saga, returns the bytes to reserve instead. */
  private loadIfSmall(id: string): Promise<SagaInstance | number | undefined> {
    return this.smallLoads.getOrInsertComputed(id, () =>
      this.sagaLogs
        .loadIfSmall(id)
        .then((storedSaga) =>
          typeof storedSaga === 'number'
            ? storedSaga * ASSUMED_HEAP_RATIO
            : storedSaga && new SagaInstance(storedSaga, this.sagaLogs, this.observer),
        )
        .finally(() => this.smallLoads.delete(id)),
    );
  }

  private startLargeLoad(id: string, heapBytes: number): LargeLoad {
    const { promise: waitStarted, resolve: onWait } = Promise.withResolvers<void>();
    const load = {
      waitStarted,
      result: this.loadLargeSaga(id, heapBytes, onWait).finally(() => this.largeLoads.delete(id)),
    };
    this.largeLoads.set(id, load);
    return load;
  }

  private async loadLargeSaga(id: string, heapBytes: number, onWait: () => void): Promise<SagaInstance | undefined> {
    let instance: SagaInstance | undefined;
    try {
      if (!this.memory.has(id)) await this.memory.reserve(id, heapBytes, onWait);
      while (!(instance = this.peek(id))) {
        const loadResult = await this.loadWithinReservation(id, heapBytes);
        if (typeof loadResult !== 'number') return (instance = loadResult);
        heapBytes = loadResult;
        await this.memory.reserve(id, heapBytes, onWait);
      }
      return instance;
    } finally {
      if (instance) this.memory.resize(id, instance.stored.heapBytes);
      else if (!this.peek(id)) this.memory.release(id);
    }
  }

  /** Returns the bytes that the saga needs, without parsing it, when they exceed `reservedBytes` and are unavailable. */
  private async loadWithinReservation(id: string, reservedBytes: number): Promise<SagaInstance | number | undefined> {
    const entryTexts = await this.sagaLogs.readEntriesAfter(id, -1);
    const heapBytes = entryTexts.reduce((total, text) => total + estimateHeapBytes(text), 0);
    if (heapBytes > reservedBytes && !this.memory.tryReserve(id, heapBytes)) return heapBytes;
    const storedSaga = await this.sagaLogs.replayLog(id, entryTexts);
    return storedSaga && new SagaInstance(storedSaga, this.sagaLogs, this.observer);
  }
}
