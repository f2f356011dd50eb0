import type { JsonObject } from '#json';
import { findReachableSteps } from '../model/graph.ts';
import { type FailStep, getChildSaga, type SagaRequest, type Step } from '../model/request.ts';
import type { PlannedSaga, PlannedStep } from '../model/saga.ts';
import { flattenPlan } from '../model/step-tree.ts';
import { createLocalStepPlan } from '../operations/local-operation.ts';

// A saga test runs a saga with stubs and injected failures. They are part of the plan, which no request can set.

type RequestAndPlan = Pick<PlannedSaga, 'request' | 'plan'>;

/** The output of each stubbed step, by its id in the saga: `charge`, or `pay/charge` in a subsaga. */
export type Stubs = ReadonlyMap<string, JsonObject>;

export interface TestedStep {
  /** The step's id in the saga. */
  readonly id: string;
  /** The step's JSON Pointer in the request. */
  readonly pointer: string;
  readonly step: Step;
  readonly plannedStep: PlannedStep;
  /** False for a step after the pivot, or in a stubbed subsaga. No run of the test starts it. */
  readonly isReachable: boolean;
}

const FINAL_STEP_ID = 'saga-test-end';

/** Lists the steps at any depth, each subsaga before its steps. */
export function listTestedSteps({ request, plan }: RequestAndPlan, stubs: Stubs): TestedStep[] {
  const listSteps = (steps: readonly Step[], stepPlans: readonly PlannedStep[], parent?: TestedStep): TestedStep[] => {
    const isParentRun = !parent || (parent.isReachable && !stubs.has(parent.id));
    const pivotIndex = stepPlans.findIndex(containsPivot);
    const dependencies = stepPlans.map(({ dependencyIndexes }) => dependencyIndexes);
    const stepsUpToPivot = pivotIndex < 0 ? undefined : findReachableSteps(pivotIndex, dependencies);
    return steps.flatMap((step, index) => {
      const plannedStep = stepPlans[index]!;
      const testedStep: TestedStep = {
        id: parent ? `${parent.id}/${step.id}` : step.id,
        pointer: `${parent?.pointer ?? ''}/steps/${index}`,
        step,
        plannedStep,
        isReachable: isParentRun && (index === pivotIndex || (stepsUpToPivot?.has(index) ?? true)),
      };
      const { childPlan } = plannedStep;
      return [testedStep, ...(childPlan ? listSteps(getChildSaga(step)!.steps, childPlan, testedStep) : [])];
    });
  };
  return listSteps(request.steps, plan);
}

export function containsPivot(plannedStep: PlannedStep): boolean {
  return flattenPlan([plannedStep]).some(({ pivot }) => pivot);
}

/** Lists the step that fails in each run of a test. `null` is the run that fails after the last step. */
export function listFailedStepIds(steps: readonly TestedStep[]): (string | null)[] {
  const pivot = steps.find(({ plannedStep }) => plannedStep.pivot);
  const stepIds = steps.filter((step) => step.isReachable && step !== pivot).map(({ id }) => id);
  return [...stepIds, pivot?.id ?? null];
}

/**
 * Returns the saga of one run, in which `failedStepId` fails. The pivot and an appended last step fail in every run, so
 * that the saga is undone even if `failedStepId` is optional or is never started.
 */
export function buildTestRun(
  saga: RequestAndPlan,
  stubs: Stubs,
  failedStepId: string | null,
): { request: SagaRequest; plan: PlannedStep[] } {
  const stepsByPlan = new Map(listTestedSteps(saga, stubs).map((step) => [step.plannedStep, step]));
  const overrideStep = (original: PlannedStep): PlannedStep => {
    const { id, isReachable } = stepsByPlan.get(original)!;
    const plannedStep = { ...original, childPlan: original.childPlan?.map(overrideStep) };
    const mustFail = id === failedStepId || original.pivot || !isReachable;
    const testOverride = mustFail ? 'fail' : stubs.has(id) ? { output: stubs.get(id)! } : undefined;
    if (!testOverride) return plannedStep;
    // Without a source, the step needs no receipts table, and is not held while its source is paused.
    return { ...plannedStep, ...createLocalStepPlan(), source: undefined, undoNeedsOutput: undefined, testOverride };
  };
  const { steps } = saga.request;
  const stepIds = new Set(steps.map(({ id }) => id));
  let finalStepId = FINAL_STEP_ID;
  while (stepIds.has(finalStepId)) finalStepId += '_';
  const finalStep: FailStep = { id: finalStepId, operation: 'fail', message: 'The test ends the saga.' };
  const finalPlan = { ...createLocalStepPlan(), dependencyIndexes: [...steps.keys()], testOverride: 'fail' } as const;
  return {
    request: { ...saga.request, steps: [...steps, { ...finalStep, dependsOn: [...stepIds] }] },
    plan: [...saga.plan.map(overrideStep), finalPlan],
  };
}

export function isTestRun({ plan }: Pick<PlannedSaga, 'plan'>): boolean {
  return plan.some(({ testOverride }) => testOverride);
}
