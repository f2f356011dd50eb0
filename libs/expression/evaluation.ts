import { Failure } from './errors.ts';
import type { WorkBudget } from './limits.ts';
import type { Value } from './values.ts';

/** A free variable with the constant keys that follow it. `steps["a"].rows[0]` is `steps`, with `a`, `rows` and `0`. */
export interface VariableUse {
  readonly name: string;
  readonly path: readonly string[];
  /** The index of `name` in the expression's text. */
  readonly offset: number;
  /** The expression accepts that the value is missing, through `has()`, `.?` or `[?]`. */
  readonly isOptional: boolean;
}

/** Returns undefined if `use` has no value. It is called at most once for each use in one evaluation. */
export type VariableReader = (use: VariableUse, budget: WorkBudget) => Value | undefined;

/** The state of one evaluation. */
export interface Evaluation {
  readonly readVariable: VariableReader;
  readonly budget: WorkBudget;
  /** The values that have been read, by the index of their use. */
  readonly variableValues: (Value | undefined)[];
  /** The values of the variables that macros bind, by nesting depth. */
  readonly localValues: Value[];
}

/** A compiled syntax node. */
export type Evaluator = (evaluation: Evaluation) => Value;

const DISCARDED_FAILURE_UNITS = 300;

/** Returns the failure of `evaluate` instead of throwing it, unless it is an exceeded limit. */
export function tryEvaluate(evaluate: Evaluator, evaluation: Evaluation): Value | Failure {
  try {
    return evaluate(evaluation);
  } catch (error) {
    if (!(error instanceof Failure) || error.code === 'LIMIT_EXCEEDED') throw error;
    evaluation.budget.charge(DISCARDED_FAILURE_UNITS);
    return error;
  }
}
