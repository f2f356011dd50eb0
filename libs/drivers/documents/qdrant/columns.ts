import type { Schemas } from '@qdrant/js-client-rest';
import { IsOptional } from 'class-validator';
import { type Column, type ColumnType, type TableDeclaration, findByName, type Predicate } from '#connector';
import { isJsonNumber, isJsonObject, type Json, type JsonObject, parseJsonNumber, stringifyJson } from '#json';
import { IsText, validateDto } from '#http/server';
import { addDeclaredColumns, findCommonType, MAX_COLUMN_COUNT, SAMPLE_ROWS } from '../columns.ts';
import { parseVerbatim } from '../json-cells.ts';
import { getEqualityValues } from '../matching.ts';
import { getMember } from '../values.ts';
import type { ReadLimits } from '../../base/deadline.ts';
import { SCORE, selectVector } from '../../vector/search.ts';
import type { Point, QdrantApi } from './api.ts';
import { PAYLOAD_PREFIX, type Vector, VECTOR_PREFIX, type VectorTable } from './schema-format.ts';

const UUID_PATTERN = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/;

class SearchOptions {
  @IsOptional() @IsText() vectorColumn?: string;
}

export async function describeCollection(
  api: QdrantApi,
  name: string,
  limits: ReadLimits,
  declaration?: TableDeclaration,
): Promise<VectorTable> {
  const { config } = await api.callRoute('GET ', name, undefined, limits);
  const sample = { limit: Math.min(SAMPLE_ROWS / 4, getMaxQueryLimit(config)), with_payload: true, with_vector: false };
  const { points } = await api.callRoute('POST /points/scroll', name, sample, limits, parseVerbatim);
  const vectorConfig = config.params.vectors ?? {};
  const paramsByName = (typeof vectorConfig.size === 'number' ? { '': vectorConfig } : vectorConfig) as Record<
    string,
    Schemas['VectorParams']
  >;
  const vectors = Object.entries(paramsByName).map(([using, { size, distance }]) => ({
    name: using || 'vector',
    using,
    size,
    distance,
  }));
  const hasIntegerIds = points.length > 0 && points.every(({ id }) => /^\d{1,18}$/.test(stringifyJson(id)));
  const builtInColumns: Column[] = [
    { name: 'id', type: hasIntegerIds ? 'long' : 'string', isNullable: false },
    ...vectors.map((vector): Column => ({
      name: vector.name,
      type: 'Json',
      isNullable: true,
      nativeType: VECTOR_PREFIX + vector.using,
    })),
    SCORE,
  ];
  const types = new Map<string, ColumnType[]>();
  for (const [field, value] of points.flatMap(({ payload }) => Object.entries(payload ?? {}))) {
    types.set(field, [...new Set([...(types.get(field) ?? []), ...inferTypes(value)])]);
  }
  const fields = [...types].slice(0, MAX_COLUMN_COUNT).map(([field, sampledTypes]): Column => {
    const isReserved = findByName(builtInColumns, field) !== undefined || field.startsWith(PAYLOAD_PREFIX);
    return { name: isReserved ? PAYLOAD_PREFIX + field : field, type: findCommonType(sampledTypes), isNullable: true };
  });
  const table = {
    sourceName: name,
    name,
    columns: addDeclaredColumns([...builtInColumns, ...fields], declaration),
    key: ['id'],
    // With custom sharding a write needs a shard key, and an id is unique only within one.
    isWritable: config.params.sharding_method !== 'custom',
    vectors,
  };
  getSearchVector(table, declaration?.options ?? {});
  return table;
}

/** Returns the largest `limit` that the collection's strict mode accepts. */
export function getMaxQueryLimit({ strict_mode_config }: Schemas['CollectionConfig']): number {
  const { enabled, max_query_limit } = (strict_mode_config ?? {}) as Schemas['StrictModeConfigOutput'];
  return (enabled && max_query_limit) || Infinity;
}

/** Returns whether Qdrant reads `key` as one payload key and not as a path. */
export function isPlainKey(key: string): boolean {
  return /^[\w-]+$/.test(key);
}

function inferTypes(value: Json): ColumnType[] {
  if (value === null) return [];
  if (isJsonNumber(value)) return [/^-?\d{1,18}$/.test(String(value)) ? 'long' : 'double'];
  return [typeof value === 'string' ? 'string' : typeof value === 'boolean' ? 'bool' : 'Json'];
}

/** Returns the vector that a search uses, or undefined if the collection has no dense vectors. */
export function getSearchVector(table: VectorTable, options: JsonObject): Vector | undefined {
  return selectVector(table, validateDto(SearchOptions, { ...options }, '/options').vectorColumn);
}

/**
 * Returns the field of a point that holds `column`: `id`, `score`, or a name after `VECTOR_PREFIX` or `PAYLOAD_PREFIX`.
 */
export function getFieldPath({ name, nativeType }: Column): string {
  if (nativeType?.startsWith(VECTOR_PREFIX)) return nativeType;
  return name === 'id' || name === SCORE.name || name.startsWith(PAYLOAD_PREFIX) ? name : PAYLOAD_PREFIX + name;
}

export function getColumnValue(point: Point, column: Column): Json {
  const path = getFieldPath(column);
  if (path.startsWith(PAYLOAD_PREFIX)) return getMember(point.payload, path.slice(PAYLOAD_PREFIX.length));
  if (path.startsWith(VECTOR_PREFIX)) return getNamedVectors(point)[path.slice(VECTOR_PREFIX.length)] ?? null;
  return path === 'id' ? point.id : (point.score ?? null);
}

export function getNamedVectors({ vector }: Point): JsonObject {
  return isJsonObject(vector) ? vector : vector ? { '': vector } : {};
}

/** Parses an unsigned 64-bit integer or a UUID. Returns undefined for any other `text`. */
export function parsePointId(text: string): Schemas['ExtendedPointId'] | undefined {
  if (/^(?:0|[1-9]\d{0,19})$/.test(text))
    return BigInt(text) < 2n ** 64n ? (parseJsonNumber(text) as number) : undefined;
  return UUID_PATTERN.test(text.toLowerCase()) ? text.toLowerCase() : undefined;
}

/** Returns the ids that an equality filter on `id` lists, or undefined if there is no such filter. */
export function getFilteredIds(filters: readonly Predicate[]): Schemas['ExtendedPointId'][] | undefined {
  const ids = getEqualityValues(filters, 'id')?.flatMap((text) => parsePointId(text) ?? []);
  return ids && [...new Map(ids.map((id) => [String(id), id])).values()];
}
