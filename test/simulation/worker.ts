import assert from 'node:assert/strict';
import type { AttemptResult, SagaStateMachine, TaskRef } from '../../libs/saga/core/index.ts';
import { buildJobCommand, type JobCommand } from './fake-job-broker.ts';
import type { SentRequest } from './fake-targets.ts';
import { checkActionStart } from './invariants.ts';

/** One attempt of a claimed task. */
export interface Worker extends SentRequest {
  readonly node: number;
  readonly task: TaskRef;
  readonly probedTarget?: string;
  /** The result of a job can end its task while this worker runs. */
  readonly jobCommand?: JobCommand;
  outcome?: AttemptResult;
}

/** Creates the worker of a `task` that `node` has claimed. `workers` are those that have not reported yet. */
export function createWorker(
  machine: SagaStateMachine,
  task: TaskRef,
  node: number,
  workers: readonly Worker[],
): Worker {
  const { stepIndex, phase } = task;
  const liveWorkers = workers.filter((worker) => worker.node === node && !worker.jobCommand);
  assert.ok(
    !liveWorkers.some(
      (other) => other.stepIndex === stepIndex && (other.request === 'webhook') === (phase === 'webhook'),
    ),
    `step ${stepIndex} has two live workers`,
  );
  const jobCommand = buildJobCommand(machine, task);
  if (phase === 'action' && !jobCommand?.mode) checkActionStart(machine.saga, machine.state, stepIndex);
  const request = phase === 'action' && machine.getTask(task)!.isResolvingInDoubt ? 'resolve' : phase;
  const idempotencyKeyVersion =
    phase === 'webhook' ? 0 : (machine.state.steps[stepIndex]!.action.idempotencyKeyVersion ?? 0);
  const { idempotencyKeyVersion: undoKeyVersion = 0, unreachableTarget: probedTarget } = machine.getTask(task)!;
  return {
    node,
    task,
    stepIndex,
    request,
    idempotencyKeyVersion,
    undoKeyVersion,
    probedTarget,
    jobCommand,
  };
}
