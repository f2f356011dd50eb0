import { throwFailure } from '../errors.ts';
import type { WorkBudget } from '../limits.ts';
import { type Numeric, toSafeInteger } from '../numbers.ts';
import type { Value, ValueByType } from '../values.ts';

type ParameterTypes = ValueByType & { any: Value };

export interface Overload {
  /** For a method, the first is the type of its receiver. */
  readonly parameterTypes: readonly (keyof ParameterTypes)[];
  readonly call: (budget: WorkBudget, ...values: Value[]) => Value;
}

/** The overloads of each function. `f(a, b)` and `a.f(b)` are the same call. */
export type FunctionTable = Record<string, readonly Overload[]>;

export function defineOverload<const Types extends readonly (keyof ParameterTypes)[]>(
  parameterTypes: Types,
  call: (budget: WorkBudget, ...values: { [Index in keyof Types]: ParameterTypes[Types[Index]] }) => Value,
): Overload {
  return { parameterTypes, call: call as unknown as Overload['call'] };
}

export function requireInteger(value: Numeric, parameterName: string, budget: WorkBudget): number {
  return toSafeInteger(value, budget) ?? throwFailure(`"${parameterName}" must be an integer.`);
}
