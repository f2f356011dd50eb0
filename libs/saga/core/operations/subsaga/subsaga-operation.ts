import { getChildSaga, type SubsagaStep } from '../../model/request.ts';
import { flattenSteps } from '../../model/step-tree.ts';
import { resolveChildParameters } from '../../references/child-parameters.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { createLocalStepPlan, LOCAL_OPERATION_DEFAULTS, runWithResolver } from '../local-operation.ts';
import type { LocalOperation } from '../step-operation.ts';

/** Contains other steps. The planner plans them, and the state machine adds them to the saga when this step starts. */
export const subsagaOperation: LocalOperation<SubsagaStep> = {
  ...LOCAL_OPERATION_DEFAULTS,
  actionFields: ['definition', 'version', 'parameters'],
  outputFields: ['output'],

  planStep(step, { resolver }) {
    checkStepSource(step, resolver);
    checkPivots(step, resolver);
    return { ...createLocalStepPlan(), isUndoScope: step.optional || undefined };
  },

  runLocally: (_step, context, now) =>
    runWithResolver(context, now, (resolver) => {
      resolveChildParameters(resolver);
      return {};
    }),

  // A plan lists the failures of its steps separately.
  canFail: (step) => getChildSaga(step)?.output !== undefined,
  describeTarget: ({ definition }) => definition ?? 'inline steps',
};

function checkStepSource({ steps, output, definition, version }: SubsagaStep, resolver: ReferenceResolver): void {
  if ((steps === undefined) === (definition === undefined)) {
    resolver.addIssue('INVALID_FIELD', '/steps', 'A subsaga takes either "steps" or "definition".');
  } else if (steps && version !== undefined) {
    resolver.addIssue('INVALID_FIELD', '/version', '"version" needs "definition".');
  } else if (!steps && output !== undefined) {
    resolver.addIssue('INVALID_FIELD', '/output', '"output" needs "steps".', 'A definition has its own "output".');
  }
}

function checkPivots(step: SubsagaStep, resolver: ReferenceResolver): void {
  if (step.pivot) {
    const hint = 'Set "pivot" on one of its steps.';
    return resolver.addIssue('INVALID_PIVOT', '/pivot', 'A subsaga cannot be the pivot.', hint);
  }
  const field = step.optional ? 'optional' : step.forEach === undefined ? undefined : 'forEach';
  const pivot = field && flattenSteps([step]).find((innerStep) => innerStep.pivot);
  if (pivot) {
    const detail = `The subsaga contains the pivot "${pivot.id}", so it cannot take "${field}".`;
    resolver.addIssue('INVALID_PIVOT', `/${field}`, detail, 'A pivot is one step that must succeed.');
  }
}
