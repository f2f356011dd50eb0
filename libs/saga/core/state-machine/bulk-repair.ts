import { FabricError } from '#errors';
import type { ReplayedSaga } from '../model/apply.ts';
import { getStepId } from '../model/saga.ts';
import type { GapReason, Repair, RepairAction } from '../model/state.ts';
import { listRepairActions, repairGap } from './repair.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';

export interface GapFilter {
  readonly reason?: GapReason;
  readonly dataSource?: string;
  /** Matches the gaps that offer this action. */
  readonly action?: RepairAction;
}

/** A gap as it was when a bulk operation matched it. Stored in `kiwi_bulk_matches.gap`. */
export interface MatchedGap {
  readonly stepIndex: number;
  readonly stepId: string;
  readonly reason: GapReason;
}

/** Returns the saga's open gaps that match `filter`. */
export function listMatchingGaps({ saga, state }: ReplayedSaga, filter: GapFilter): MatchedGap[] {
  const { reason, dataSource, action } = filter;
  return state.steps.flatMap((stepState, stepIndex): MatchedGap[] => {
    const { gap } = stepState;
    const plannedStep = saga.plan[stepIndex]!;
    const isMatch =
      gap &&
      !gap.accepted &&
      (reason === undefined || gap.reason === reason) &&
      (dataSource === undefined || plannedStep.source === dataSource) &&
      (action === undefined || listRepairActions(stepState, plannedStep).includes(action));
    return isMatch ? [{ stepIndex, stepId: getStepId(saga, stepIndex), reason: gap.reason }] : [];
  });
}

/** Applies `repair` to `matchedGap`, unless its bulk operation has already done so. Throws if the gap has changed. */
export function repairMatchedGap(
  machine: SagaStateMachine,
  { stepIndex, stepId, reason }: MatchedGap,
  repair: Repair & { readonly bulkOperationId: string },
): void {
  const { gap, bulkOperationIds } = machine.state.steps[stepIndex]!;
  if (bulkOperationIds?.includes(repair.bulkOperationId)) return;
  if (gap?.reason !== reason)
    throw new FabricError('ACTION_NOT_OFFERED', `Step "${stepId}" no longer has a gap with the reason "${reason}".`);
  repairGap(machine, stepIndex, repair);
}
