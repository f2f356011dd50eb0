import { getQueueKey, getStartTime } from '../model/saga.ts';
import { isAwaitingJob, isSuspended, type TaskName } from '../model/state.ts';
import { resumeSuspendedTasks } from './extended-retries.ts';
import { expireJobs } from './jobs.ts';
import type { SagaStateMachine, ReadyTask, TaskRef } from './saga-state-machine.ts';
import { completeAttempt } from './transitions.ts';
import { processTimers } from './waits.ts';

const INTERRUPTED_RESULT = {
  kind: 'interrupted',
  message: 'The node that ran the attempt stopped before recording its outcome.',
} as const;

/**
 * Interrupts the attempts of dead nodes, and processes expired timers. Marks ready again each task that was already
 * ready at `getLostJobCutoff(queueKey)`, because its job must have been lost.
 */
export function recoverSaga(
  machine: SagaStateMachine,
  isDead: (node: number) => boolean,
  getLostJobCutoff: (source?: string) => number,
): void {
  const orphanedTasks: TaskRef[] = [];
  const inspectTask = (name: TaskName): void => {
    const task = machine.getTask(name);
    if (!task || isSuspended(task) || isAwaitingJob(task)) return;
    const ref: ReadyTask = { ...name, fencingToken: task.fencingToken, notBefore: task.notBefore };
    if (task.status === 'running' && isDead(task.node!)) orphanedTasks.push(ref);
    else if (machine.isReady(ref) && getReadyTime(machine, ref) <= getLostJobCutoff(getQueueKey(machine.saga, ref)))
      machine.markTaskReady(ref);
  };
  for (const stepIndex of machine.state.steps.keys()) {
    inspectTask({ stepIndex, phase: 'action' });
    inspectTask({ stepIndex, phase: 'undo' });
  }
  for (const stepIndex of machine.state.webhookDeliveries.keys()) inspectTask({ stepIndex, phase: 'webhook' });
  processTimers(machine);
  expireJobs(machine);
  resumeSuspendedTasks(machine, ({ notBefore }) => notBefore! <= machine.now);
  for (const ref of orphanedTasks) completeAttempt(machine, ref, INTERRUPTED_RESULT, 0);
}

function getReadyTime(machine: SagaStateMachine, task: ReadyTask): number {
  const { saga, state } = machine;
  const readyAt = task.notBefore ?? machine.getTask(task)!.endedAt;
  if (readyAt !== undefined) return readyAt;
  const { dependencyIndexes, item, child } = saga.plan[task.stepIndex]!;
  if (item) return state.steps[item.parentIndex]!.action.startedAt!;
  return dependencyIndexes.reduce(
    (time, dependencyIndex) => Math.max(time, state.steps[dependencyIndex]!.action.endedAt ?? time),
    child ? state.steps[child.parentIndex]!.action.startedAt! : (state.locksAcquiredAt ?? getStartTime(saga)),
  );
}
