import { suggestClosestName, type ValidationIssue } from '#errors';
import type { Json, JsonObject } from '#json';
import type { CatalogView } from '../model/catalog-view.ts';
import { getChildSaga, type Step } from '../model/request.ts';
import type { PlannedStep } from '../model/saga.ts';
import type { Phase } from '../model/state.ts';
import { getOperation } from '../operations/operations.ts';
import type { PlanContext, StepPlan } from '../operations/step-operation.ts';
import { evaluateCondition } from '../references/condition.ts';
import { getItemValue, resolveItems } from '../references/items.ts';
import {
  formatPointer,
  formatUseDetail,
  listStepReferences,
  type ReferenceUse,
} from '../references/list-references.ts';
import { getOperand, parseReference } from '../references/reference.ts';
import { ReferenceResolver, type ResolverContext, UNRESOLVED } from '../references/resolver.ts';
import { checkFields } from './check-fields.ts';
import { checkOutputReference } from './check-output-reference.ts';
import { checkReferenceSyntax } from './check-reference-syntax.ts';
import type { SignalUrlUse } from './check-signal-urls.ts';

export interface Submission extends ResolverContext {
  readonly maxSteps: number;
  /** The indexes of the steps that failed DTO validation. Only their `id` and `dependsOn` are read, if present. */
  readonly malformed?: ReadonlySet<number>;
}

export interface PlanningResult {
  /** Usable only when there are no issues. */
  readonly plan: PlannedStep[];
  readonly issues: ValidationIssue[];
  /** The origins that the saga calls and that no source has. */
  readonly unregisteredOrigins: {
    readonly origin: string;
    readonly pointer: string;
    /** The innermost `resolvedDefinition` that contains the step. */
    readonly definition?: object;
  }[];
  /** The `parameterSchema` of each subsaga's definition, for the caller to apply. `parameters` may have `UNRESOLVED`. */
  schemaChecks?: { readonly schema: JsonObject; readonly parameters: JsonObject; readonly pointer: string }[];
  /** Absent if the saga has no locks. */
  lockNames?: string[];
  /** Absent if no step reads `signalUrls`. */
  signalUrlUses?: SignalUrlUse[];
  /** The number of steps, including those of subsagas and the items that are known at submission. */
  stepCount: number;
}

/** An invalid step stays in the dependency graph, so that a cycle through it is reported too. */
const INVALID_STEP_PLAN: StepPlan = { guarantee: 'at_most_once', compensation: 'none' };

const readUnresolvedValue = (): Json => UNRESOLVED;

/** Validates and plans one step. Its dependencies are its `dependsOn` and the steps that it references. */
export class StepPlanner implements PlanContext {
  resolver: ReferenceResolver;
  private readonly step: Step;
  private readonly dependencyIndexes = new Set<number>();
  private undoNeedsOutput?: true;
  private whenReadsItem?: true;
  /** The items of `forEach`, if they are known at submission and no `when` can skip them. */
  items?: Json[];
  private checkedItemPaths?: Set<string>;

  constructor(
    private readonly submission: Submission,
    private readonly stepIndex: number,
    private readonly stepIndexById: ReadonlyMap<string, number>,
    readonly catalog: CatalogView,
    private readonly result: PlanningResult,
  ) {
    this.step = submission.request.steps[stepIndex]!;
    this.resolver = this.createResolver(submission);
  }

  plan(): PlannedStep {
    this.step.dependsOn?.forEach((id, index) => {
      const dependencyIndex = this.stepIndexById.get(id);
      if (dependencyIndex === undefined) this.reportUnknownStep(id, `/dependsOn/${index}`);
      else this.dependencyIndexes.add(dependencyIndex);
    });
    const plan = this.submission.malformed?.has(this.stepIndex) ? undefined : this.planOperation();
    return Object.assign(plan ?? { ...INVALID_STEP_PLAN }, {
      dependencyIndexes: [...this.dependencyIndexes],
      undoNeedsOutput: this.undoNeedsOutput,
      whenReadsItem: this.whenReadsItem,
      pivot: this.step.pivot || undefined,
    });
  }

  onUnregisteredOrigin(origin: string, pointer: string): void {
    this.result.unregisteredOrigins.push({ origin, pointer: `/steps/${this.stepIndex}${pointer}` });
  }

  private planOperation(): StepPlan | undefined {
    const { step } = this;
    const operation = getOperation(step);
    const uses = listStepReferences(
      step,
      [operation.actionFields, operation.compensationFields],
      operation.listConditionFields?.(step),
    );
    checkFields(this.resolver, step);
    checkReferenceSyntax(this.resolver, step);
    if (
      step.when !== undefined &&
      !evaluateCondition(this.resolver.fork(), step.when) &&
      (typeof step.when === 'string' || !uses.some(({ location }) => location[0] === 'when'))
    ) {
      // A step that is certain to be skipped needs none of the saga's parameters.
      this.resolver = this.createResolver({ ...this.submission, hasOpenParameters: true });
    }
    if (step.forEach !== undefined) this.planItems(step.forEach);
    // The operation resolves only the parameters that it uses.
    if (step.parameters && !getChildSaga(step)) this.resolver.fork().resolve(step.parameters, '/parameters');
    const plan = operation.planStep(step, this);
    for (const use of uses) {
      if ('stepId' in use.reference) this.addStepReference(use.reference.stepId, use, plan);
      else if (use.reference.root === 'signalUrls') this.addSignalUrlUse(use.reference.name, use);
      else this.checkItemReference(use);
    }
    return plan;
  }

