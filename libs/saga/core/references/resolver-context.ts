import type { WorkBudget } from '#expression';
import { isJsonObject, type Json } from '#json';
import type { SagaRequest } from '../model/request.ts';
import { getValueAtPath, type RuntimeReference, UNRESOLVED } from './reference.ts';

export { UNRESOLVED };

/** The step index of a resolver for the saga's own `output`. */
export const NO_STEP = -1;

/** Returns the value of `reference`, or undefined if it has none. `budget` is passed if an expression reads it. */
export type RuntimeValueReader = (reference: RuntimeReference, budget?: WorkBudget) => Json | undefined;

/** The part of a saga that references can read before any step has run. */
export interface ResolverContext {
  readonly sagaId: string;
  readonly request: SagaRequest;
  /** The saga's parameters resolve to `UNRESOLVED`. Set for a definition, whose parameters come with each run. */
  readonly hasOpenParameters?: boolean;
  /** The saga's parameters, and the outputs and items that it reads, may contain `UNRESOLVED` at any depth. */
  readonly hasUnresolvedParameters?: boolean;
  /** Receives the total length of the values that references and parameters yield, in all steps. */
  readonly usage?: { referencedLength: number };
}

/** Returns the value at `path` in the saga's parameters, or undefined if there is none. */
export function readSagaParameter(context: ResolverContext, path: readonly string[]): Json | undefined {
  return context.hasOpenParameters ? UNRESOLVED : getValueAtPath(context.request.parameters ?? {}, path);
}

export function containsUnresolved(value: Json, budget: WorkBudget): boolean {
  budget.charge(1);
  if (!Array.isArray(value) && !isJsonObject(value)) return value === UNRESOLVED;
  return Object.values(value).some((member) => containsUnresolved(member, budget));
}
