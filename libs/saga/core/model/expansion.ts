import type { PlannedSaga, PlannedStep } from './saga.ts';
import type { StateChange } from './state.ts';

/** A change that appends steps to the plan. */
export type Expansion = Extract<StateChange, { kind: 'fan_out' | 'expand' }>;

/** Holds a saga whose plan can grow. Several holders may share one `saga` until they expand it. */
export interface SagaHolder {
  saga: PlannedSaga;
  /** The copy of the plan that this holder has made, and may therefore change. */
  ownedPlan?: PlannedStep[];
}

export function isExpansion(change: StateChange): change is Expansion {
  return change.kind === 'fan_out' || change.kind === 'expand';
}

/**
 * Appends the items of a `forEach` step or the steps of a subsaga to the plan, and makes their parent depend on them.
 * Copies the plan only once, so that the time does not grow with the number of earlier expansions.
 */
export function expandPlan(holder: SagaHolder, expansion: Expansion): void {
  const { parentIndex } = expansion;
  const parent = holder.saga.plan[parentIndex]!;
  if (parent.items ?? parent.children) return;
  if (holder.ownedPlan !== holder.saga.plan) {
    holder.ownedPlan = holder.saga.plan.slice();
    holder.saga = { ...holder.saga, plan: holder.ownedPlan };
  }
  const plan = holder.ownedPlan;
  const firstIndex = plan.length;
  const isFanOut = expansion.kind === 'fan_out';
  const addedSteps = isFanOut
    ? Array.from({ length: expansion.itemCount }, (_, index) => ({ ...parent, item: { parentIndex, index } }))
    : instantiateChildPlan(parent, parentIndex, firstIndex);
  for (const plannedStep of addedSteps) plan.push(plannedStep);
  const range = { firstIndex, count: addedSteps.length };
  const dependencyIndexes = parent.dependencyIndexes.concat(addedSteps.map((_, index) => firstIndex + index));
  const { guarantee, childPlan, child, scopeIndex } = parent;
  plan[parentIndex] = isFanOut
    ? { dependencyIndexes, guarantee, compensation: 'not_needed', items: range, childPlan, child, scopeIndex }
    : { ...parent, dependencyIndexes, children: range };
}

/**
 * Returns the steps of `parent.childPlan` as they are at `firstIndex` in a plan. A step without dependencies takes those
 * of the subsaga, so that they are undone after it.
 */
function instantiateChildPlan(parent: PlannedStep, parentIndex: number, firstIndex: number): PlannedStep[] {
  const scopeIndex = parent.isUndoScope ? parentIndex : parent.scopeIndex;
  return parent.childPlan!.map((plannedStep, index) => ({
    ...plannedStep,
    dependencyIndexes:
      plannedStep.dependencyIndexes.length === 0
        ? parent.dependencyIndexes
        : plannedStep.dependencyIndexes.map((siblingIndex) => firstIndex + siblingIndex),
    child: { parentIndex, index },
    scopeIndex,
  }));
}
