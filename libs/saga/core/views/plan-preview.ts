import type { Guarantee } from '#connector';
import { computeDependencyLevels, computeDependents, findReachableSteps } from '../model/graph.ts';
import type { Step } from '../model/request.ts';
import { type CompensationKind, isCompensationIdempotent, type PlannedSaga, type PlannedStep } from '../model/saga.ts';
import type { GapReason } from '../model/state.ts';
import { getOperation } from '../operations/operations.ts';
import { flattenSubsagas } from './flatten-subsagas.ts';

export interface PlanPreview {
  readonly locks?: readonly string[];
  readonly levels: string[][];
  readonly steps: { id: string; dependsOn: string[]; guarantee: Guarantee; compensation: CompensationKind }[];
  readonly possibleGaps: (PossibleGap & { stepId: string })[];
}

interface PossibleGap {
  reason: GapReason;
  message: string;
}

/** Describes how a saga would run, and the gaps that its request allows. Any undo can also fail or conflict. */
export function buildPlanPreview(saga: Pick<PlannedSaga, 'request' | 'plan' | 'lockNames'>): PlanPreview {
  const { request, plan } = flattenSubsagas(saga);
  const getId = (stepIndex: number): string => request.steps[stepIndex]!.id;
  const pivotIndex = plan.findIndex((plannedStep) => plannedStep.pivot);
  const pivotAndDescendants =
    pivotIndex < 0 ? new Set<number>() : findReachableSteps(pivotIndex, computeDependents(plan));
  // The failure of an optional subsaga undoes its steps, after the pivot too.
  const isAfterPivot = (stepIndex: number): boolean =>
    stepIndex !== pivotIndex && pivotAndDescendants.has(stepIndex) && plan[stepIndex]!.scopeIndex === undefined;
  // If `when` can skip the pivot, the steps after it can still be undone.
  const isNeverUndone = (stepIndex: number): boolean =>
    stepIndex === pivotIndex || (isAfterPivot(stepIndex) && !request.steps[pivotIndex]!.when);
  return {
    locks: saga.lockNames,
    levels: computeDependencyLevels(plan).map((level) => level.map(getId)),
    steps: plan.map(({ dependencyIndexes, guarantee, compensation }, stepIndex) => ({
      id: getId(stepIndex),
      dependsOn: dependencyIndexes.map(getId),
      guarantee,
      compensation: isNeverUndone(stepIndex) ? 'not_needed' : compensation,
    })),
    possibleGaps: plan.flatMap((plannedStep, stepIndex) => {
      const position = {
        isNeverUndone: isNeverUndone(stepIndex),
        isAfterPivot: isAfterPivot(stepIndex),
        pausesOnFailure: request.onFailure === 'pause' && plannedStep.scopeIndex === undefined,
      };
      return listPossibleGaps(request.steps[stepIndex]!, plannedStep, position).map((gap) => ({
        stepId: getId(stepIndex),
        ...gap,
      }));
    }),
  };
}

function listPossibleGaps(
  step: Step,
  plannedStep: PlannedStep,
  {
    isNeverUndone,
    isAfterPivot,
    pausesOnFailure,
  }: Record<'isNeverUndone' | 'isAfterPivot' | 'pausesOnFailure', boolean>,
): PossibleGap[] {
  const { guarantee, compensation, rejectsLateRequests, undoNeedsOutput, pivot } = plannedStep;
  const gaps: PossibleGap[] = [];
  if (compensation === 'none' && !isNeverUndone)
    gaps.push({ reason: 'no_compensation', message: 'If the saga is undone, this step stays applied.' });
  const canUndoInDoubt = isCompensationIdempotent(plannedStep) && rejectsLateRequests && !undoNeedsOutput;
  const resolvesAutomatically =
    guarantee === 'exactly_once' ||
    (!pivot &&
      (compensation === 'not_needed' || (canUndoInDoubt && !isAfterPivot && !pausesOnFailure && !step.optional)));
  if (!resolvesAutomatically) {
    const condition = guarantee === 'idempotent' ? 'no attempt gets a definite response' : 'the response is lost';
    gaps.push({
      reason: 'outcome_unknown',
      message: `If ${condition}, an operator must determine whether the step was applied.`,
    });
  }
  const canFail = getOperation(step).canFail?.(step) ?? true;
  if ((isAfterPivot || pausesOnFailure) && canFail && !step.optional)
    gaps.push({
      reason: 'step_failed',
      message: isAfterPivot
        ? 'The step follows the pivot. If it fails, an operator must retry or accept it.'
        : '"onFailure" is "pause". If the step fails, an operator must repair it or cancel the saga.',
    });
  return gaps;
}
