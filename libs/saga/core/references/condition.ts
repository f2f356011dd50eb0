import { appendPointer } from '#errors';
import { compareNumbers, isJsonNumber, isJsonObject, type Json, type JsonObject } from '#json';
import { type Comparison, resolveComparisons } from './comparisons.ts';
import { type ReferenceResolver, UNRESOLVED } from './resolver.ts';

/**
 * Returns false if any comparison of `when` is false, even if others have issues, so that one comparison can guard the
 * reference of another. A comparison that is invalid or unresolved counts as true.
 */
export function evaluateCondition(resolver: ReferenceResolver, when: JsonObject | string): boolean {
  if (typeof when === 'string') return resolver.evaluateCondition(when, '/when') ?? true;
  const results = Object.entries(when).map(([referenceText, member]) => {
    const pointer = appendPointer('/when', referenceText);
    const priorIssueCount = resolver.issues.length;
    const left = resolver.resolve({ $from: referenceText }, pointer);
    const comparisons = resolveComparisons(resolver, member, pointer);
    if (resolver.issues.length > priorIssueCount || left === UNRESOLVED) return true;
    return comparisons.every(
      (comparison) => comparison.value === UNRESOLVED || evaluateComparison(left, comparison, resolver, pointer),
    );
  });
  return !results.includes(false);
}

function evaluateComparison(
  left: Json,
  { operator, value: right }: Comparison,
  resolver: ReferenceResolver,
  pointer: string,
): boolean {
  if (operator === 'in') return (right as Json[]).some((candidate) => isEqual(left, candidate));
  if (operator === 'eq' || operator === 'ne') return isEqual(left, right) === (operator === 'eq');
  if (left === null) return false;
  const sign = compareScalars(left, right);
  if (sign === undefined) {
    resolver.addIssue('INVALID_FIELD', pointer, `"$${operator}" compares a number with a number, or text with text.`);
    return true;
  }
  return { gt: sign > 0, gte: sign >= 0, lt: sign < 0, lte: sign <= 0 }[operator];
}

function compareScalars(left: Json, right: Json): number | undefined {
  if (isJsonNumber(left) && isJsonNumber(right)) return compareNumbers(left, right);
  if (typeof left === 'string' && typeof right === 'string') return Number(left > right) - Number(left < right);
  return undefined;
}

function isEqual(left: Json | undefined, right: Json | undefined): boolean {
  if (isJsonNumber(left) && isJsonNumber(right)) return compareNumbers(left, right) === 0;
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => isEqual(item, right[index]));
  }
  if (!isJsonObject(left) || !isJsonObject(right)) return left === right;
  const keys = Object.keys(left);
  return keys.length === Object.keys(right).length && keys.every((key) => isEqual(left[key], right[key]));
}
