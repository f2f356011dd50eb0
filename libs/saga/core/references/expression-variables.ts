import { MASK } from '#connector';
import { suggestClosestName } from '#errors';
import { type Expression, ExpressionError, Failure, type VariableUse, type WorkBudget } from '#expression';
import { estimateJsonLength, type Json, type JsonObject } from '#json';
import { expandRowAlias, getOutputValue, type Reference, type RuntimeReference } from './reference.ts';

/** What a variable of an expression reads. */
export type VariableTarget =
  Reference | RuntimeReference | { readonly root: 'response'; readonly path: readonly string[] };

/** The total length of the distinct expressions of one step. It bounds the time to compile them. */
export const MAX_STEP_EXPRESSION_LENGTH = 32 * 1024;

const VARIABLE_NAMES = ['parameters', 'steps', 'outcomes', 'item', 'index', 'saga', 'now', 'signalUrls'];

const targetsByExpression = new WeakMap<Expression, ReadonlyMap<VariableUse, VariableTarget>>();

/** Returns the target of each variable of `expression`. Throws an `ExpressionError` for the first that has none. */
export function bindVariables(expression: Expression): ReadonlyMap<VariableUse, VariableTarget> {
  return targetsByExpression.getOrInsertComputed(
    expression,
    ({ text, variableUses }) => new Map(variableUses.map((use) => [use, bindVariable(use, text)])),
  );
}

function bindVariable({ name, path, offset }: VariableUse, text: string): VariableTarget {
  const throwInvalidQuery = (detail: string, hint?: string): never => {
    throw new ExpressionError('INVALID_EXPRESSION', detail, text, offset, hint);
  };
  const requirePathLength = (length: number, target: VariableTarget): VariableTarget =>
    path.length === length
      ? target
      : throwInvalidQuery(`"${[name, ...path.slice(0, length)].join('.')}" has no members.`);
  const [key] = path;
  switch (name) {
    case 'parameters':
    case 'item':
      return { root: name, path };
    case 'response':
      return { root: name, path: expandRowAlias(path) };
    case 'index':
    case 'now':
      return requirePathLength(0, { root: name });
    case 'saga':
      if (key !== 'id' && key !== 'createdAt') return throwInvalidQuery('"saga" has only "id" and "createdAt".');
      return requirePathLength(1, key === 'id' ? { root: 'saga' } : { root: key });
    case 'signalUrls':
      if (key === undefined) return throwInvalidQuery('"signalUrls" must be followed by a constant signal name.');
      return requirePathLength(1, { root: name, name: key });
    case 'steps':
    case 'outcomes': {
      const hint = `Write ${name}.ID or ${name}["ID"], so that the step's dependencies are known before it runs.`;
      const stepId = key ?? throwInvalidQuery(`"${name}" must be followed by a constant step id.`, hint);
      if (name === 'outcomes') return requirePathLength(1, { root: name, stepId });
      return { root: name, stepId, path: expandRowAlias(path.slice(1)) };
    }
    default:
      return throwInvalidQuery(
        `Unknown variable "${name}".`,
        suggestClosestName(name, VARIABLE_NAMES) ?? `The variables are ${VARIABLE_NAMES.join(', ')}.`,
      );
  }
}

/**
 * Like `getOutputValue`, but fails the expression if the value is truncated or masked. `has()` and `.?` would otherwise
 * take such a value as absent.
 */
export function readOutputVariable(
  output: JsonObject | undefined,
  path: readonly string[],
  budget: WorkBudget,
): Json | undefined {
  if (output && path.length === 0) output = withRowAlias(output);
  if (!output?.truncated && !output?.masked) return getOutputValue(output, path);
  const value = path.length === 0 ? output : getOutputValue({ ...output, masked: false }, path);
  if (output.truncated && (value === undefined || path.length === 0))
    throw new Failure('The value is not available, because the output was truncated.', 'INVALID_REFERENCE');
  if (!output.masked || value === undefined) return value;
  budget.chargeCharacters(estimateJsonLength(value));
  if (!JSON.stringify(value).includes(MASK)) return value;
  throw new Failure('The value is not available, because it contains a masked secret.', 'INVALID_REFERENCE');
}

/** Adds `row` for access after a computed index or in a macro. It is not enumerable, so it appears in no result. */
function withRowAlias(output: JsonObject): JsonObject {
  const row = Array.isArray(output.rows) ? output.rows[0] : undefined;
  return row === undefined ? output : Object.defineProperty({ ...output }, 'row', { value: row });
}
