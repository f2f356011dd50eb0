import assert from 'node:assert/strict';
import {
  type AttemptResult,
  type LogEntry,
  buildEvents,
  getStepId,
  type SagaStateMachine,
  buildSagaResult,
  type PlannedSaga,
  SAGA_STATUSES,
  type SagaState,
  getStep,
  type TaskRef,
} from '../../libs/saga/core/index.ts';
import type { FakeTargets } from './fake-targets.ts';
import { checkSubsagaActionStart, isDeclaredAfter, isInSameUndo, listFailedSubsagas } from './subsaga-invariants.ts';

const NON_BLOCKING_REASONS = ['no_compensation', 'not_restored'];

/**
 * Asserts that each step is applied, undone, never applied, or in `gaps`, by comparing the result with the true
 * effects.
 */
export function checkSagaGuarantee(
  saga: PlannedSaga,
  state: SagaState,
  log: readonly LogEntry[],
  targets: FakeTargets,
): void {
  const result = buildSagaResult(saga, state, 0);
  const statuses = buildEvents(saga, log, 1).filter(({ type }) =>
    SAGA_STATUSES.some((status) => type === `saga_${status}`),
  );
  assert.equal(statuses.at(-1)?.type, `saga_${result.status}`);
  assert.equal(
    result.output !== undefined,
    result.success && saga.request.output !== undefined,
    'a saga has its output if and only if it has succeeded',
  );
  const isBlockedAfterPivot = result.status === 'needs_attention' && result.errorMessage === undefined;
  for (const stepIndex of saga.plan.keys()) {
    const { applyCount, undoCount } = targets.getEffects(stepIndex);
    const { id, status } = result.steps.find(({ id }) => id === getStepId(saga, stepIndex))!;
    const isInFailedSubsaga = listFailedSubsagas(saga, state, stepIndex).length > 0;
    const isGap = result.gaps.some(({ stepId }) => stepId === id);
    assert.ok(applyCount <= 1, `${id} was applied ${applyCount} times`);
    assert.ok(undoCount <= applyCount, `${id} was undone more often than applied`);
    assert.ok(status !== 'waiting', `${id} waits in an inactive saga`);
    assert.ok(
      isBlockedAfterPivot || (status !== 'pending' && status !== 'running'),
      `${id} is ${status} in an inactive saga`,
    );
    if (result.success && !isGap && !isInFailedSubsaga && !getStep(saga, stepIndex).optional)
      assert.ok(status === 'succeeded' || status === 'skipped', `${id} is ${status} in a saga that succeeded`);
    if (saga.plan[stepIndex]!.compensation === 'not_needed') continue;
    if (status !== 'succeeded' && status !== 'unknown')
      assert.equal(applyCount, 0, `${id} is ${status}, but was applied`);
    const { action, undo } = state.steps[stepIndex]!;
    if (action.isNoOp) {
      assert.ok(applyCount === 0 || action.inDoubtState, `${id} made nothing and is not in doubt, but was applied`);
      assert.equal(undo, undefined, `${id} made nothing, but is compensated`);
    } else if (status === 'succeeded') assert.equal(applyCount, 1, `${id} succeeded, but was not applied`);
    if (result.errorMessage !== undefined || isInFailedSubsaga)
      assert.ok(isGap || !targets.hasEffect(stepIndex), `${id} is neither undone nor a gap`);
    else
      assert.ok(
        undoCount === 0 && (isGap || status !== 'unknown'),
        `${id} is undone, or is unknown without a gap, although the saga is not aborted`,
      );
  }
  if (result.status === 'compensated') assert.deepEqual(result.gaps, []);
  // Any open gap blocks the dependents of an optional subsaga that has failed.
  const isInBlockedSubsaga = (stepId: string) =>
    state.steps.some(
      ({ action }, index) =>
        action.isAborted && action.status === 'waiting' && stepId.startsWith(`${getStepId(saga, index)}/`),
    );
  const blockingGaps = result.gaps.filter(
    ({ stepId, reason, actions }) =>
      actions.length > 0 && (!NON_BLOCKING_REASONS.includes(reason) || isInBlockedSubsaga(stepId)),
  );
  assert.equal(
    result.status === 'needs_attention',
    blockingGaps.length > 0,
    `${result.status} with ${blockingGaps.length} blocking gaps`,
  );
}

export function checkActionStart(saga: PlannedSaga, state: SagaState, stepIndex: number): void {
  const { action } = state.steps[stepIndex]!;
  assert.ok(state.abortReason === undefined || action.inDoubtState, `step ${stepIndex} starts after the abort`);
  checkSubsagaActionStart(saga, state, stepIndex);
  assert.ok(action.startedAt! >= Date.parse(saga.request.startAt ?? '1970'), `step ${stepIndex} starts before startAt`);
  for (const dependencyIndex of saga.plan[stepIndex]!.dependencyIndexes) {
    const { action, gap } = state.steps[dependencyIndex]!;
    const isFailureIgnored = getStep(saga, dependencyIndex).optional ? action.attempts > 0 : gap?.accepted;
    assert.ok(
      action.status === 'succeeded' || action.status === 'skipped' || isFailureIgnored,
      `step ${stepIndex} starts before step ${dependencyIndex} has ended`,
    );
  }
}

