import type { Gap, PlannedStep, SagaResult, Step, StepResult, SubmittedSaga } from '#client';
import { formatLabel } from '../ui/format.ts';
import { listEnclosingSubsagas } from './folding.ts';

const UNDO_SUFFIX = ':compensation';

const COMPENSATION_LABELS = {
  automatic: 'Automatic',
  sql: 'By SQL',
  procedure: 'By a procedure',
  restcall: 'By a call',
  job: 'By a job',
  publish: 'By a message',
  not_needed: 'Not needed',
  none: 'None',
};

/** The request, plan, results and gap of one step, or of one item of a `forEach` step. */
export interface StepView {
  readonly id: string;
  readonly requestStep: Step;
  readonly planned: PlannedStep;
  /** The steps of `planned.dependsOn` that exist, with the item indexes of this step's subsagas. */
  readonly dependencyIds: readonly string[];
  readonly result: StepResult;
  readonly undo?: StepResult;
  readonly gap?: Gap;
  /** For a subsaga: the most urgent state of the undo of its steps, which are hidden while it is folded. */
  readonly childUndoState?: ChildUndoState;
}

/** In order of increasing urgency. */
const CHILD_UNDO_STATES = ['undone', 'undoing', 'gap'] as const;
type ChildUndoState = (typeof CHILD_UNDO_STATES)[number];

/** Returns the labels of a step's plan. The plan of a subsaga says nothing about the effects of its steps. */
export function describePlannedStep(planned: PlannedStep): { Guarantee: string; Undo: string } {
  return isSubsaga(planned)
    ? { Guarantee: 'Per step', Undo: 'By its steps' }
    : { Guarantee: formatLabel(planned.guarantee), Undo: COMPENSATION_LABELS[planned.compensation] };
}

export function isSubsaga({ id, dependsOn }: PlannedStep): boolean {
  return dependsOn.some((dependencyId) => dependencyId.startsWith(`${id}/`));
}

/** Returns the id of the step that `taskId` belongs to, which is either that step or its compensation. */
export function getStepId(taskId: string): string {
  return isUndo(taskId) ? taskId.slice(0, -UNDO_SUFFIX.length) : taskId;
}

export function isUndo(taskId: string): boolean {
  return taskId.endsWith(UNDO_SUFFIX);
}

/** Returns the id of the `forEach` step that an item belongs to: "ship" for "ship[3]". Other ids are unchanged. */
export function stripItemIndex(stepId: string): string {
  return stepId.replace(/\[\d+\]$/, '');
}

/** Returns `steps` and the steps of their subsagas, by the id that they have in a plan, such as "pay/charge". */
export function indexRequestSteps(steps: readonly Step[], prefix = ''): Map<string, Step> {
  return new Map(
    steps.flatMap((step) => {
      // A submission has the steps of a subsaga's definition in `resolvedDefinition`.
      const { resolvedDefinition = step } = step as { resolvedDefinition?: object };
      const { steps: childSteps } = resolvedDefinition as { steps?: Step[] };
      const id = prefix + step.id;
      return [[id, step] as const, ...(Array.isArray(childSteps) ? indexRequestSteps(childSteps, `${id}/`) : [])];
    }),
  );
}

/** Returns the id that the planned step `plannedId` has beside `stepId`: "pay[2]/hold" beside "pay[2]/charge". */
function toSiblingId(plannedId: string, stepId: string): string {
  const segments = plannedId.split('/');
  return [...stepId.split('/').slice(0, segments.length - 1), segments.at(-1)].join('/');
}

function indexChildUndoStates({ steps, gaps }: SagaResult): Map<string, ChildUndoState> {
  const stepIdsByState: Record<ChildUndoState, string[]> = {
    undone: steps.filter(({ id, success }) => isUndo(id) && success).map(({ id }) => id),
    undoing: steps
      .filter(({ id, status }) => isUndo(id) && ['pending', 'running'].includes(status))
      .map(({ id }) => id),
    gap: gaps.map(({ stepId }) => stepId),
  };
  return new Map(
    CHILD_UNDO_STATES.flatMap((state) =>
      stepIdsByState[state].flatMap(listEnclosingSubsagas).map((subsagaId) => [subsagaId, state] as const),
    ),
  );
}

export function buildStepViews(saga: SagaResult, { request, plan }: SubmittedSaga): Map<string, StepView> {
  const { steps, gaps } = saga;
  const childUndoStates = indexChildUndoStates(saga);
  const requestSteps = indexRequestSteps(request.steps);
  const plannedSteps = new Map(plan.steps.map((step) => [step.id, step]));
  const results = new Map(steps.map((step) => [step.id, step]));
  const gapsByStepId = new Map(gaps.map((gap) => [gap.stepId, gap]));
  return new Map(
    steps
      .filter(({ id }) => !isUndo(id))
      .map((result) => {
        const { id } = result;
        const progress = { id, result, undo: results.get(id + UNDO_SUFFIX), gap: gapsByStepId.get(id) };
        const plannedId = id.replaceAll(/\[\d+\]/g, '');
        const planned = plannedSteps.get(plannedId)!;
        const dependencyIds = planned.dependsOn
          .map((dependencyId) => toSiblingId(dependencyId, id))
          .filter((dependencyId) => results.has(dependencyId));
        const requestStep = requestSteps.get(plannedId)!;
        return [id, { ...progress, requestStep, planned, dependencyIds, childUndoState: childUndoStates.get(id) }];
      }),
  );
}

/** Returns the step to select initially: a failed required step, else an active step, else a failed optional step. */
export function pickDefaultStep(views: readonly StepView[]): StepView | undefined {
  const optionalIds = new Set(views.filter(({ requestStep }) => requestStep.optional).map(({ id }) => id));
  const failedViews = views.filter(({ result }) => ['failed', 'unknown'].includes(result.status));
  return (
    failedViews.findLast(({ id }) => ![id, ...listEnclosingSubsagas(id)].some((stepId) => optionalIds.has(stepId))) ??
    views.findLast(({ result }) => ['waiting', 'running'].includes(result.status)) ??
    failedViews.at(-1) ??
    views[0]
  );
}
