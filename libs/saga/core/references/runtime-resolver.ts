import { Failure, WorkBudget } from '#expression';
import type { Json, JsonObject } from '#json';
import { getSignalUrl } from '../model/callbacks.ts';
import { getChildSaga, type Step } from '../model/request.ts';
import { getStep, listItemSteps, type PlannedSaga, type PlannedStep } from '../model/saga.ts';
import { isTaskTerminal, type SagaState, type Task } from '../model/state.ts';
import { resolveChildParameters } from './child-parameters.ts';
import { readOutputVariable } from './expression-variables.ts';
import { getItemValue, resolveItem } from './items.ts';
import { getOperand, getOutputValue, getValueAtPath, type RuntimeReference } from './reference.ts';
import { NO_STEP, type ResolverContext, UNRESOLVED } from './resolver-context.ts';
import { ReferenceResolver } from './resolver.ts';

const MAX_LINEAR_SEARCH_DEPENDENCIES = 16;
const UNITS_PER_ITEM_OUTPUT = 4;
const stepIndexCache = new WeakMap<readonly Step[], Map<string, number>>();
/** The items of each fanned-out `forEach` that is an expression. Evaluating it for each item would be quadratic. */
const computedItemsCache = new WeakMap<PlannedStep, Json[]>();
/** By the ended action of a `forEach` step. Each item of a later `forEach` may read `steps.ID.items[index]`. */
const itemOutputsCache = new WeakMap<Task, { outputs?: Json[]; workUnits: number }>();
/** The parameters of each subsaga in which a `forEach` has read them, for the same reason. */
const childParametersCache = new WeakMap<PlannedStep, JsonObject>();

interface RuntimeOptions {
  /** With `NO_STEP`: the subsaga whose `output` is resolved, instead of the saga's. */
  readonly subsagaIndex?: number;
  /** References also read the outputs of steps that did not succeed. Expressions always do. */
  readonly readsFailures?: boolean;
  /** The value of the variable `now`, unless the step has started before. */
  readonly now?: number;
}

/** Creates a resolver that reads the outputs in `state`. `stepIndex` is `NO_STEP` for the saga's `output`. */
export function createRuntimeResolver(
  saga: PlannedSaga,
  state: SagaState,
  stepIndex: number,
  { readsFailures = false, now, subsagaIndex }: RuntimeOptions = {},
): ReferenceResolver {
  const plannedStep = stepIndex === NO_STEP ? undefined : saga.plan[stepIndex];
  const item = plannedStep?.item;
  const parentIndex = plannedStep ? plannedStep.child?.parentIndex : subsagaIndex;
  const readValue = (reference: RuntimeReference, budget?: WorkBudget): Json | undefined => {
    switch (reference.root) {
      case 'steps': {
        const targetIndex = findReferencedStep(saga, stepIndex, reference.stepId, parentIndex);
        if (budget && targetIndex === stepIndex)
          return readOutputVariable(getEndedAction(state, targetIndex, stepIndex).output, reference.path, budget);
        return readOutput(saga, state, targetIndex, reference.path, readsFailures, budget);
      }
      case 'outcomes': {
        const targetIndex = findReferencedStep(saga, stepIndex, reference.stepId, parentIndex);
        return getEndedAction(state, targetIndex, stepIndex).status;
      }
      case 'item':
        return item && getItemValue(readItem(saga, state, item, resolver), reference.path);
      case 'signalUrls':
        return saga.callbacks && getSignalUrl(saga.callbacks, reference.name);
      case 'index':
        return item?.index;
      case 'now':
        return state.steps[stepIndex]?.action.startedAt ?? now;
      case 'createdAt':
        return saga.createdAt;
    }
  };
  const context =
    parentIndex === undefined
      ? saga
      : createChildContext(saga, parentIndex, () => readChildParameters(saga, state, parentIndex, resolver));
  const declaredIndex = plannedStep?.child?.index ?? item?.parentIndex ?? stepIndex;
  const resolver: ReferenceResolver = new ReferenceResolver(context, declaredIndex, readValue);
  return resolver;
}

/** Returns the context of the steps in a subsaga. It calls `readParameters` only if they are read, and only once. */
export function createChildContext(
  saga: PlannedSaga,
  subsagaIndex: number,
  readParameters: () => JsonObject,
): ResolverContext {
  const { hasUnresolvedParameters }: ResolverContext = saga;
  let parameters: JsonObject | undefined;
  const request = {
    steps: getChildSaga(getStep(saga, subsagaIndex))!.steps,
    get parameters() {
      return (parameters ??= readParameters());
    },
  };
  return { sagaId: saga.sagaId, request, hasUnresolvedParameters };
}

/** The subsaga has started, so its parameters had no issue then. If they have one now, they are all absent. */
function readChildParameters(
  saga: PlannedSaga,
  state: SagaState,
  subsagaIndex: number,
  { step }: ReferenceResolver,
): JsonObject {
  const resolveParameters = (): JsonObject => {
    const resolver = createRuntimeResolver(saga, state, subsagaIndex);
    const parameters = resolveChildParameters(resolver);
    return resolver.issues.length === 0 ? (parameters ?? (UNRESOLVED as never)) : {};
  };
  return step?.forEach === undefined
    ? resolveParameters()
    : childParametersCache.getOrInsertComputed(saga.plan[subsagaIndex]!, resolveParameters);
}

