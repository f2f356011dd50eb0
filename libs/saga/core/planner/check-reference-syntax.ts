import { appendPointer, isMisspelling } from '#errors';
import { isJsonObject, type Json, type JsonObject, listJsonKeys } from '#json';
import type { Step } from '../model/request.ts';
import { getOperation } from '../operations/operations.ts';
import { getOperand } from '../references/reference.ts';
import type { ReferenceResolver } from '../references/resolver.ts';

const COMMON_FIELDS = ['when', 'forEach', 'parameters'];
const REFERENCE_PATH = /^(?:(?:parameters|steps|item|signalUrls)\.|(?:saga\.id|item)$)/;
const LITERAL_HINT = 'To use the object as data, write {"$literal": …} around it.';

/** Reports each object that is almost a `$from`, a `$cel` or a `$literal`, and would otherwise be taken as data. */
export function checkReferenceSyntax(resolver: ReferenceResolver, step: Step): void {
  const { actionFields, compensationFields, secretFields, tableWriteKind } = getOperation(step);
  for (const field in step) {
    const value = (step as unknown as JsonObject)[field];
    // Secrets are scalars, so their operation already rejects an object that is not a reference.
    if (typeof value !== 'object' || secretFields.includes(field)) continue;
    if (actionFields.includes(field) || compensationFields.includes(field) || COMMON_FIELDS.includes(field))
      checkValueSyntax(resolver, value, field, tableWriteKind !== undefined);
  }
}

/** Like `checkReferenceSyntax`, for the value of one `field`. */
export function checkValueSyntax(
  resolver: ReferenceResolver,
  fieldValue: Json,
  field: string,
  isTableWrite = false,
): void {
  // A pointer is built only for a value that has an error.
  const path: string[] = [];
  const checkValue = (value: Json | undefined, key: string): void => {
    if (typeof value !== 'object' || value === null) return;
    path.push(key);
    if (Array.isArray(value)) {
      value.forEach((item, index) => checkValue(item, String(index)));
    } else if (isJsonObject(value) && getOperand(value, '$literal') === undefined) {
      const keys = listJsonKeys(value);
      const error = findSyntaxError(value, keys) ?? (isTableWrite ? findMisplacedIncrement(path, value) : undefined);
      const pointer = error && path.reduce((parent, name) => appendPointer(parent, name), '');
      if (error) resolver.addIssue('INVALID_REFERENCE', pointer!, error, LITERAL_HINT);
      else for (const name of keys) checkValue(value[name], name);
    }
    path.pop();
  };
  checkValue(fieldValue, field);
}

/** Finds an `$increment` that a table write would store as data. */
function findMisplacedIncrement(path: readonly string[], object: JsonObject): string | undefined {
  const isStored = path[0] === 'payload' || (path[0] === 'setClauses' && path.length > 2);
  if (!isStored || getOperand(object, '$increment') === undefined) return undefined;
  return '"$increment" applies only to a whole column in "setClauses".';
}

function findSyntaxError(object: JsonObject, keys: readonly string[]): string | undefined {
  for (const key of keys) {
    if (key === '$from' || key === '$cel' || key === '$literal') {
      const otherKey = keys.find((candidate) => candidate !== key);
      if (otherKey !== undefined) return `"${key}" must be the only key of its object, which also has "${otherKey}".`;
    } else if (key.startsWith('$') || keys.length === 1) {
      const intendedKey = findIntendedKey(key, object[key]!);
      if (intendedKey) return `"${key}" is not a reference. Did you mean "${intendedKey}"?`;
    }
  }
  return undefined;
}

function findIntendedKey(key: string, value: Json): string | undefined {
  const lowerCaseKey = key.toLowerCase();
  if (key.startsWith('$') && isMisspelling(lowerCaseKey, '$literal')) return '$literal';
  if (lowerCaseKey === '$from' || lowerCaseKey === '$cel') return lowerCaseKey;
  const isPath = typeof value === 'string' && REFERENCE_PATH.test(value);
  return isPath && isMisspelling(lowerCaseKey, '$from') ? '$from' : undefined;
}
