import type { Column, Reader, ScanPlan, ScanRequest, TableSchema } from '#connector';
import { stringifyJson } from '#json';
import { findEqualityFilter } from '../matching.ts';
import { createKeyLookupSupport, planFullScan, planScan, runScan, type Scan, type ScannedRow } from '../scan.ts';
import { splitIntoBatches } from '../store.ts';
import type { ReadLimits } from '../../base/deadline.ts';
import { parseVectorSearch } from '../../vector/search.ts';
import type { Point, QdrantApi } from './api.ts';
import {
  getColumnValue,
  getFieldPath,
  getFilteredIds,
  getMaxQueryLimit,
  getSearchVector,
  isPlainKey,
} from './columns.ts';
import { PAYLOAD_PREFIX, VECTOR_PREFIX } from './schema-format.ts';

/** Keeps a response with the largest common vectors far below the response size limit. */
export const POINTS_PER_CALL = 200;
/** For these metrics, a lower Qdrant score means a nearer point. */
const DISTANCE_METRICS = ['Euclid', 'Manhattan'];

/**
 * Pushes down id lookups, projections and vector searches. Qdrant's payload filters are not used: they match only
 * values of the same type, and strict mode rejects them without an index.
 */
export class QdrantReader implements Reader {
  constructor(
    private readonly sourceName: string,
    private readonly api: QdrantApi,
  ) {}

  planScan(request: ScanRequest): ScanPlan {
    const { table, columns } = request;
    const vector = getSearchVector(table, request.options);
    const search = vector && parseVectorSearch(request, vector.size);
    const scan = search
      ? planFullScan(columns)
      : planScan(request, createKeyLookupSupport(findEqualityFilter(request.filters, 'id')));
    const projection = buildProjection(scan.requiredColumns);
    const { api } = this;
    async function* searchNearest(limits: ReadLimits): AsyncGenerator<ScannedRow[]> {
      const body = { query: [...search!.vector], using: vector!.using || undefined, limit: search!.k, ...projection };
      const { points } = await api.callRoute('POST /points/query', table.sourceName, body, limits);
      const sign = DISTANCE_METRICS.includes(vector!.distance) ? -1 : 1;
      yield points.map((point) => toScannedRow({ ...point, score: sign * Number(point.score) }));
    }
    const ids = getFilteredIds(scan.filters);
    const description = search
      ? `query for the ${search.k} nearest to @vector`
      : ids
        ? `${ids.length} by id`
        : 'scroll';
    return {
      statement: `${table.sourceName}: ${description}, ${stringifyJson(projection)}`,
      filters: scan.filters,
      isProjected: true,
      isPaged: scan.paging !== undefined,
      fetch: (context) => {
        const batches = search ? searchNearest(context) : readPoints(api, table, scan, context);
        return runScan(this.sourceName, scan, batches, context);
      },
    };
  }
}

export async function* readPoints(
  api: QdrantApi,
  { sourceName }: TableSchema,
  { filters, requiredColumns }: Scan,
  limits: ReadLimits,
): AsyncGenerator<Required<ScannedRow>[]> {
  const projection = buildProjection(requiredColumns);
  const filteredIds = getFilteredIds(filters);
  for (const ids of splitIntoBatches(filteredIds ?? [], POINTS_PER_CALL)) {
    yield (await api.callRoute('POST /points', sourceName, { ids, ...projection }, limits)).map(toScannedRow);
  }
  if (filteredIds) return;
  for await (const points of scrollPoints(api, sourceName, projection, limits)) yield points.map(toScannedRow);
}

export async function* scrollPoints(
  api: QdrantApi,
  sourceName: string,
  projection: ReturnType<typeof buildProjection>,
  limits: ReadLimits,
): AsyncGenerator<Point[]> {
  // Read for each scan, because strict mode can change after the table is registered. It does not limit reads by id.
  const { config } = await api.callRoute('GET ', sourceName, undefined, limits);
  const limit = Math.min(POINTS_PER_CALL, getMaxQueryLimit(config));
  for (let offset; offset !== null;) {
    const body: Parameters<typeof api.callRoute<'POST /points/scroll'>>[2] = { limit, offset, ...projection };
    const page = await api.callRoute('POST /points/scroll', sourceName, body, limits);
    yield page.points;
    offset = page.next_page_offset ?? null;
  }
}

function toScannedRow(point: Point): Required<ScannedRow> {
  return { id: stringifyJson(point.id), row: (column) => getColumnValue(point, column) };
}

function buildProjection(columns: readonly Column[]): {
  with_payload: boolean | string[];
  with_vector: boolean | string[];
} {
  const listNamesWithPrefix = (prefix: string): string[] =>
    columns.map(getFieldPath).flatMap((path) => (path.startsWith(prefix) ? [path.slice(prefix.length)] : []));
  const [fields, vectors] = [listNamesWithPrefix(PAYLOAD_PREFIX), listNamesWithPrefix(VECTOR_PREFIX)];
  const arePlain = fields.every(isPlainKey);
  return {
    with_payload: fields.length > 0 && (!arePlain || fields),
    with_vector: vectors.length > 0 && (vectors.includes('') || vectors),
  };
}
