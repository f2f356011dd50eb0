import { Failure, throwFailure } from './errors.ts';
import { type Evaluation, type Evaluator, tryEvaluate } from './evaluation.ts';
import { getTypeName, isMap, listKeys, type Value } from './values.ts';

/** The compiled parts of `range.macro(variable, body)`, or of `range.map(variable, filter, body)`. */
export interface Comprehension {
  readonly range: Evaluator;
  /** The index of the variable in `Evaluation.localValues`. */
  readonly localIndex: number;
  readonly filter?: Evaluator;
  readonly body: Evaluator;
}

export const COMPREHENSIONS = new Map<string, (parts: Comprehension) => Evaluator>([
  ['all', (parts) => buildQuantifier(parts, false)],
  ['exists', (parts) => buildQuantifier(parts, true)],
  ['exists_one', (parts) => (evaluation) => selectItems(parts, parts.body, evaluation).length === 1],
  ['filter', (parts) => (evaluation) => selectItems(parts, parts.body, evaluation)],
  [
    'map',
    (parts) => (evaluation) =>
      selectItems(parts, parts.filter, evaluation).map((item) => {
        evaluation.localValues[parts.localIndex] = item;
        return parts.body(evaluation);
      }),
  ],
]);

function selectItems(parts: Comprehension, predicate: Evaluator | undefined, evaluation: Evaluation): Value[] {
  const range = parts.range(evaluation);
  if (!Array.isArray(range) && !isMap(range)) throwFailure(`Expected a list or a map, not ${getTypeName(range)}.`);
  const items = Array.isArray(range) ? range : listKeys(range, evaluation.budget);
  if (!predicate) return items;
  return items.filter((item) => {
    evaluation.localValues[parts.localIndex] = item;
    return predicate(evaluation);
  });
}

/** An item for which the body is `shortCircuitValue` decides the result, even if the body fails for other items. */
function buildQuantifier(parts: Comprehension, shortCircuitValue: boolean): Evaluator {
  return (evaluation) => {
    let firstFailure: Failure | undefined;
    for (const item of selectItems(parts, undefined, evaluation)) {
      evaluation.localValues[parts.localIndex] = item;
      const result = tryEvaluate(parts.body, evaluation);
      if (result === shortCircuitValue) return shortCircuitValue;
      if (result instanceof Failure) firstFailure ??= result;
    }
    if (firstFailure) throw firstFailure;
    return !shortCircuitValue;
  };
}

/** Builds `||`, for a `shortCircuitValue` of true, or `&&`. Either operand decides the result, even if the other fails. */
export function buildLogicalOperator(left: Evaluator, right: Evaluator, shortCircuitValue: boolean): Evaluator {
  return (evaluation) => {
    const leftResult = tryEvaluate(left, evaluation);
    if (leftResult === shortCircuitValue) return shortCircuitValue;
    if (!(leftResult instanceof Failure)) return right(evaluation);
    if (tryEvaluate(right, evaluation) === shortCircuitValue) return shortCircuitValue;
    throw leftResult;
  };
}
