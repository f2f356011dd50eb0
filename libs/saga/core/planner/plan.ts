import { MASK } from '#connector';
import { MAX_ISSUES, type ValidationIssue } from '#errors';
import { type CatalogView, findSourceByOrigin } from '../model/catalog-view.ts';
import { findCycles } from '../model/graph.ts';
import { getChildSaga, type SubsagaStep } from '../model/request.ts';
import type { PlannedStep } from '../model/saga.ts';
import { checkPivot } from './check-pivot.ts';
import { checkSignalUrls } from './check-signal-urls.ts';
import { checkSagaOutput } from './check-saga-output.ts';
import { checkSensitivePaths } from './check-sensitive.ts';
import { planLocks } from './plan-locks.ts';
import { type PlanningResult, StepPlanner, type Submission } from './plan-step.ts';
import { checkRepeatedSignals, createChildSubmission, mergeChildResult } from './plan-subsaga.ts';

const MAX_REPORTED_CYCLE_STEPS = 50;
const REFERENCED_LENGTH_PER_SLICE = 2 * 1024 * 1024;
const MASKED_WEBHOOK_ISSUE: ValidationIssue = {
  code: 'INVALID_FIELD',
  pointer: '/webhookUrl',
  detail: '"webhookUrl" is masked, so no webhook could be delivered.',
  hint: 'Specify the URL. A mask resolves to the stored URL only when a definition is saved again.',
};

/** Validates everything about a saga that is known before it runs, and decides how each step will run. */
export function planSaga(submission: Submission, catalog: CatalogView): PlanningResult {
  const slices = planSagaInSlices(submission, catalog);
  for (;;) {
    const slice = slices.next();
    if (slice.done) return slice.value;
  }
}

/**
 * Like `planSaga`, but yields between steps when `submission.usage` exceeds `REFERENCED_LENGTH_PER_SLICE`. Every step
 * can validate the same large parameter, so the size of the request does not bound the time.
 */
export function* planSagaInSlices(submission: Submission, catalog: CatalogView): Generator<void, PlanningResult> {
  const result = yield* planStepList(submission, catalog);
  result.lockNames = planLocks(submission, result.issues);
  checkSensitivePaths(submission, result.issues);
  // Signals belong to the whole saga, so a step may read the URL of a wait in another subsaga.
  if (result.signalUrlUses && !submission.malformed?.size)
    checkSignalUrls(submission.request.steps, result.signalUrlUses, result.issues);
  return result;
}

/** Plans the steps of a saga, or of one subsaga. */
function* planStepList(submission: Submission, catalog: CatalogView): Generator<void, PlanningResult> {
  const { usage } = submission;
  const { steps, webhookUrl } = submission.request;
  const issues: ValidationIssue[] = [];
  const result: PlanningResult = { plan: [], issues, unregisteredOrigins: [], stepCount: steps.length };
  if (webhookUrl !== undefined) {
    const { origin, pathname } = new URL(webhookUrl);
    if (pathname === `/${MASK}`) issues.push(MASKED_WEBHOOK_ISSUE);
    if (!findSourceByOrigin(catalog, origin)) result.unregisteredOrigins.push({ origin, pointer: '/webhookUrl' });
  }
  const stepIndexById = indexSteps(submission, issues);
  for (const stepIndex of steps.keys()) {
    if (issues.length >= MAX_ISSUES) return result;
    const planner = new StepPlanner(submission, stepIndex, stepIndexById, catalog, result);
    const plannedStep = planner.plan();
    const isSubsaga = getChildSaga(steps[stepIndex]!) && !submission.malformed?.has(stepIndex);
    result.plan.push(
      isSubsaga ? { ...plannedStep, childPlan: yield* planSubsaga(submission, planner, result) } : plannedStep,
    );
    if (usage && usage.referencedLength > REFERENCED_LENGTH_PER_SLICE) {
      usage.referencedLength = 0;
      yield;
    }
  }
  checkSagaOutput(submission, stepIndexById, catalog, issues);
  for (const cycle of findCycles(result.plan)) {
    const ids = [...cycle, cycle[0]!].map((stepIndex) => steps[stepIndex]!.id);
    const reportedIds = ids.length > MAX_REPORTED_CYCLE_STEPS ? [...ids.slice(0, MAX_REPORTED_CYCLE_STEPS), '…'] : ids;
    issues.push({
      code: 'DEPENDENCY_CYCLE',
      pointer: `/steps/${cycle[0]}/dependsOn`,
      detail: `These steps depend on each other in a cycle: ${reportedIds.join(' → ')}.`,
      hint: 'A reference to a step is also a dependency on it.',
    });
  }
  // The references of a malformed step are unknown, so the graph may lack edges.
  if (submission.malformed?.size) return result;
  checkPivot(steps, result.plan, issues);
  return result;
}

/** Returns the plan of the steps in the subsaga that `planner` has planned, which is the next step of `result`. */
function* planSubsaga(
  submission: Submission,
  { resolver, catalog, items }: StepPlanner,
  result: PlanningResult,
): Generator<void, PlannedStep[]> {
  const { maxSteps } = submission;
  checkRepeatedSignals(resolver);
  const childSubmission = createChildSubmission(submission, resolver);
  const { resolvedDefinition } = resolver.step as SubsagaStep;
  const childCatalog = (resolvedDefinition && catalog.getAuthorCatalog?.(resolvedDefinition)) ?? catalog;
  const childResult = yield* planStepList(childSubmission, childCatalog);
  mergeChildResult(result, childResult, childSubmission, resolver.step as SubsagaStep, `/steps/${result.plan.length}`);
  const wasWithinLimit = Math.max(result.stepCount, childResult.stepCount) <= maxSteps;
  result.stepCount += childResult.stepCount * (items?.length ?? 1);
  if (wasWithinLimit && result.stepCount > maxSteps) {
    const detail = `With this subsaga the saga has ${result.stepCount} steps, and the limit is ${maxSteps}.`;
    resolver.addIssue('LIMIT_EXCEEDED', '', detail, 'The setting KIWI_MAX_STEPS raises the limit.');
  }
  return childResult.plan;
}

function indexSteps({ request }: Submission, issues: ValidationIssue[]): Map<string, number> {
  const stepIndexById = new Map<string, number>();
  request.steps.forEach(({ id }, stepIndex) => {
    if (stepIndexById.has(id)) {
      issues.push({
        code: 'DUPLICATE_STEP',
        pointer: `/steps/${stepIndex}/id`,
        detail: `Two steps have the id "${id}".`,
      });
    } else if (id !== undefined) {
      stepIndexById.set(id, stepIndex);
    }
  });
  return stepIndexById;
}
