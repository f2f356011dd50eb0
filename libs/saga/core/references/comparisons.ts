import type { Condition } from '#connector';
import { appendPointer, suggestClosestName } from '#errors';
import { isJsonObject, type Json, type JsonObject } from '#json';
import { isIndirect } from './reference.ts';
import { type ReferenceResolver, UNRESOLVED } from './resolver.ts';

/** An operator and its resolved right operand. */
export type Comparison = Omit<Condition, 'column'>;

const OPERATORS = new Map<string, Condition['operator']>(
  (['eq', 'ne', 'gt', 'gte', 'lt', 'lte', 'in'] as const).map((operator) => [`$${operator}`, operator]),
);

/** Resolves one member of a `filter` or a `when`: a value to test for equality, or an object of operators. */
export function resolveComparisons(resolver: ReferenceResolver, member: Json, pointer: string): Comparison[] {
  if (listOperatorKeys(member).length === 0) return [{ operator: 'eq', value: resolver.resolve(member, pointer) }];
  return Object.entries(member as JsonObject).flatMap(([key, operand]) => {
    const operator = OPERATORS.get(key);
    if (operator)
      return [{ operator, value: resolveOperand(resolver, operator, operand, appendPointer(pointer, key)) }];
    reportUnknownOperator(resolver, key, pointer, [...OPERATORS.keys()]);
    return [];
  });
}

function resolveOperand(
  resolver: ReferenceResolver,
  operator: Condition['operator'],
  operand: Json,
  pointer: string,
): Json {
  const value = resolver.resolve(operand, pointer);
  if (operator === 'in' && !Array.isArray(value) && value !== UNRESOLVED) {
    resolver.addIssue('INVALID_FIELD', pointer, '"$in" takes an array.');
  } else if (value === null && operator !== 'eq' && operator !== 'ne') {
    resolver.addIssue('INVALID_FIELD', pointer, `"$${operator}" cannot compare with null.`);
  }
  return value;
}

export function listOperatorKeys(value: Json): string[] {
  return isJsonObject(value) && !isIndirect(value) ? Object.keys(value).filter((key) => key.startsWith('$')) : [];
}

export function reportUnknownOperator(
  resolver: ReferenceResolver,
  key: string,
  objectPointer: string,
  allowedKeys: readonly string[],
): void {
  const detail = `"${key}" cannot be used here. The operators are ${allowedKeys.join(', ')}.`;
  const hint = suggestClosestName(key, allowedKeys) ?? 'Write {"$literal": …} around an object that is a value.';
  resolver.addIssue('INVALID_FIELD', appendPointer(objectPointer, key), detail, hint);
}
