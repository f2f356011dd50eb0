import type { FailStep } from '../../model/request.ts';
import { type ReferenceResolver, UNRESOLVED } from '../../references/resolver.ts';
import { createLocalStepPlan, LOCAL_OPERATION_DEFAULTS, runWithResolver } from '../local-operation.ts';
import type { LocalOperation } from '../step-operation.ts';

const MAX_MESSAGE_LENGTH = 2000;

/** Fails with `message`. */
export const failOperation: LocalOperation<FailStep> = {
  ...LOCAL_OPERATION_DEFAULTS,
  actionFields: ['message'],
  outputFields: [],

  planStep(step, { resolver }) {
    resolveMessage(step, resolver);
    return createLocalStepPlan();
  },

  runLocally: (step, context, now) =>
    runWithResolver(context, now, (resolver) => ({
      status: 'failed',
      endedAt: now,
      error: resolveMessage(step, resolver),
    })),

  describeTarget: () => 'message',
};

/** The message also goes to text columns, which cannot store a NUL character or an unpaired surrogate. */
function resolveMessage(step: FailStep, resolver: ReferenceResolver): string | undefined {
  const message = resolver.resolve(step.message, '/message');
  if (typeof message === 'string' && message !== '')
    return message.slice(0, MAX_MESSAGE_LENGTH).replaceAll('\0', '\ufffd').toWellFormed();
  if (message !== UNRESOLVED) resolver.addIssue('INVALID_FIELD', '/message', '"message" must be a non-empty string.');
  return undefined;
}
