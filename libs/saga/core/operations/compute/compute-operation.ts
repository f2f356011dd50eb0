import { MAX_RESULT_LENGTH } from '#expression';
import type { ComputeStep } from '../../model/request.ts';
import { getMaxStoredLength, resolveBoundedValue } from '../../references/bounded-value.ts';
import { createLocalStepPlan, LOCAL_OPERATION_DEFAULTS, runWithResolver } from '../local-operation.ts';
import type { LocalOperation } from '../step-operation.ts';

/** Records `value`, with its references and expressions resolved, as its output. */
export const computeOperation: LocalOperation<ComputeStep> = {
  ...LOCAL_OPERATION_DEFAULTS,
  actionFields: ['value'],
  outputFields: ['value'],

  planStep({ value }, { resolver }) {
    resolveBoundedValue(resolver, value, '/value', MAX_RESULT_LENGTH);
    return createLocalStepPlan();
  },

  runLocally: (step, context, now) =>
    runWithResolver(context, now, (resolver) => {
      const value = resolveBoundedValue(resolver, step.value, '/value', getMaxStoredLength(context.saga.plan.length));
      return { status: 'succeeded', endedAt: now, output: { value } };
    }),

  describeTarget: () => 'value',
};
