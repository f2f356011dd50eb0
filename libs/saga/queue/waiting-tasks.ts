import { databaseClock } from '#runtime';
import type { TaskMessage } from './job-format.ts';

/** Each waiting task holds about 2 KB, and keeps its job active. */
const MAX_TASKS_PER_GROUP = 25_000;

/**
 * The tasks that this node has taken from a queue and that wait without a permit, for their origin or for memory. The
 * queue's lag does not cover them, so the sweeper would otherwise treat their jobs as lost.
 */
export class WaitingTasks {
  private readonly taskKeysBySaga = new Map<string, Set<string>>();
  /** For each group, when each of its tasks became ready, in order of arrival. */
  private readonly readyTimesByGroup = new Map<string, Map<string, number>>();

  get count(): number {
    return this.readyTimesByGroup.values().reduce((count, readyTimes) => count + readyTimes.size, 0);
  }

  get maxWaitMs(): number {
    const now = databaseClock.now();
    const oldestReadyTimes = this.readyTimesByGroup.values().map((readyTimes) => readyTimes.values().next().value!);
    return now - Math.min(now, ...oldestReadyTimes);
  }

  hasTask(message: TaskMessage): boolean {
    return this.taskKeysBySaga.get(message.saga)?.has(toTaskKey(message)) ?? false;
  }

  hasSaga(id: string): boolean {
    return this.taskKeysBySaga.has(id);
  }

  /**
   * Adds the task of `message`, and returns a function that removes it. Returns undefined for a duplicate, or when
   * `group` is full: the caller then drops the task, and the sweeper enqueues it again later.
   */
  add(group: string, message: TaskMessage, readySince: number): (() => void) | undefined {
    const { saga } = message;
    const key = toTaskKey(message);
    const isFull = (this.readyTimesByGroup.get(group)?.size ?? 0) >= MAX_TASKS_PER_GROUP;
    if (isFull || this.hasTask(message)) return undefined;
    const taskKeys = this.taskKeysBySaga.getOrInsertComputed(saga, () => new Set()).add(key);
    const readyTimes = this.readyTimesByGroup.getOrInsertComputed(group, () => new Map()).set(key, readySince);
    return () => {
      if (taskKeys.delete(key) && taskKeys.size === 0) this.taskKeysBySaga.delete(saga);
      if (readyTimes.delete(key) && readyTimes.size === 0) this.readyTimesByGroup.delete(group);
    };
  }
}

function toTaskKey({ saga, stepIndex, phase, fencingToken }: TaskMessage): string {
  return `${saga} ${stepIndex} ${phase} ${fencingToken}`;
}
