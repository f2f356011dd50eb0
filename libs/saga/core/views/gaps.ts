import type { JsonObject } from '#json';
import { getStep, getStepId, type PlannedSaga } from '../model/saga.ts';
import {
  type Gap,
  type GapReason,
  isAwaitingUndo,
  mayHaveEffect,
  type RepairAction,
  type SagaState,
} from '../model/state.ts';
import { findAbortedScope, listDeclaredSteps } from '../model/step-tree.ts';
import { getOperation } from '../operations/operations.ts';
import { listRepairActions } from '../state-machine/repair.ts';

export interface GapReport {
  readonly stepId: string;
  readonly operation: string;
  readonly target: string;
  readonly reason: GapReason | 'blocked';
  readonly message: string;
  readonly actions: RepairAction[];
  readonly details: JsonObject;
  readonly accepted?: Gap['accepted'];
}

/** Returns the gaps in step order. Includes accepted gaps, whose steps were neither undone nor proved to have no effect. */
export function buildUnmaskedGapReports(saga: PlannedSaga, state: SagaState): GapReport[] {
  if (!state.steps.some(({ gap }) => gap)) return [];
  return listDeclaredSteps(saga).flatMap((stepIndex): GapReport[] => {
    const stepState = state.steps[stepIndex]!;
    const plannedStep = saga.plan[stepIndex]!;
    const isBlocked =
      state.status === 'needs_attention' &&
      (state.abortReason !== undefined || findAbortedScope(saga.plan, state, stepIndex) !== undefined) &&
      isAwaitingUndo(stepState) &&
      mayHaveEffect(stepState) &&
      plannedStep.compensation !== 'not_needed';
    const { gap } = stepState;
    if (!gap && !isBlocked) return [];
    const step = getStep(saga, stepIndex);
    return [
      {
        stepId: getStepId(saga, stepIndex),
        operation: step.operation,
        target: getOperation(step).describeTarget(step, plannedStep),
        reason: gap?.reason ?? 'blocked',
        message: gap?.message ?? 'The undo waits for another gap of this saga.',
        actions: listRepairActions(stepState, plannedStep),
        details: gap ? buildGapDetails(saga, state, stepIndex, gap) : {},
        accepted: gap?.accepted,
      },
    ];
  });
}

function buildGapDetails(saga: PlannedSaga, state: SagaState, stepIndex: number, gap: Gap): JsonObject {
  const step = getStep(saga, stepIndex);
  const { source, item } = saga.plan[stepIndex]!;
  const { action, undo } = state.steps[stepIndex]!;
  const lastError = undo?.error ?? action.error;
  const commonDetails = { dataSource: source ?? null, ...(lastError !== undefined && { lastError }) };
  // A `forEach` step that failed before it had items has built no request.
  if (step.forEach !== undefined && !item) return commonDetails;
  return { ...commonDetails, ...getOperation(step).describeGap(step, gap, { saga, state, stepIndex }) };
}
