import { isJsonObject, type Json, type JsonObject } from '#json';
import type { QueryParameterUse } from '../../model/query-binder.ts';
import { type ReferenceResolver, UNRESOLVED } from '../../references/resolver.ts';

/**
 * Returns the parameters of a `query` step: all of its own, which may be the inputs of a procedure, and those of the
 * saga that `uses` names.
 */
export function resolveQueryParameters(resolver: ReferenceResolver, uses: readonly QueryParameterUse[]): JsonObject {
  const { issues, step } = resolver;
  const parameters = new Map<string, Json>();
  for (const name of Object.keys(step.parameters ?? {})) parameters.set(name, resolver.resolveParameter(name, '/sql'));
  for (const { name, position } of uses) {
    if (parameters.has(name)) continue;
    const issueIndex = issues.length;
    parameters.set(name, resolver.resolveParameter(name, '/sql'));
    const issue = issues[issueIndex];
    if (issue)
      issues[issueIndex] = { ...issue, detail: `Line ${position.line}, column ${position.column}: ${issue.detail}` };
  }
  return Object.fromEntries(parameters);
}

/** Whether no part of `value` is `UNRESOLVED`. */
export function isFullyResolved(value: Json): boolean {
  if (Array.isArray(value)) return value.every(isFullyResolved);
  return isJsonObject(value) ? Object.values(value).every(isFullyResolved) : value !== UNRESOLVED;
}