/** Asserts that a definite outcome of the latest attempt is recorded, unless the step was repaired since its claim. */
export function checkLateOutcome(
  machine: SagaStateMachine,
  ref: TaskRef,
  outcome: AttemptResult,
  log: readonly LogEntry[],
  recordOutcome: () => void,
): void {
  const before = machine.getTask(ref)!;
  recordOutcome();
  if (before.status === 'running' || before.fencingToken !== ref.fencingToken || ref.phase !== 'action') return;
  // A query that was interrupted in an aborted saga has failed, and no step needs its rows.
  if (before.status !== 'pending' && getStep(machine.saga, ref.stepIndex).operation === 'query') return;
  const after = machine.getTask(ref)!;
  const lastEvent = log
    .flatMap(({ changes }) => changes)
    .findLast(
      (change) =>
        'stepIndex' in change &&
        change.stepIndex === ref.stepIndex &&
        (change.kind === 'repair' || (change.kind === 'action' && change.task.status === 'running')),
    )!;
  if (lastEvent.kind === 'repair')
    assert.equal(after, before, `a late outcome of step ${ref.stepIndex} overrides a repair`);
  else if (outcome.kind === 'applied' && !(outcome.isNoOp && machine.state.steps[ref.stepIndex]!.undo))
    assert.equal(after.status, 'succeeded', `step ${ref.stepIndex} lost a late success`);
  else if (outcome.kind === 'applied' && outcome.unknownOutcome)
    assert.ok(after.inDoubtState, `step ${ref.stepIndex} is not in doubt after a late unknown status`);
  else if (outcome.kind !== 'unknown' && machine.saga.plan[ref.stepIndex]!.guarantee === 'at_most_once')
    assert.equal(after.inDoubtState, undefined, `step ${ref.stepIndex} is in doubt after a late ${outcome.kind}`);
}

/** Asserts that an accepted conflict is never retried, and that a retry that conflicts again triggers no webhook. */
export function checkConflictRetries(before: SagaState, { changes }: LogEntry): void {
  const undoChanges = changes.filter((change) => change.kind === 'undo');
  const retries = undoChanges.filter(({ stepIndex }) => before.steps[stepIndex]?.gap?.reason === 'conflict');
  for (const { stepIndex } of retries)
    assert.ok(!before.steps[stepIndex]!.gap!.accepted, `accepted step ${stepIndex} is retried`);
  if (retries.length === 0 || before.status !== 'needs_attention' || changes.some((change) => change.kind === 'repair'))
    return;
  assert.ok(
    !changes.some((change) => change.kind === 'status' || change.kind === 'webhook'),
    'a retried conflict changes the status',
  );
}

/** Asserts that no dependent or later write still needs its undo. Called when a step's undo is first queued. */
export function checkUndoOrder(saga: PlannedSaga, state: SagaState, stepIndex: number, targets: FakeTargets): void {
  const isUndoResolved = (otherIndex: number) => {
    const { gap } = state.steps[otherIndex]!;
    return gap
      ? NON_BLOCKING_REASONS.includes(gap.reason) || gap.accepted !== undefined
      : !targets.hasEffect(otherIndex);
  };
  const declaredDependents = [...saga.plan.keys()].filter((index) => isDeclaredAfter(saga, index, stepIndex));
  for (const dependent of [...findDescendants(saga, stepIndex), ...declaredDependents]) {
    assert.ok(isUndoResolved(dependent), `step ${stepIndex} is undone before step ${dependent}, which depends on it`);
  }
  const { commitOrder } = state.steps[stepIndex]!.action;
  if (commitOrder === undefined) return;
  for (const otherIndex of saga.plan.keys()) {
    const effects = targets.getEffects(otherIndex);
    if (
      saga.plan[otherIndex]!.source !== saga.plan[stepIndex]!.source ||
      (effects.commitOrder ?? 0) <= commitOrder ||
      isUndoResolved(otherIndex) ||
      !isInSameUndo(saga, state, stepIndex, otherIndex)
    )
      continue;
    const isBlocked = findUndoPredecessors(saga, state, otherIndex)
      .values()
      .some((candidateIndex) => state.steps[candidateIndex]!.gap && !isUndoResolved(candidateIndex));
    // A write that an operator declared applied has no commit order.
    const isUnordered = state.steps[otherIndex]!.action.commitOrder === undefined;
    assert.ok(isBlocked || isUnordered, `step ${stepIndex} is undone before step ${otherIndex}, which committed later`);
  }
}

/** Returns `stepIndex` and the steps whose gap blocks its undo: dependents, and later upserts, which all write one row. */
function findUndoPredecessors(saga: PlannedSaga, state: SagaState, stepIndex: number): Set<number> {
  const getUpsertOrder = (index: number) =>
    getStep(saga, index).operation === 'upsert' ? state.steps[index]!.action.commitOrder : undefined;
  const predecessors = new Set([stepIndex]);
  for (const index of predecessors) {
    for (const descendant of findDescendants(saga, index)) predecessors.add(descendant);
    for (const otherIndex of saga.plan.keys())
      if ((getUpsertOrder(otherIndex) ?? 0) > (getUpsertOrder(index) ?? Infinity)) predecessors.add(otherIndex);
  }
  return predecessors;
}

function findDescendants({ plan }: PlannedSaga, stepIndex: number): Set<number> {
  const descendants = new Set([stepIndex]);
  for (const ancestor of descendants)
    plan.forEach(
      ({ dependencyIndexes }, otherIndex) => dependencyIndexes.includes(ancestor) && descendants.add(otherIndex),
    );
  descendants.delete(stepIndex);
  return descendants;
}
