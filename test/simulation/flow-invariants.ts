import assert from 'node:assert/strict';
import {
  computeWakeSchedule,
  type LogEntry,
  isTaskTerminal,
  isSagaInactive,
  listItemSteps,
  SagaStateMachine,
  recoverSaga,
  type PlannedSaga,
  type SagaState,
  getStep,
} from '../../libs/saga/core/index.ts';
import { readWaitMs } from './expressions.ts';
import type { FakeTargets } from './fake-targets.ts';
import { listFailedSubsagas } from './subsaga-invariants.ts';

/** The sweeper skips an idle saga, so recovery before its `wakeAt` must change nothing, even if every node is dead. */
export function checkIdleSaga(draft: SagaStateMachine): void {
  const wakeSchedule = computeWakeSchedule(draft);
  const rebuilt = new SagaStateMachine(draft.saga, draft.state);
  assert.deepEqual(computeWakeSchedule(rebuilt), wakeSchedule);
  assert.equal(rebuilt.activeActionCount, draft.activeActionCount);
  if (!wakeSchedule.isIdle) return;
  rebuilt.now = Math.min(wakeSchedule.wakeAt, 1e9) - 1;
  recoverSaga(
    rebuilt,
    () => true,
    () => rebuilt.now,
  );
  assert.deepEqual([...rebuilt.takeChanges(), ...rebuilt.takeReadyTasks()], []);
}

export function checkConcurrency(saga: PlannedSaga, state: SagaState, repairedSteps: ReadonlySet<number>): void {
  for (const stepIndex of saga.plan.keys()) {
    const { concurrency } = getStep(saga, stepIndex);
    if (concurrency === undefined) continue;
    const items = listItemSteps(saga, stepIndex).map((item) => ({
      ...state.steps[item]!,
      isRepaired: repairedSteps.has(item),
    }));
    // An attempt that a repair or a late outcome starts is exempt from `concurrency`.
    const running = items.filter(
      ({ action, isRepaired }) =>
        action.attempts > 0 && !isTaskTerminal(action) && !isRepaired && !action.isResolvingInDoubt,
    );
    assert.ok(running.length <= concurrency, `${running.length} items of step ${stepIndex} run at once`);
    const undoing = items.filter(
      ({ action, undo }) => undo && !isTaskTerminal(undo) && undo.attempts === 0 && action.commitOrder === undefined,
    );
    assert.ok(undoing.length <= concurrency, `${undoing.length} items of step ${stepIndex} are undone at once`);
  }
}

/** Asserts that no undo has begun if the pivot was applied. */
export function checkPivot(saga: PlannedSaga, state: SagaState, targets: FakeTargets): void {
  const pivotIndex = saga.plan.findIndex((_, index) => getStep(saga, index).pivot);
  if (
    pivotIndex < 0 ||
    (targets.getEffects(pivotIndex).applyCount === 0 && state.steps[pivotIndex]!.action.status !== 'succeeded')
  )
    return;
  assert.ok(
    !state.steps.some(({ undo }, index) => undo && listFailedSubsagas(saga, state, index).length === 0),
    'a step is undone although the pivot was applied',
  );
  assert.ok(!state.status.startsWith('compensated'), `${state.status} although the pivot was applied`);
}

/** Asserts that no failure aborts a saga with `onFailure: "pause"`, and that an abort closes its `step_failed` gaps. */
export function checkPauseOnFailure({ request }: PlannedSaga, { abortReason, steps }: SagaState): void {
  if (request.onFailure !== 'pause' || abortReason === undefined) return;
  assert.ok(abortReason.startsWith('The saga '), `a saga that pauses on failure is aborted: ${abortReason}`);
  assert.ok(
    !steps.some(({ gap }) => gap?.reason === 'step_failed' && !gap.accepted),
    'an aborted saga has an open step_failed gap',
  );
}

export function checkWaits(saga: PlannedSaga, state: SagaState, signalBodies: ReadonlyMap<string, number>): void {
  for (const [index, { action }] of state.steps.entries()) {
    const step = getStep(saga, index);
    if (step.operation !== 'wait' || saga.plan[index]!.items) continue;
    const waitedMs = action.endedAt! - action.startedAt!;
    if (action.status === 'failed' && step.signal)
      assert.ok(waitedMs >= readWaitMs(step.timeoutMs), `step ${index} failed before its timeoutMs`);
    if (action.status !== 'succeeded') continue;
    assert.deepEqual(action.output, { body: step.signal ? signalBodies.get(step.signal) : null });
    assert.ok(waitedMs >= readWaitMs(step.durationMs ?? step.until), `step ${index} ended before its durationMs`);
  }
}

/** Asserts that each inactive status has a webhook delivery, which either reached the receiver or has failed. */
export function checkWebhookDeliveries(
  { request }: PlannedSaga,
  state: SagaState,
  log: readonly LogEntry[],
  targets: FakeTargets,
): void {
  const inactiveStatusChanges = log
    .flatMap(({ changes }) => changes)
    .filter((change) => change.kind === 'status' && isSagaInactive(change.status));
  assert.equal(state.webhookDeliveries.length, request.webhookUrl ? inactiveStatusChanges.length : 0);
  for (const [deliveryIndex, { status }] of state.webhookDeliveries.entries()) {
    assert.ok(
      status === 'succeeded' ? targets.receivedDeliveryIndexes.has(deliveryIndex) : status === 'failed',
      `webhook delivery ${deliveryIndex} is ${status}`,
    );
  }
}
