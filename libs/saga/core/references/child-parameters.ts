import { isJsonObject, type Json, type JsonObject } from '#json';
import type { SubsagaStep } from '../model/request.ts';
import { type ReferenceResolver, UNRESOLVED } from './resolver.ts';

/**
 * Returns the parameters that the subsaga of `resolver` passes to its steps, with the defaults of its definition. Returns
 * undefined if they are not known yet, or are invalid.
 */
export function resolveChildParameters(resolver: ReferenceResolver): JsonObject | undefined {
  const { parameters = {}, resolvedDefinition } = resolver.step as SubsagaStep;
  const resolvedValue = resolver.resolve(parameters, '/parameters');
  if (isJsonObject(resolvedValue)) return withDefaults(resolvedValue, resolvedDefinition?.parameterSchema);
  if (resolvedValue !== UNRESOLVED)
    resolver.addIssue('INVALID_FIELD', '/parameters', '"parameters" must be an object.');
  return undefined;
}

/** Adds the `default` of each absent member of `schema.properties`, in nested objects too. */
function withDefaults(value: JsonObject, schema: Json | undefined): JsonObject {
  if (!isJsonObject(schema) || !isJsonObject(schema.properties)) return value;
  const members = Object.entries(schema.properties).flatMap(([name, memberSchema]) => {
    const defaultValue = isJsonObject(memberSchema) ? memberSchema.default : undefined;
    const member = Object.hasOwn(value, name) ? value[name] : defaultValue;
    if (member === undefined) return [];
    return [[name, isJsonObject(member) ? withDefaults(member, memberSchema) : member] as const];
  });
  return { ...value, ...Object.fromEntries(members) };
}
