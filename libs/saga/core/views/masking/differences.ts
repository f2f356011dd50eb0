import { ExactNumber, isJsonObject, type Json } from '#json';
import { getValueAtPath, UNRESOLVED } from '../../references/reference.ts';
import { mapMembers } from '../../references/sensitive-paths.ts';

/**
 * Returns `actual`, with the result of `replace` in place of each part that is not equal in `redacted`. If both result
 * from one computation, of which only the first read sensitive values, those parts are the ones that depend on them.
 */
export function replaceDifferences(actual: Json, redacted: Json | undefined, replace: (part: Json) => Json): Json {
  if (actual === redacted || actual === undefined) return actual;
  if ((Array.isArray(actual) && Array.isArray(redacted)) || (isJsonObject(actual) && isJsonObject(redacted)))
    return mapMembers(actual, (member, key) => replaceDifferences(member, getValueAtPath(redacted, [key]), replace));
  const isEqualNumber =
    actual instanceof ExactNumber &&
    redacted instanceof ExactNumber &&
    redacted !== UNRESOLVED &&
    actual.text === redacted.text;
  return isEqualNumber ? actual : replace(actual);
}
