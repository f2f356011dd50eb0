import { FabricError, appendPointer } from '#errors';
import type { Json, JsonObject } from '#json';
import type { ScanRequest } from './reader.ts';
import { findByName } from './table.ts';

/** Returns the query parameters that a procedure takes, under the procedure's own parameter names. */
export function listInputs({ table, parameters }: ScanRequest): JsonObject {
  const queryParameters = Object.entries(parameters).map(([name, value]) => ({ name, value }));
  const inputs = (table.parameters ?? []).flatMap(({ name, isRequired }): [string, Json][] => {
    const parameter = findByName(queryParameters, name);
    if (parameter || !isRequired) return parameter ? [[name, parameter.value]] : [];
    throw new FabricError('UNKNOWN_PARAMETER', `Procedure "${table.name}" requires the parameter "${name}".`, {
      pointer: appendPointer('/parameters', name),
      hint: `Add "${name}" to "parameters".`,
    });
  });
  return Object.fromEntries(inputs);
}
