import { MASK } from '#connector';
import { Failure, type WorkBudget } from '#expression';
import { isJsonObject, type Json, type JsonObject } from '#json';
import { readOutputVariable } from './expression-variables.ts';
import { getValueAtPath } from './reference.ts';

/**
 * Reads `path` of the variable `response`. Fails the expression where a missing value may only seem to be missing, since
 * `has()` and `.?` would turn that into a wrong result.
 */
export function readResponseVariable(
  response: JsonObject,
  path: readonly string[],
  budget: WorkBudget,
): Json | undefined {
  const value = readOutputVariable(response, path, budget);
  if (value !== undefined || path[0] !== 'body') return value;
  if (typeof response.body === 'string')
    throw new Failure('The value is not available, because the body is not a JSON object.', 'INVALID_REFERENCE');
  if (response.masked && hasMaskedKeyOnPath(response, path, budget))
    throw new Failure('The value is not available, because a key contains a masked secret.', 'INVALID_REFERENCE');
  return undefined;
}

/** Whether truncation, masking or a parser's limit hides what the service sent at `path`. */
export function isResponseValueHidden(response: JsonObject, path: readonly string[], budget: WorkBudget): boolean {
  const { body, masked } = response;
  if (path[0] === 'body' && path.length > 1 && typeof body === 'string')
    return /^\s*[[{]/.test(body) || (masked === true && body.includes(MASK));
  try {
    readResponseVariable(response, path, budget);
    return false;
  } catch (error) {
    if (error instanceof Failure) return true;
    throw error;
  }
}

function hasMaskedKeyOnPath(response: JsonObject, path: readonly string[], budget: WorkBudget): boolean {
  let container: Json | undefined = response;
  for (const key of path) {
    const member: Json | undefined = getValueAtPath(container, [key]);
    if (member === undefined) break;
    container = member;
  }
  const keys = isJsonObject(container) ? Object.keys(container) : [];
  budget.charge(keys.length);
  return keys.some((key) => key.includes(MASK));
}
