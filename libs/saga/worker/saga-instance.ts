import { setTimeout as sleep } from 'node:timers/promises';
import { FabricError } from '#errors';
import { databaseClock } from '#runtime';
import {
  isSagaInactive,
  type PlannedSaga,
  type ReadyTask,
  type SagaState,
  SagaStateMachine,
  type StateChange,
} from '../core/index.ts';
import { applyStoredEntry, type SagaLogRepository, type StoredSaga } from '../store/saga-log.repository.ts';
import { buildLogAppend, computeIndexedState, type IndexedState } from './log-append.ts';

/** Receives the events of a `SagaInstance`. */
export interface SagaObserver {
  /** Called once the state in which `tasks` are ready is durable. */
  onTasksReady(instance: SagaInstance, tasks: readonly ReadyTask[]): void;
  /** Called when a commit of this node has made the saga inactive. */
  onSagaInactive(instance: SagaInstance): void;
  onStoreError(error: unknown): void;
}

/** `evicted` signals a waiting caller to release the instance, because another saga needs its memory. */
export type WakeReason = 'evicted' | undefined;

interface PendingTransition {
  readonly transition: (machine: SagaStateMachine) => unknown;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

/** Bounds the size of one log entry, since each transition may add a step's output. */
const MAX_TRANSITIONS_PER_COMMIT = 100;
/** Bounds how long one commit blocks the event loop, since each transition may evaluate a step's expressions. */
const MAX_TRANSITION_MS_PER_COMMIT = 25;
const RETRY_DELAY_MS = 100;

/**
 * A saga in this node's memory. At most one commit is in flight, and the transitions that arrive meanwhile share the
 * next commit.
 */
export class SagaInstance {
  /** Maintained by `SagaInstanceCache`. */
  referenceCount = 0;
  /** Maintained by `ChainRunner`. */
  runningChainCount = 0;
  /** The chains whose attempt has no outcome yet. Maintained by `ChainRunner`. */
  runningAttemptCount = 0;
  /** The length that the log will have once the large outputs already received are committed. */
  projectedLogLength = 0;

  private readonly pendingTransitions: PendingTransition[] = [];
  private isCommitting = false;
  private commitTimer?: NodeJS.Timeout;
  private mayBeStale = false;
  private waiters?: Set<(reason?: WakeReason) => void>;

  constructor(
    readonly stored: StoredSaga,
    private readonly sagaLogs: SagaLogRepository,
    private readonly observer: SagaObserver,
    private draft?: SagaStateMachine,
  ) {}

  get saga(): PlannedSaga {
    return this.stored.saga;
  }

  /** The durable state, without uncommitted changes. */
  get state(): SagaState {
    return this.stored.state;
  }

  get isAwaited(): boolean {
    return Boolean(this.waiters?.size);
  }

