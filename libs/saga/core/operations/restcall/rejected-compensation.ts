import { compileExpression } from '#expression';
import { isJsonObject, type Json, type JsonObject } from '#json';
import { getValueAtPath } from '../../references/reference.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { evaluateResponseCondition } from '../../references/response-condition.ts';

/**
 * Whether `undoOutput`, the 2xx response to a compensation, has an error flag that `successWhen` rejects. A flag is a
 * member of the body that is a boolean, such as `ok`, or that the action's response lacked, such as `error`.
 *
 * The status and the other members may differ in a successful compensation ("cancelled" for "confirmed"), so the
 * condition reads them from `actionOutput`. That is undefined if the action has not succeeded.
 */
export function hasRejectedFlag(
  resolver: ReferenceResolver,
  successWhen: string,
  undoOutput: JsonObject,
  actionOutput: JsonObject | undefined,
): boolean {
  let response: JsonObject | undefined;
  for (const { name, path } of compileExpression(successWhen).variableUses) {
    if (name !== 'response' || path[0] !== 'body') continue;
    const value = getValueAtPath(undoOutput, path) ?? null;
    const isNewMember = value !== null && actionOutput && (getValueAtPath(actionOutput, path) ?? null) === null;
    if (typeof value === 'boolean' || isNewMember)
      response = withValueAtPath(response ?? actionOutput ?? undoOutput, path, value) as JsonObject;
  }
  return response !== undefined && evaluateResponseCondition(resolver, successWhen, '/successWhen', response) === false;
}

function withValueAtPath(container: Json | undefined, [key, ...rest]: readonly string[], value: Json): Json {
  if (key === undefined) return value;
  const member = withValueAtPath(getValueAtPath(container, [key]), rest, value);
  if (Array.isArray(container) && Number(key) in container) return container.with(Number(key), member);
  return { ...(isJsonObject(container) && container), [key]: member };
}