function readItem(
  saga: PlannedSaga,
  state: SagaState,
  { parentIndex, index }: NonNullable<PlannedStep['item']>,
  resolver: ReferenceResolver,
): Json {
  const forEach = resolver.step.forEach!;
  if (getOperand(forEach, '$cel') === undefined) return resolveItem(resolver, forEach, index);
  const resolveItems = (): Json[] =>
    createRuntimeResolver(saga, state, parentIndex).resolve(forEach, '/forEach') as Json[];
  return getValueAtPath(computedItemsCache.getOrInsertComputed(saga.plan[parentIndex]!, resolveItems), [
    String(index),
  ])!;
}

/**
 * Returns the action of a step as an expression in the step `readerIndex` sees it. Other steps see an optional step as
 * it was when the saga continued without it. Its own compensation needs the output of a later repair or late outcome.
 */
function getEndedAction(state: SagaState, stepIndex: number, readerIndex?: number): Task {
  const { action, ignoredAction = action } = state.steps[stepIndex]!;
  const visibleAction = readerIndex === stepIndex ? action : ignoredAction;
  if (isTaskTerminal(visibleAction)) return visibleAction;
  throw new Failure('The step has not ended.', 'INVALID_REFERENCE');
}

/** `budget` is passed for an expression. */
function readOutput(
  saga: PlannedSaga,
  state: SagaState,
  stepIndex: number,
  path: readonly string[],
  readsFailures: boolean,
  budget?: WorkBudget,
): Json | undefined {
  const { status, output } = budget ? getEndedAction(state, stepIndex) : state.steps[stepIndex]!.action;
  const isFailed = status === 'failed' || status === 'unknown';
  if (status !== 'succeeded' && !(isFailed && (readsFailures || budget))) return undefined;
  const { items } = saga.plan[stepIndex]!;
  if (!items) return budget ? readOutputVariable(output, path, budget) : getOutputValue(output, path);
  // A `forEach` step stores no output of its own: `items` is assembled from the outputs of its items.
  const [, itemIndex, ...itemPath] = path;
  if (itemIndex === undefined) {
    const outputs = budget
      ? listCachedItemOutputs(saga, state, stepIndex, budget)
      : listItemOutputs(saga, state, stepIndex);
    return outputs && path.length === 0 ? { items: outputs } : outputs;
  }
  if (!/^\d+$/.test(itemIndex) || Number(itemIndex) >= items.count) return undefined;
  const itemStepIndex = items.firstIndex + Number(itemIndex);
  return itemPath.length === 0
    ? getItemOutput(state, itemStepIndex, budget)
    : readOutput(saga, state, itemStepIndex, itemPath, readsFailures, budget);
}

function listItemOutputs(
  saga: PlannedSaga,
  state: SagaState,
  stepIndex: number,
  budget?: WorkBudget,
): Json[] | undefined {
  const outputs = listItemSteps(saga, stepIndex).map((itemStepIndex) => getItemOutput(state, itemStepIndex, budget));
  return outputs.every((output) => output !== undefined) ? outputs : undefined;
}

/** A cached list is charged like a new one, so that the cache cannot change the result of an expression. */
function listCachedItemOutputs(
  saga: PlannedSaga,
  state: SagaState,
  stepIndex: number,
  budget: WorkBudget,
): Json[] | undefined {
  const { outputs, workUnits } = itemOutputsCache.getOrInsertComputed(getEndedAction(state, stepIndex), () => {
    const listBudget = new WorkBudget();
    listBudget.charge(UNITS_PER_ITEM_OUTPUT * saga.plan[stepIndex]!.items!.count);
    return { outputs: listItemOutputs(saga, state, stepIndex, listBudget), workUnits: listBudget.usedUnits };
  });
  budget.charge(workUnits);
  return outputs;
}

function getItemOutput(state: SagaState, itemStepIndex: number, budget?: WorkBudget): Json | undefined {
  const { status, output } = budget ? getEndedAction(state, itemStepIndex) : state.steps[itemStepIndex]!.action;
  if (status !== 'succeeded') return null;
  return budget ? readOutputVariable(output, [], budget) : getOutputValue(output, []);
}

/**
 * A step refers only to itself and to its dependencies among the steps of `subsagaIndex`, or else of the request. For an
 * item, the id of its `forEach` step means the item.
 */
function findReferencedStep(saga: PlannedSaga, stepIndex: number, referencedId: string, subsagaIndex?: number): number {
  if (stepIndex !== NO_STEP && getStep(saga, stepIndex).id === referencedId) return stepIndex;
  if (subsagaIndex !== undefined) {
    const { steps } = getChildSaga(getStep(saga, subsagaIndex))!;
    return saga.plan[subsagaIndex]!.children!.firstIndex + findStepById(steps, referencedId);
  }
  const { steps } = saga.request;
  const dependencyIndexes = saga.plan[stepIndex]?.dependencyIndexes;
  return dependencyIndexes && dependencyIndexes.length <= MAX_LINEAR_SEARCH_DEPENDENCIES
    ? dependencyIndexes.find((index) => steps[index]!.id === referencedId)!
    : findStepById(steps, referencedId);
}

function findStepById(steps: readonly Step[], stepId: string): number {
  return stepIndexCache
    .getOrInsertComputed(steps, () => new Map(steps.map(({ id }, index) => [id, index])))
    .get(stepId)!;
}
