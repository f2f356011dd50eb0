import type { ReadyTask, SagaStateMachine, TaskRef } from './saga-state-machine.ts';

export interface ClaimPolicy {
  /** If false, tasks that are ready together are all left to the queue, which spreads them over several jobs. */
  readonly claimsParallelTasks: boolean;
  /**
   * Returns whether `task` may start without waiting. `claimIndex` is the number of tasks claimed so far, so it repeats
   * after a task that ran locally.
   */
  admitTask(task: ReadyTask, claimIndex: number): boolean;
  /** Applies the transition `claimTask` for the claiming node. */
  claimTask(task: ReadyTask): TaskRef | undefined;
}

export interface Claims {
  /** The caller must attempt each of these once the commit is durable. */
  readonly claimedTasks: readonly TaskRef[];
  /** The tasks that had nothing to send. */
  readonly localTasks: readonly TaskRef[];
}

/**
 * Claims the tasks that the current transition has made ready, as far as `policy` admits them. A task that runs locally
 * makes its successors ready, so those are claimed too. All other tasks stay ready, and get jobs.
 */
export function claimReadyTasks(machine: SagaStateMachine, policy: ClaimPolicy): Claims {
  const claimedTasks: TaskRef[] = [];
  const localTasks: TaskRef[] = [];
  const unclaimedTasks: ReadyTask[] = [];
  for (let tasks = machine.takeReadyTasks(); tasks.length > 0; tasks = machine.takeReadyTasks()) {
    const mayClaim = policy.claimsParallelTasks || tasks.length + claimedTasks.length + unclaimedTasks.length === 1;
    for (const task of tasks) {
      if (!machine.isReady(task)) continue;
      if (!mayClaim || (task.notBefore ?? 0) > machine.now || !policy.admitTask(task, claimedTasks.length)) {
        unclaimedTasks.push(task);
        continue;
      }
      const claimedTask = policy.claimTask(task);
      if (claimedTask) claimedTasks.push(claimedTask);
      else localTasks.push(task);
    }
  }
  for (const task of unclaimedTasks) machine.markTaskReady(task);
  return { claimedTasks, localTasks };
}
