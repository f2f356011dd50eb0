import { type Column, findByName, type ScanRequest } from '#connector';
import { appendPointer, FabricError } from '#errors';
import { isJsonNumber, type Json } from '#json';
import { isIntegerInRange } from '#http/server';

const DEFAULT_NEIGHBOURS = 10;
const MAX_NEIGHBOURS = 1000;

/**
 * The search score, where higher is nearer: a cosine similarity, a dot product or a negated distance. NULL outside a
 * search.
 */
export const SCORE: Column = { name: 'score', type: 'double', isNullable: true, isGenerated: true };

/**
 * A search for the `k` rows nearest to `vector` in the whole table. A query's filters and paging apply to its result.
 */
export interface Search {
  readonly vector: readonly number[];
  readonly k: number;
}

/** Parses `@vector` and `@k`. Returns undefined without `@vector`, and the query is then an ordinary scan. */
export function parseVectorSearch({ name, parameters }: ScanRequest, dimensions?: number): Search | undefined {
  const namedParameters = Object.entries(parameters).map(([key, value]) => ({ name: key, value }));
  const [vector, k] = [findByName(namedParameters, 'vector'), findByName(namedParameters, 'k')];
  if (!vector) return undefined;
  const numbers = parseVector(vector.value);
  if (!numbers)
    throw createParameterError(vector.name, 'must be an array of numbers, each within the range of a 32-bit float');
  if (dimensions !== undefined && numbers.length !== dimensions) {
    throw createParameterError(
      vector.name,
      `has ${numbers.length} numbers, but the vectors of "${name}" have ${dimensions}`,
    );
  }
  const count = k ? k.value : DEFAULT_NEIGHBOURS;
  if (!isIntegerInRange(count, 1, MAX_NEIGHBOURS))
    throw createParameterError(k!.name, `must be an integer from 1 to ${MAX_NEIGHBOURS}`);
  return { vector: numbers, k: count };
}

/** Returns the vector that the option `vectorColumn` names, or else the table's first vector. */
export function selectVector<V extends { readonly name: string }>(
  { sourceName, vectors = [] }: { readonly sourceName: string; readonly vectors?: readonly V[] },
  vectorColumn: string | undefined,
): V | undefined {
  if (vectorColumn === undefined) return vectors[0];
  const vector = findByName(vectors, vectorColumn);
  if (vector) return vector;
  throw new FabricError('UNKNOWN_COLUMN', `"${sourceName}" has no vector column "${vectorColumn}".`, {
    pointer: '/options/vectorColumn',
  });
}

function parseVector(value: Json): number[] | undefined {
  if (!Array.isArray(value) || value.length === 0 || !value.every(isJsonNumber)) return undefined;
  const numbers = value.map(Number);
  return numbers.every((number) => Number.isFinite(Math.fround(number))) ? numbers : undefined;
}

function createParameterError(parameter: string, problem: string): FabricError {
  return new FabricError('INVALID_FIELD', `@${parameter} ${problem}.`, {
    pointer: appendPointer('/parameters', parameter),
  });
}
