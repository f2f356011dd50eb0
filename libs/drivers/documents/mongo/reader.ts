import { BSON, type Document, type FindOptions } from 'mongodb';
import type { Column, Paging, Predicate, Reader, ScanPlan, ScanRequest, TableSchema } from '#connector';
import { listColumnTests, type RowAccessor } from '../matching.ts';
import {
  BATCH_ROWS,
  listFilterColumns,
  planScan,
  type PushdownSupport,
  runScan,
  type Scan,
  type ScannedRow,
} from '../scan.ts';
import type { ReadLimits } from '../../base/deadline.ts';
import { getDefaultCollation } from './collation.ts';
import {
  canHoldNaN,
  combineFilters,
  getAlternateTypes,
  hasSimpleName,
  isCollatedLookup,
  isSafeUnderCollation,
  toMongoFilter,
} from './filters.ts';
import type { MongoServer } from './server.ts';
import { DESERIALIZE_OPTIONS, getColumnValue } from './values.ts';

export interface FindQuery extends FindOptions {
  readonly filter: Document;
}

const PUSHDOWN_SUPPORT: PushdownSupport = {
  canFilter: (filter) => toMongoFilter(filter) !== undefined,
  canPage: (order, filters) => order.length === 0 || listComparedColumns(order, filters).every(getAlternateTypes),
};

export class MongoReader implements Reader {
  constructor(
    private readonly sourceName: string,
    private readonly server: MongoServer,
  ) {}

  planScan(request: ScanRequest): ScanPlan {
    const { table } = request;
    const { scan, queries, filters } = planQueries(request);
    return {
      statement: queries.map((query) => formatStatement(table, query)).join('; '),
      filters,
      isProjected: queries[0]!.projection !== undefined,
      isPaged: scan.paging !== undefined,
      fetch: (context) =>
        this.server.usageTracker.trackOperation(
          runScan(this.sourceName, scan, this.readRows(table, queries, context), context),
        ),
    };
  }

  private async *readRows(
    table: TableSchema,
    queries: FindQuery[],
    { signal, deadline }: ReadLimits,
  ): AsyncGenerator<ScannedRow[]> {
    for (const query of queries) {
      for await (const documents of readBatches(
        this.server,
        table,
        { ...query, ...DESERIALIZE_OPTIONS },
        { signal, deadline },
      )) {
        yield documents.map((document) => ({ row: createRowAccessor(document) }));
      }
    }
  }
}

/**
 * A lookup of collated text runs under the collection's collation, so that it can use the indexes. The engine then
 * tests the rows again.
 */
function planQueries(request: ScanRequest): { scan: Scan; queries: FindQuery[]; filters: readonly Predicate[] } {
  const { table, columns, paging } = request;
  const pushableFilters = request.filters.filter(PUSHDOWN_SUPPORT.canFilter);
  // The server can apply paging only with exact filters, which need the simple collation.
  const hasLookup = listColumnTests(pushableFilters).some(
    (test) => isCollatedLookup(test) && (test.collation || !paging),
  );
  const collation = hasLookup ? getDefaultCollation(table) : undefined;
  const isCollated = (filter: Predicate): boolean => listColumnTests([filter]).some((test) => test.collation);
  if (!collation && !request.filters.some(isCollated)) {
    const scan = planScan(
      { ...request, paging: paging?.order.some((key) => key.collation) ? undefined : paging },
      PUSHDOWN_SUPPORT,
    );
    return { scan, queries: buildQueries(scan), filters: scan.filters };
  }
  const usableFilters = pushableFilters.filter(
    (filter) => !collation || listColumnTests([filter]).every(isSafeUnderCollation),
  );
  const scan = planScan({ columns, filters: usableFilters.filter((filter) => !isCollated(filter)) }, PUSHDOWN_SUPPORT);
  const filters = [...scan.filters, ...usableFilters.filter(isCollated)];
  const queries = buildQueries({ ...scan, filters }).map((query) => (collation ? { ...query, collation } : query));
  return { scan, queries, filters };
}

export async function* readBatches(
  server: MongoServer,
  { sourceName, isWritable }: TableSchema,
  { filter, ...options }: FindQuery,
  { deadline, signal }: ReadLimits,
): AsyncGenerator<Document[]> {
  // Text compares by code point unless `options` has a collation. A view rejects any collation other than its own.
  const collation = isWritable ? { locale: 'simple' } : undefined;
  const cursor = await server.runOperation(deadline, async (db, maxTimeMS) =>
    db.collection(sourceName).find(filter, { batchSize: 5 * BATCH_ROWS, collation, maxTimeMS, signal, ...options }),
  );
  try {
    while (await server.runOperation(deadline, () => cursor.hasNext())) yield cursor.readBufferedDocuments();
  } finally {
    void cursor.close().catch(() => undefined);
  }
}

function createRowAccessor(document: Document): RowAccessor {
  return (column) => getColumnValue((field) => (Object.hasOwn(document, field) ? document[field] : undefined), column);
}

export function buildProjection(columns: readonly Column[]): Document | undefined {
  if (!columns.every(hasSimpleName)) return undefined;
  return columns.length === 0 ? { _id: 1 } : { _id: 0, ...Object.fromEntries(columns.map(({ name }) => [name, 1])) };
}

export function toMongoFilters(filters: readonly Predicate[]): Document[] {
  return filters.flatMap((filter) => toMongoFilter(filter) ?? []);
}

/**
 * The server can sort and limit only documents with no value of an alternate type. A second query fetches the rest, to
 * be merged.
 */
function buildQueries({ filters, paging, requiredColumns }: Scan): FindQuery[] {
  const parts = toMongoFilters(filters);
  const baseQuery = { filter: combineFilters(parts), projection: buildProjection(requiredColumns) };
  if (!paging) return [baseQuery];
  const limit = Math.max(paging.offset + paging.limit, 1);
  if (paging.order.length === 0) {
    return [
      parts.length === 0 ? { ...baseQuery, limit } : { ...baseQuery, batchSize: Math.min(limit + 100, 5 * BATCH_ROWS) },
    ];
  }
  const alternateTypeFilters = listComparedColumns(paging.order, filters).flatMap((column) => [
    { [column.name]: { $type: getAlternateTypes(column) } },
    ...(canHoldNaN(column) ? [{ [column.name]: NaN }] : []),
  ]);
  const sort = new Map<string, 1 | -1>();
  for (const { column, descending } of paging.order)
    if (!sort.has(column.name)) sort.set(column.name, descending ? -1 : 1);
  return [
    { ...baseQuery, filter: combineFilters([...parts, { $nor: alternateTypeFilters }]), sort, limit },
    { ...baseQuery, filter: combineFilters([...parts, { $or: alternateTypeFilters }]) },
  ];
}

function listComparedColumns(order: Paging['order'], filters: readonly Predicate[]): Column[] {
  const columns = [...listFilterColumns(filters), ...order.map(({ column }) => column)];
  return [...new Map(columns.map((column) => [column.name, column])).values()];
}

function formatStatement(
  { sourceName }: TableSchema,
  { filter, projection = {}, sort, limit, collation }: FindQuery,
): string {
  const toJson = (value: unknown): string => BSON.EJSON.stringify(value);
  const page = `${sort ? `.sort(${toJson(sort)})` : ''}${limit ? `.limit(${limit})` : ''}`;
  return `db.${sourceName}.find(${toJson(filter)}, ${toJson(projection)})${collation ? `.collation(${toJson(collation)})` : ''}${page}`;
}
