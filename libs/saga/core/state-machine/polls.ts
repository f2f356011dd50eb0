import type { AttemptOutcome } from '#connector';
import type { PollPolicy } from '../model/request.ts';
import { getStep } from '../model/saga.ts';
import type { SagaState, StateChange, Task } from '../model/state.ts';
import { getOperation } from '../operations/operations.ts';
import type { StepContext } from '../operations/step-operation.ts';
import { evaluateResponseCondition } from '../references/response-condition.ts';
import { createRuntimeResolver } from '../references/runtime-resolver.ts';
import { setAction } from './action.ts';
import { MAX_RETRY_AFTER_MS } from './retry.ts';
import type { SagaStateMachine, TaskRef } from './saga-state-machine.ts';
import { advanceSaga, enforceDeadline } from './transitions.ts';

// A polling step is `waiting` from its start until a poll ends it or `poll.timeoutMs` expires. Its timer is outside the
// log, and the log records a bounded number of its polls, however many there are.

const UNTIL_IS_FALSE = '"poll.until" is false.';
/** After this many recorded polls, a change of the error is no longer recorded. */
const MAX_RECORDED_POLLS = 20;
/** Allows for the delay between the time that a poll is due and its start. */
const SCHEDULING_MARGIN_MS = 1000;

/** Whether `ref` is the current action of a step that is polling. */
export function isPolling(state: SagaState, { stepIndex, phase, fencingToken }: TaskRef): boolean {
  const task = phase === 'action' ? state.steps[stepIndex]?.action : undefined;
  return task?.status === 'waiting' && task.recordedPollCount !== undefined && task.fencingToken === fencingToken;
}

/** Returns the actions that `changes` begin to poll. Each needs a timer. */
export function listStartedPolls(changes: readonly StateChange[]): TaskRef[] {
  return changes.flatMap((change): TaskRef[] =>
    change.kind === 'action' && change.task.status === 'waiting' && change.task.recordedPollCount === 0
      ? [{ stepIndex: change.stepIndex, phase: 'action', fencingToken: change.task.fencingToken }]
      : [],
  );
}

/** Converts the `outcome` of a poll to `applied` or `failed`, which end the step, or to `not_applied`, which does not. */
export function classifyPoll(context: StepContext, outcome: AttemptOutcome): AttemptOutcome {
  if (outcome.kind === 'unknown') return { kind: 'not_applied', message: outcome.message, output: outcome.output };
  if (outcome.kind !== 'applied') return outcome;
  const { output } = outcome;
  const resolver = createRuntimeResolver(context.saga, context.state, context.stepIndex);
  const conditionResult = evaluateResponseCondition(resolver, getPolicy(context).until, '/poll/until', output!);
  if (conditionResult === true) return outcome;
  return conditionResult === false
    ? { kind: 'not_applied', message: UNTIL_IS_FALSE, output }
    : { kind: 'failed', message: `"poll.until" cannot be evaluated: ${conditionResult.message}`, output };
}

export function computePollDelayMs(context: StepContext, result: AttemptOutcome): number {
  const retryAfterMs = result.kind === 'not_applied' ? (result.retryAfterMs ?? 0) : 0;
  return Math.max(getPolicy(context).intervalMs, Math.min(retryAfterMs, MAX_RETRY_AFTER_MS));
}

/**
 * Whether the log needs the classified `result`: it ends the step, is the first, changes the error, or may be the last
 * before the timeout.
 */
export function shouldRecordPoll(context: StepContext, result: AttemptOutcome, now: number): boolean {
  if (result.kind !== 'not_applied') return true;
  const { recordedPollCount = 0, error, waitEndsAt = Infinity } = context.state.steps[context.stepIndex]!.action;
  if (recordedPollCount === 0) return true;
  if (recordedPollCount < MAX_RECORDED_POLLS && getPollError(result.message) !== error) return true;
  return now + computePollDelayMs(context, result) + SCHEDULING_MARGIN_MS >= waitEndsAt;
}

/** Records the classified `result` of a poll, unless its step has ended meanwhile. */
export function completePoll(machine: SagaStateMachine, ref: TaskRef, result: AttemptOutcome): void {
  enforceDeadline(machine);
  if (!isPolling(machine.state, ref)) return;
  const { action } = machine.state.steps[ref.stepIndex]!;
  const update: Partial<Task> =
    result.kind === 'not_applied'
      ? { error: getPollError(result.message), recordedPollCount: action.recordedPollCount! + 1 }
      : {
          status: result.kind === 'applied' ? 'succeeded' : 'failed',
          error: result.kind === 'applied' ? undefined : result.message,
          waitEndsAt: undefined,
          endedAt: machine.now,
        };
  setAction(machine, ref.stepIndex, { ...action, ...update, output: 'output' in result ? result.output : undefined });
  advanceSaga(machine);
}

/** Returns the result of a polling `action` that has reached its timeout. It keeps its last recorded output. */
export function expirePoll({ timeoutMs }: PollPolicy, { error }: Task): Pick<Task, 'status' | 'error'> {
  const cause = error === undefined ? '' : ` The last poll failed: ${error}`;
  return { status: 'failed', error: `"poll.until" was not true within poll.timeoutMs (${timeoutMs}).${cause}` };
}

function getPolicy({ saga, stepIndex }: StepContext): PollPolicy {
  const step = getStep(saga, stepIndex);
  return getOperation(step).getPollPolicy!(step)!;
}

function getPollError(message: string): string | undefined {
  return message === UNTIL_IS_FALSE ? undefined : message;
}