  /**
   * Runs `transition` and resolves to its result once its changes are durable, however long the database is
   * unavailable. If another node commits first, `transition` runs again on the newer state. `transition` may throw a
   * `FabricError`, but only before it changes anything. The commit waits up to `maxDelayMs` for another transition.
   */
  applyTransition<Result>(transition: (machine: SagaStateMachine) => Result, maxDelayMs = 0): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.pendingTransitions.push({ transition, resolve, reject });
      if (this.isCommitting) return;
      if (maxDelayMs === 0) void this.commitPendingTransitions();
      else this.commitTimer ??= setTimeout(() => void this.commitPendingTransitions(), maxDelayMs);
    });
  }

  /** Loads the entries that other nodes have committed. */
  refresh(): Promise<void> {
    this.mayBeStale = true;
    return this.applyTransition(() => {});
  }

  /** Resolves when the saga is inactive, after `timeoutMs`, or on `wakeWaiters`. */
  waitUntilInactive(timeoutMs: number): Promise<WakeReason> {
    if (isSagaInactive(this.state.status)) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const wakeWaiter = (reason?: WakeReason): void => {
        clearTimeout(timer);
        this.waiters!.delete(wakeWaiter);
        resolve(reason);
      };
      const timer = setTimeout(wakeWaiter, timeoutMs);
      (this.waiters ??= new Set()).add(wakeWaiter);
    });
  }

  wakeWaiters(reason?: WakeReason): void {
    this.waiters?.forEach((wake) => wake(reason));
  }

  private async commitPendingTransitions(): Promise<void> {
    clearTimeout(this.commitTimer);
    this.commitTimer = undefined;
    this.isCommitting = true;
    while (this.pendingTransitions.length > 0) {
      const transitions = this.pendingTransitions.splice(0, MAX_TRANSITIONS_PER_COMMIT);
      try {
        await this.commitTransitions(transitions);
      } catch (error) {
        this.draft = undefined;
        for (const { reject } of transitions) reject(error);
      }
      if (isSagaInactive(this.state.status)) this.wakeWaiters();
    }
    this.isCommitting = false;
  }

  /** Moves the transitions that exceed `MAX_TRANSITION_MS_PER_COMMIT` from `transitions` back to the queue. */
  private async commitTransitions(transitions: PendingTransition[]): Promise<void> {
    if (this.mayBeStale) await this.loadNewEntries();
    for (;;) {
      const draft = (this.draft ??= new SagaStateMachine(this.saga, this.state));
      draft.now = databaseClock.now();
      const indexedState = computeIndexedState(draft);
      const readyTasks: ReadyTask[] = [];
      const results: unknown[] = [];
      const deadline = performance.now() + MAX_TRANSITION_MS_PER_COMMIT;
      for (const { transition } of transitions) {
        results.push(runCatchingFabricError(transition, draft));
        for (const task of draft.takeReadyTasks()) readyTasks.push(task);
        if (results.length < transitions.length && performance.now() > deadline)
          this.pendingTransitions.unshift(...transitions.splice(results.length));
      }
      const changes = draft.takeChanges();
      if (changes.length > 0 && !(await this.appendEntry(draft, changes, indexedState))) continue;

      if (readyTasks.length > 0) this.observer.onTasksReady(this, readyTasks);
      return transitions.forEach(({ resolve, reject }, index) =>
        (results[index] instanceof FabricError ? reject : resolve)(results[index] as never),
      );
    }
  }

  /**
   * Appends `changes` to the log. Returns false, after loading the new entries, if another node wrote that version
   * first.
   */
  private async appendEntry(draft: SagaStateMachine, changes: StateChange[], before: IndexedState): Promise<boolean> {
    const entry = { at: draft.now, changes };
    const append = buildLogAppend(draft, entry, this.stored.version + 1, before);
    const { entry: text, summary } = append;
    if (await this.retryUntilSuccess(() => this.sagaLogs.appendEntry(append))) {
      applyStoredEntry(this.stored, text, entry);
    } else {
      const [competingEntry] = await this.loadNewEntries();
      if (competingEntry === undefined)
        throw new FabricError(
          'NOT_FOUND',
          `The saga "${this.saga.sagaId}" was erased, or is past its retention period.`,
        );
      // An identical entry is this node's own commit, whose response was lost.
      if (competingEntry !== text) return false;
    }
    if (summary?.endedAt !== undefined && changes.some(({ kind }) => kind === 'status'))
      this.observer.onSagaInactive(this);
    return true;
  }

  private async loadNewEntries(): Promise<string[]> {
    this.mayBeStale = false;
    const entries = await this.retryUntilSuccess(() =>
      this.sagaLogs.readEntriesAfter(this.saga.id, this.stored.version),
    );
    for (const text of entries) applyStoredEntry(this.stored, text);
    if (entries.length > 0) this.draft = undefined;
    return entries;
  }

  /** Retries `operation` without limit, because an attempt's outcome that is not yet committed exists nowhere else. */
  private retryUntilSuccess<Result>(operation: () => Promise<Result>): Promise<Result> {
    return operation().catch(async (error: unknown) => {
      this.observer.onStoreError(error);
      await sleep(RETRY_DELAY_MS);
      return this.retryUntilSuccess(operation);
    });
  }
}

function runCatchingFabricError(transition: PendingTransition['transition'], draft: SagaStateMachine): unknown {
  try {
    return transition(draft);
  } catch (error) {
    if (error instanceof FabricError) return error;
    throw error;
  }
}
