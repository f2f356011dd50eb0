import { isSuspended, type Task, type TaskName } from '../model/state.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';

// A task in extended retry whose target is unreachable is suspended: it has no job. Workers probe the target with one
// suspended task at a time, and resume the others when a probe reaches it.

const MIN_PROBE_INTERVAL_MS = 1000;
const MAX_PROBE_INTERVAL_MS = 5000;

/** A saga's tasks in extended retry that share a source and an `unreachableTarget`. */
export interface RetrySummary {
  readonly source?: string;
  readonly unreachableTarget?: string;
  readonly retryingSince: number;
  /** When one of the suspended tasks may next serve as a probe. */
  readonly probeAt?: number;
}

interface RetryingTask {
  readonly name: TaskName;
  readonly task: Task;
}

export function listSuspendedTasks(machine: SagaStateMachine): RetryingTask[] {
  return listRetryingTasks(machine).filter(({ task }) => isSuspended(task));
}

export function summarizeRetries(machine: SagaStateMachine): RetrySummary[] {
  if (machine.retryingSteps.size === 0) return [];
  const summaries = new Map<string, RetrySummary>();
  for (const { name, task } of listRetryingTasks(machine)) {
    const { source } = machine.saga.plan[name.stepIndex]!;
    const unreachableTarget = isSuspended(task) ? task.unreachableTarget : undefined;
    const key = `${source}\n${unreachableTarget}`;
    const previousSummary = summaries.get(key);
    summaries.set(key, {
      source,
      unreachableTarget,
      retryingSince: Math.min(task.retryingSince!, previousSummary?.retryingSince ?? Infinity),
      probeAt: isSuspended(task) ? Math.min(computeProbeTime(task), previousSummary?.probeAt ?? Infinity) : undefined,
    });
  }
  return [...summaries.values()];
}

/** Queues one task that is suspended on `target`, without changing the saga. Returns false if there is none. */
export function probeTarget(machine: SagaStateMachine, target: string): boolean {
  const [probe] = listSuspendedTasks(machine)
    .filter(({ task }) => task.unreachableTarget === target)
    .sort((a, b) => computeProbeTime(a.task) - computeProbeTime(b.task));
  if (probe) machine.markTaskReady({ ...probe.name, fencingToken: probe.task.fencingToken });
  return probe !== undefined;
}

/** Queues the suspended tasks that match `predicate`. */
export function resumeSuspendedTasks(machine: SagaStateMachine, predicate: (task: Task) => boolean): void {
  for (const { name, task } of listSuspendedTasks(machine)) {
    if (predicate(task)) machine.setTask(name, { ...task, unreachableTarget: undefined, notBefore: machine.now });
  }
}

function listRetryingTasks({ retryingSteps, state }: SagaStateMachine): RetryingTask[] {
  return Array.from(retryingSteps, (stepIndex): RetryingTask => {
    const { action, undo } = state.steps[stepIndex]!;
    return { name: { stepIndex, phase: undo ? 'undo' : 'action' }, task: undo ?? action };
  });
}

function computeProbeTime({ endedAt, retryingSince }: Task): number {
  return endedAt! + Math.min(Math.max(endedAt! - retryingSince!, MIN_PROBE_INTERVAL_MS), MAX_PROBE_INTERVAL_MS);
}
