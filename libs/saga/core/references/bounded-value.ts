import { MAX_RESULT_DEPTH, MAX_RESULT_LENGTH } from '#expression';
import { estimateJsonLength, isJsonObject, type Json, stringifyJson } from '#json';
import type { ReferenceResolver } from './resolver.ts';

/** A saga is loaded whole, so each of its steps gets an equal share of this length. */
const MAX_TOTAL_VALUE_LENGTH = 4 * MAX_RESULT_LENGTH;
const MIN_VALUE_SHARE = 16 * 1024;

/** Returns the maximum length of a value that one step of a saga with `stepCount` steps computes and stores. */
export function getMaxStoredLength(stepCount: number): number {
  return Math.min(Math.max(Math.floor(MAX_TOTAL_VALUE_LENGTH / stepCount), MIN_VALUE_SHARE), MAX_RESULT_LENGTH);
}

/**
 * Resolves a value that the saga keeps, and reports one that is too long or too deeply nested. A chain of steps could
 * otherwise double it, or nest it further, at each step.
 */
export function resolveBoundedValue(
  resolver: ReferenceResolver,
  value: Json,
  pointer: string,
  maxLength: number,
): Json {
  const resolved = resolver.resolve(value, pointer);
  if (estimateJsonLength(resolved) > maxLength || stringifyJson(resolved).length > maxLength)
    resolver.addIssue('LIMIT_EXCEEDED', pointer, `The value exceeds ${maxLength} characters of JSON.`);
  else if (isDeeperThan(resolved, MAX_RESULT_DEPTH))
    resolver.addIssue('LIMIT_EXCEEDED', pointer, `The value is nested more than ${MAX_RESULT_DEPTH} levels deep.`);
  return resolved;
}

function isDeeperThan(value: Json, maxDepth: number): boolean {
  if (!Array.isArray(value) && !isJsonObject(value)) return false;
  return maxDepth === 0 || Object.values(value).some((member) => isDeeperThan(member, maxDepth - 1));
}
