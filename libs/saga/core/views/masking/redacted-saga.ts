import { MASK } from '#connector';
import { isJsonNumber, isJsonObject, type Json, type JsonObject } from '#json';
import { computeDependencyLevels } from '../../model/graph.ts';
import { getChildSaga } from '../../model/request.ts';
import { getStep, getStepId, type PlannedSaga } from '../../model/saga.ts';
import type { SagaState, StepState, Task } from '../../model/state.ts';
import { getOperation } from '../../operations/operations.ts';
import { NO_STEP, type ResolverContext, UNRESOLVED } from '../../references/resolver-context.ts';
import { createRuntimeResolver } from '../../references/runtime-resolver.ts';
import { isContainer, type KeyPath, mapMembers, replaceAtPaths, WILDCARD } from '../../references/sensitive-paths.ts';
import { redactRequest } from '../../references/sensitive-request.ts';
import { resolveStepInput, type StepInput } from '../inputs.ts';
import { replaceDifferences } from './differences.ts';
import { MIN_SUBSTRING_LENGTH, SecretMatcher } from './secret-matcher.ts';

/** A shorter secret is searched for only in messages, and in the data of the steps that sent or received a secret. */
const MIN_DISTINCTIVE_LENGTH = 4;
/** Output fields that cannot echo a value, even if they equal one. */
const METADATA_FIELDS = new Set(['status', 'rowCount']);
const COLUMN_FIELDS = ['payload', 'setClauses', 'filter'];

/**
 * A copy of a saga and its state, with `UNRESOLVED` in place of each sensitive value and of each value that echoes or
 * derives from one. References and expressions propagate `UNRESOLVED` as they do at planning, so a view of this copy
 * differs from the same view of the actual saga exactly where it must be masked.
 */
export class RedactedSaga {
  readonly saga: PlannedSaga & ResolverContext;
  readonly state: SagaState;
  private readonly matcher = new SecretMatcher();
  /** The steps that sent or received a secret, with the paths that are sensitive in their outputs. */
  private readonly outputPathsByStep = new Map<number, KeyPath[]>();

  constructor(
    private readonly actualSaga: PlannedSaga,
    private readonly actualState: SagaState,
  ) {
    const { request, removedValues, outputPaths } = redactRequest(actualSaga.request);
    this.matcher.addSecrets(removedValues as Json[]);
    const steps = actualState.steps.map((stepState, stepIndex) => {
      const paths =
        outputPaths.size > 0 ? outputPaths.get(getStepId(actualSaga, stepIndex).replace(/\[\d+]/g, '')) : undefined;
      if (paths) this.outputPathsByStep.set(stepIndex, [...paths]);
      return mapOutputs(stepState, (output) => replaceAtPaths(output, paths ?? [], this.removeValue));
    });
    const parameters =
      request.parameters && (mapMembers(request.parameters, (value) => this.removeEchoes(value)) as JsonObject);
    // The resolver caches values under the identity of a planned step, so the copy shares none.
    const plan = actualSaga.plan.map((plannedStep) => ({ ...plannedStep }));
    this.saga = { ...actualSaga, request: { ...request, parameters }, plan, hasUnresolvedParameters: true };
    this.state = { ...actualState, steps };
    const stepIndexes = computeDependencyLevels(plan).flat();
    for (const stepIndex of stepIndexes) this.redactStep(stepIndex);
    // An output can also echo what a compensation or a step in another branch has derived.
    for (const stepIndex of stepIndexes) this.redactOutputs(stepIndex);
  }

  maskMessage(message: string): string {
    return this.matcher.maskMessage(message);
  }

  /** Masks the secrets within the strings of `value`, and each number or object key that contains one. */
  maskEchoes(value: Json, stepIndex = NO_STEP): Json {
    return replaceDifferences(value, this.removeEchoes(value, stepIndex), (part) => this.maskPart(part, stepIndex));
  }

  /** Returns what is shown for `value`, which is or contains a secret. The rest of a text stays readable. */
  maskPart(value: Json, stepIndex: number): string {
    const maskedText = typeof value === 'string' ? this.maskText(value, stepIndex) : MASK;
    return maskedText === value ? MASK : maskedText;
  }

  /** Returns the columns that are sensitive in the rows of a step. */
  listSensitiveColumns(stepIndex: number): string[] {
    const paths = this.outputPathsByStep.get(stepIndex) ?? [];
    return paths.flatMap(([field = WILDCARD, , column = WILDCARD]) =>
      field === 'rows' || field === WILDCARD ? [column] : [],
    );
  }

  private readonly removeValue = (value: Json): Json => {
    this.matcher.addSecrets(value);
    return UNRESOLVED;
  };

