import type { TableWriteKind } from '#connector';
import type { JsonObject } from '#json';
import type { CatalogView } from '../model/catalog-view.ts';
import type { PollPolicy, Step } from '../model/request.ts';
import type { PlannedSaga, PlannedStep } from '../model/saga.ts';
import type { Gap, Phase, SagaState, Task } from '../model/state.ts';
import type { ConditionField } from '../references/list-references.ts';
import type { ReferenceResolver } from '../references/resolver.ts';

/** The part of a `PlannedStep` that its operation decides. The planner adds the rest. */
export type StepPlan = Omit<PlannedStep, 'dependencyIndexes' | 'undoNeedsOutput' | 'whenReadsItem' | 'pivot'>;

export interface PlanContext {
  /** Resolves outputs and items to `UNRESOLVED`, and receives the step's issues. */
  readonly resolver: ReferenceResolver;
  readonly catalog: CatalogView;
  /** Reports an origin that the step calls and that no source has. `pointer` is relative to the step. */
  onUnregisteredOrigin(origin: string, pointer: string): void;
}

/** One step of a saga that has been submitted. */
export interface StepContext {
  readonly saga: PlannedSaga;
  readonly state: SagaState;
  readonly stepIndex: number;
}

/** Everything that the core knows about one kind of step. */
export interface StepOperation<S extends Step = Step> {
  /** The fields that describe the action. They are searched for references in this order, and shown as its input. */
  readonly actionFields: readonly string[];
  /** The fields that describe the compensation. The others require the first. They may read the step's own output. */
  readonly compensationFields: readonly string[];
  /** Fields that map names to secret scalars. Their values are stored encrypted, and masked in responses. */
  readonly secretFields: readonly string[];
  /** The fields of the output that a reference may read. */
  readonly outputFields: readonly string[];
  /** The scope that a key needs to submit the step, unless the step comes from a definition. */
  readonly requiredScope?: 'query';
  /** Set if the action only reads. It is then never in doubt, so it ends as `failed` and not as `unknown`. */
  readonly isReadOnly?: true;
  /** Set if the action writes rows of `step.table`, and outputs those rows. */
  readonly tableWriteKind?: TableWriteKind;

  /** Validates `step`, and returns a new object. Returns undefined if an issue prevents planning. */
  planStep(step: S, context: PlanContext): StepPlan | undefined;
  /** Lists the fields that hold the text of an expression. The steps that they name become dependencies. */
  listConditionFields?(step: S): readonly ConditionField[] | undefined;
  /** Lists the columns of the output's `rows`, if they are known and are not those of `step.table`. */
  listOutputColumns?(step: S, catalog: CatalogView): readonly string[] | undefined;
  /** Lists the `@name` or `{name}` parameters that `phase` uses. */
  listParameterNames?(step: S, phase: Phase, plan: StepPlan, catalog: CatalogView): readonly string[];
  /** Builds the compensation without sending it, so that `resolver` receives its issues. */
  validateUndo?(step: S, plannedStep: PlannedStep, resolver: ReferenceResolver, catalog: CatalogView): void;
  /** Whether the action can fail. True if omitted. */
  canFail?(step: S): boolean;
  /** Whether the successful `action` is known to have had no effect, so that a missing compensation is no gap. */
  hasNoEffect?(action: Task): boolean;
  /** Returns the step's `poll`. Only an action that has no effect may poll, since a poll is sent without a claim. */
  getPollPolicy?(step: S): PollPolicy | undefined;
  /** Present if an attempt adds a job, and lasts until that job has an outcome or this timeout expires. */
  getJobTimeoutMs?(step: S): number;
  /** Returns the origin that `phase` calls, for a step that has no source. */
  getOrigin?(step: S, phase: Phase): string | undefined;
  /** Returns the `target` of a gap report. */
  describeTarget(step: S, plannedStep: PlannedStep): string;
  /** Returns the `details` of a gap report that are specific to the operation. */
  describeGap(step: S, gap: Gap, context: StepContext): JsonObject;
  /** Returns what is stored instead of an `output` that exceeds the saga's output budget. */
  truncateOutput(output: JsonObject): JsonObject;

  /**
   * Present if the operation sends no request, and so has no executor. Runs the action within the transition that
   * claims it, and returns the fields to set on its task. Without a `status`, the task is left `waiting`.
   */
  runLocally?(step: S, context: StepContext, now: number): Partial<Task>;
  /** Returns the name of the signal that completes the waiting step. */
  getSignalName?(step: S): string | undefined;
  /** Returns the result of a waiting step that has reached its `waitEndsAt`. */
  expireWait?(step: S): Pick<Task, 'status' | 'output' | 'error'>;
}

/** An operation that runs inside the state machine. */
export interface LocalOperation<S extends Step> extends StepOperation<S> {
  runLocally(step: S, context: StepContext, now: number): Partial<Task>;
}
