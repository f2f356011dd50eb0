import type { ValidationIssue } from '#errors';
import type { Json, JsonObject } from '#json';
import type { CatalogView } from '../model/catalog-view.ts';
import { getStep, type PlannedSaga } from '../model/saga.ts';
import type { SagaState } from '../model/state.ts';
import { getOperation } from '../operations/operations.ts';
import { evaluateCondition } from '../references/condition.ts';
import { getOutputValue } from '../references/reference.ts';
import { ReferenceResolver, type RuntimeValueReader, UNRESOLVED } from '../references/resolver.ts';
import { createChildContext, createRuntimeResolver } from '../references/runtime-resolver.ts';

// An operator who declares a step applied supplies its output. These functions check that output against its readers.

/** The references in these fields of a subsaga are to its own steps. */
const CHILD_SCOPE_FIELDS = ['steps', 'output', 'resolvedDefinition'];

/** Lists the issues that would prevent building the step's undo, if the step had this `output`. */
export function listUndoIssues(
  saga: PlannedSaga,
  state: SagaState,
  stepIndex: number,
  output: JsonObject,
  catalog: CatalogView,
): ValidationIssue[] {
  const step = getStep(saga, stepIndex);
  const plannedStep = saga.plan[stepIndex]!;
  if (!plannedStep.undoNeedsOutput) return [];
  const steps = state.steps.with(stepIndex, {
    action: { ...state.steps[stepIndex]!.action, status: 'succeeded', output },
  });
  const resolver = createRuntimeResolver(saga, { ...state, steps }, stepIndex);
  getOperation(step).validateUndo?.(step, plannedStep, resolver, catalog);
  return resolver.issues;
}

/** Lists the references that would fail a pending, non-optional step, if the step at `stepIndex` had this `output`. */
export function listDependentIssues(
  saga: PlannedSaga,
  state: SagaState,
  stepIndex: number,
  output: JsonObject,
): ValidationIssue[] {
  const { id } = getStep(saga, stepIndex);
  const { item, child } = saga.plan[stepIndex]!;
  const readParameters = (): JsonObject => createRuntimeResolver(saga, state, stepIndex).scopeParameters;
  const context = child ? createChildContext(saga, child.parentIndex, readParameters) : saga;
  const firstIndex = child ? saga.plan[child.parentIndex]!.children!.firstIndex : 0;
  const prefix = item ? ['items', String(item.index)] : [];
  const readOutput: RuntimeValueReader = (reference) =>
    reference.root === 'steps' && reference.stepId === id && prefix.every((key, depth) => reference.path[depth] === key)
      ? getOutputValue(output, reference.path.slice(prefix.length))
      : UNRESOLVED;
  return context.request.steps.flatMap(({ when, optional, ...fields }, dependentIndex) => {
    if (optional || state.steps[firstIndex + dependentIndex]!.action.status !== 'pending') return [];
    const resolver = new ReferenceResolver(context, dependentIndex, readOutput);
    if (when && !evaluateCondition(resolver, when)) return [];
    for (const [name, value] of Object.entries(fields)) {
      if (!name.startsWith('compensation') && !CHILD_SCOPE_FIELDS.includes(name))
        resolver.resolve(value as Json, `/${name}`);
    }
    return resolver.issues.filter(({ code }) => code === 'INVALID_REFERENCE');
  });
}