  /** The steps that `stepIndex` depends on must have been redacted. */
  private redactStep(stepIndex: number): void {
    const { action, undo } = this.state.steps[stepIndex]!;
    if (action.startedAt === undefined && !action.output) return;
    const input = this.redactInput(stepIndex, 'input');
    if (input) this.outputPathsByStep.getOrInsert(stepIndex, []).push(...this.listDerivedPaths(stepIndex, input));
    this.redactOutputs(stepIndex);
    if (undo && this.redactInput(stepIndex, 'compensationInput')) this.outputPathsByStep.getOrInsert(stepIndex, []);
  }

  /** Adds the values that a step derives from secrets to `matcher`. Returns its input, if that has any. */
  private redactInput(stepIndex: number, member: keyof StepInput): JsonObject | undefined {
    const actualInput = resolveStepInput(this.actualSaga, this.actualState, stepIndex, member);
    const redactedInput = resolveStepInput(this.saga, this.state, stepIndex, member);
    let hasSecrets = false;
    const input = replaceDifferences(actualInput, redactedInput, (value) => {
      hasSecrets = true;
      this.removeValue(value);
      // The keys of a payload name the columns that receive the secrets.
      return replaceLeaves(value);
    });
    return hasSecrets ? (input as JsonObject) : undefined;
  }

  /** Returns the paths in which a source can return a secret of `input` in another form. */
  private listDerivedPaths(stepIndex: number, input: JsonObject): KeyPath[] {
    // A statement can compute any column from its parameters.
    if ((input.sql ?? input.actionSql) !== undefined)
      return hasRemovedValue(input.parameters) ? [['rows', WILDCARD, WILDCARD]] : [];
    if (!getOperation(getStep(this.saga, stepIndex)).tableWriteKind) return [];
    const rows = COLUMN_FIELDS.flatMap((field) => input[field]).filter(isJsonObject);
    const columns = rows.flatMap((row) => Object.keys(row).filter((column) => hasRemovedValue(row[column])));
    return [...new Set(columns)].map((column) => ['rows', WILDCARD, column]);
  }

  private redactOutputs(stepIndex: number): void {
    const { steps } = this.state;
    steps[stepIndex] = mapOutputs(steps[stepIndex]!, (output) => this.redactOutput(output, stepIndex));
  }

  private redactOutput(output: JsonObject, stepIndex: number): JsonObject {
    const paths = this.outputPathsByStep.get(stepIndex) ?? [];
    const recomputedOutput = this.recomputeOutput(stepIndex) ?? output;
    const redactedOutput = replaceDifferences(output, recomputedOutput, this.removeValue) as JsonObject;
    return mapMembers(replaceAtPaths(redactedOutput, paths, this.removeValue), (value, field) =>
      METADATA_FIELDS.has(field) ? value : this.removeEchoes(value, stepIndex),
    ) as JsonObject;
  }

  /** Evaluates the output of a `compute` step or a subsaga again, from the redacted values. */
  private recomputeOutput(stepIndex: number): JsonObject | undefined {
    const { saga, state } = this;
    const step = getStep(saga, stepIndex);
    if (step.operation === 'compute')
      return { value: createRuntimeResolver(saga, state, stepIndex).resolve(step.value, '') };
    if (!saga.plan[stepIndex]!.children) return undefined;
    const options = { subsagaIndex: stepIndex, now: state.steps[stepIndex]!.action.endedAt };
    const { output = null } = getChildSaga(step)!;
    return { output: createRuntimeResolver(saga, state, NO_STEP, options).resolve(output, '') };
  }

  private removeEchoes(value: Json, stepIndex = NO_STEP): Json {
    if (typeof value === 'string' || isJsonNumber(value))
      return this.maskText(String(value), stepIndex) === String(value) ? value : UNRESOLVED;
    if (!isContainer(value)) return value;
    const isSecretKey = (key: string): boolean =>
      this.matcher.maskText(key, { minLength: MIN_SUBSTRING_LENGTH }) !== key;
    if (isJsonObject(value) && Object.keys(value).some(isSecretKey)) return UNRESOLVED;
    return mapMembers(value, (member) => this.removeEchoes(member, stepIndex));
  }

  private maskText(text: string, stepIndex: number): string {
    const minLength = this.outputPathsByStep.has(stepIndex) ? 1 : MIN_DISTINCTIVE_LENGTH;
    return this.matcher.maskText(text, { minLength });
  }
}

/** Copies each task, also one without an output, because the resolver caches values under a task's identity. */
function mapOutputs(stepState: StepState, mapOutput: (output: JsonObject) => JsonObject): StepState {
  const mapTask = (task: Task): Task => ({ ...task, output: task.output && mapOutput(task.output) });
  const { action, undo, ignoredAction } = stepState;
  return {
    ...stepState,
    action: mapTask(action),
    undo: undo && mapTask(undo),
    ignoredAction: ignoredAction && mapTask(ignoredAction),
  };
}

function replaceLeaves(value: Json): Json {
  return isContainer(value) ? mapMembers(value, replaceLeaves) : UNRESOLVED;
}

function hasRemovedValue(value: Json | undefined): boolean {
  return isContainer(value) ? Object.values(value).some(hasRemovedValue) : value === UNRESOLVED;
}
