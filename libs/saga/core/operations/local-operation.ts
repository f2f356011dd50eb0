import type { Task } from '../model/state.ts';
import type { ReferenceResolver } from '../references/resolver.ts';
import { createRuntimeResolver } from '../references/runtime-resolver.ts';
import type { StepContext, StepOperation, StepPlan } from './step-operation.ts';

/** The members that are equal for operations that send no request. */
export const LOCAL_OPERATION_DEFAULTS = {
  compensationFields: [],
  secretFields: [],
  describeGap: () => ({}),
  // Each of these operations rejects an output that is too large.
  truncateOutput: (output) => output,
} satisfies Partial<StepOperation>;

export function createLocalStepPlan(): StepPlan {
  return { guarantee: 'exactly_once', compensation: 'not_needed' };
}

/** Returns the result of `run`, or a failed action if `run` adds an issue to its resolver. */
export function runWithResolver(
  { saga, state, stepIndex }: StepContext,
  now: number,
  run: (resolver: ReferenceResolver) => Partial<Task>,
): Partial<Task> {
  const resolver = createRuntimeResolver(saga, state, stepIndex, { now });
  const result = run(resolver);
  const error = resolver.formatFirstIssue();
  return error ? { status: 'failed', endedAt: now, error } : result;
}