  private planItems(forEach: Json): void {
    const limit = { stepCount: this.result.stepCount, maxSteps: this.submission.maxSteps };
    const items = resolveItems(this.resolver.fork(), forEach, limit);
    if (this.step.when) return;
    this.items = items;
    this.result.stepCount += items?.length ?? 0;
  }

  private createResolver(context: ResolverContext): ReferenceResolver {
    return new ReferenceResolver(context, this.stepIndex, readUnresolvedValue, this.result.issues);
  }

  private addStepReference(targetId: string, use: ReferenceUse, plan: StepPlan | undefined): void {
    const targetIndex = this.stepIndexById.get(targetId);
    if (targetIndex === undefined) return this.reportUnknownStep(targetId, formatPointer(use), use);
    const isSelfReference = targetIndex === this.stepIndex;
    if (!isSelfReference) {
      this.dependencyIndexes.add(targetIndex);
    } else if (this.isReadInPhase(use, 'action', plan)) {
      const detail = `Step "${this.step.id}" reads its own output. Only its compensation can.`;
      this.resolver.addIssue('DEPENDENCY_CYCLE', formatPointer(use), formatUseDetail(use, detail));
    } else if (this.isReadInPhase(use, 'undo', plan)) {
      this.undoNeedsOutput = true;
    }
    if (use.reference.root !== 'steps' || this.submission.malformed?.has(targetIndex)) return;
    const targetStep = this.submission.request.steps[targetIndex]!;
    // The compensation of an item reads the output of that item.
    const isItemList = targetStep.forEach !== undefined && !isSelfReference;
    checkOutputReference(this, use.reference.path, use, targetStep, isItemList);
  }

  /** The real URL is known only to an attempt that sends a request, so any other reader would get a mask. */
  private addSignalUrlUse(name: string, use: ReferenceUse): void {
    const [field] = use.location;
    const pointer = formatPointer(use);
    if (field === 'when' || field === 'forEach' || getOperation(this.step).runLocally) {
      const detail = formatUseDetail(use, '"signalUrls" can be read only by a field that a step sends.');
      this.resolver.addIssue(
        'INVALID_REFERENCE',
        pointer,
        detail,
        'Read it in a body, a header, a row or "parameters".',
      );
    } else {
      (this.result.signalUrlUses ??= []).push({ name, pointer: `/steps/${this.stepIndex}${pointer}` });
    }
  }

  private isReadInPhase({ location }: ReferenceUse, phase: Phase, plan: StepPlan | undefined): boolean {
    const field = location[0] as string;
    const operation = getOperation(this.step);
    if (field !== 'parameters' || operation.actionFields.includes(field))
      return operation.compensationFields.includes(field) === (phase === 'undo');
    const parameterNames = plan && operation.listParameterNames?.(this.step, phase, plan, this.catalog);
    return parameterNames?.includes(location[1] as string) ?? false;
  }

  private checkItemReference(use: ReferenceUse): void {
    const { reference, location, variable } = use;
    const field = location[0];
    const reportIssue = (detail: string): void =>
      this.resolver.addIssue('INVALID_REFERENCE', formatPointer(use), formatUseDetail(use, detail));
    if (field === 'when') this.whenReadsItem = true;
    if (field === 'forEach') return reportIssue(`"forEach" cannot read "${reference.root}".`);
    if (this.step.forEach === undefined) return reportIssue(`Only a step with "forEach" has an "${reference.root}".`);
    // An expression may read a key only of the items that have it.
    if (reference.root !== 'item' || variable) return;
    const { path } = reference;
    if (!this.items) return this.checkRowItemReference(path, use);
    const pathText = path.join('.');
    if (this.checkedItemPaths?.has(pathText)) return;
    (this.checkedItemPaths ??= new Set()).add(pathText);
    const itemIndex = this.items.findIndex((item) => !mayHavePath(item, path));
    if (itemIndex >= 0) reportIssue(`The reference "item.${pathText}" has no value in item ${itemIndex}.`);
  }

  /** Checks the column at the start of `path`, if the items are the `rows` of a step that knows its columns. */
  private checkRowItemReference(path: readonly string[], use: ReferenceUse): void {
    const operand = getOperand(this.step.forEach!, '$from');
    const rowsReference = typeof operand === 'string' ? parseReference(operand) : undefined;
    if (rowsReference?.root !== 'steps' || rowsReference.path.join('.') !== 'rows') return;
    const targetIndex = this.stepIndexById.get(rowsReference.stepId);
    if (targetIndex === undefined || this.submission.malformed?.has(targetIndex)) return;
    const targetStep = this.submission.request.steps[targetIndex]!;
    if (targetStep.forEach === undefined && getOperation(targetStep).listOutputColumns)
      checkOutputReference(this, ['rows', '0', ...path], use, targetStep, false);
  }

  private reportUnknownStep(id: string, pointer: string, use?: ReferenceUse): void {
    const detail = `Step "${this.step.id}" depends on "${id}", which is not in this saga.`;
    this.resolver.addIssue('UNKNOWN_DEPENDENCY', pointer, use ? formatUseDetail(use, detail) : detail, () =>
      suggestClosestName(id, this.stepIndexById.keys()),
    );
  }
}

/** Whether `item` has a value at `path`, or has an unresolved reference on the way there. */
function mayHavePath(item: Json, path: readonly string[]): boolean {
  return getItemValue(item, path) !== undefined;
}
