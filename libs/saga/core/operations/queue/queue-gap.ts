import type { JsonObject } from '#json';
import type { Gap, Phase } from '../../model/state.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { createRuntimeResolver } from '../../references/runtime-resolver.ts';
import { buildIdempotencyKey } from '../restcall/call.ts';
import type { StepContext } from '../step-operation.ts';

/** Describes the jobs or messages of a step. The top level is the one that an operator has to check. */
export function describeQueueGap(
  gap: Gap,
  { saga, state, stepIndex }: StepContext,
  describeMessage: (resolver: ReferenceResolver, phase: Phase, id: string) => JsonObject,
): JsonObject {
  const stepState = state.steps[stepIndex]!;
  const describePhase = (phase: Phase): JsonObject => {
    const resolver = createRuntimeResolver(saga, state, stepIndex);
    const id = buildIdempotencyKey(saga.id, stepIndex, phase, stepState[phase]?.idempotencyKeyVersion);
    const { data, ...address } = describeMessage(resolver, phase, id);
    return resolver.issues.length === 0 ? { ...address, data: data! } : address;
  };
  const action = describePhase('action');
  if (gap.reason === 'compensation_failed') return { ...describePhase('undo'), action };
  return stepState.undo ? { ...action, compensation: describePhase('undo') } : action;
}
