import type { FetchContext, FetchSummary, HttpService, Predicate, Reader, ScanPlan, ScanRequest } from '#connector';
import type { Json, JsonObject } from '#json';
import { parseTableOptions, type RestPaging, type RestTableOptions } from './options.ts';
import { type PagedResource, PageReader } from './page-reader.ts';
import { buildFirstPageUrl, getPositionParameter, getValueAtPath } from './pages.ts';
import { buildResourceUrl } from './service.ts';

const SAMPLE_TIMEOUT_MS = 30_000;
const LINK_HEADER: RestPaging = { type: 'link' };
/** A service could format a value of any other type differently, and its filter would then match nothing. */
const FILTERED_TYPES = ['string', 'int', 'long', 'bool'];

type Resource = PagedResource & Pick<RestTableOptions, 'filterParameters'>;

/** Reads the JSON arrays of a service as tables. */
export class RestReader implements Reader {
  private readonly pageReader: PageReader;

  constructor(
    sourceName: string,
    private readonly service: HttpService,
    private readonly defaults: RestTableOptions,
  ) {
    this.pageReader = new PageReader(sourceName, service);
  }

  planScan(request: ScanRequest): ScanPlan {
    const { url, paging, rowsPath, filterParameters } = this.buildResource(request.table.sourceName, request.options);
    const filters = request.filters.filter((filter) => {
      const [name, value] = toQueryParameter(filter, filterParameters) ?? [];
      if (name === undefined || url.searchParams.has(name) || name === getPositionParameter(paging)) return false;
      url.searchParams.set(name, value!);
      return true;
    });
    // Paging is pushed down only without filters and ordering, because a service guarantees neither.
    const isPaged = request.filters.length === 0 && request.paging?.order.length === 0;
    const { offset, limit } = isPaged ? request.paging! : { offset: 0, limit: Infinity };

    const fetchRows = async (context: FetchContext): Promise<FetchSummary> => {
      let scannedCount = 0;
      let rowCount = 0;
      for await (const page of this.pageReader.readPages({ url, paging, rowsPath }, context)) {
        const rows = page.rows.slice(Math.max(offset - scannedCount, 0), offset + limit - scannedCount);
        await context.writeRows(
          rows.map((row) => request.columns.map(({ name }) => getFieldValue(row as JsonObject, name))),
        );
        scannedCount += page.rows.length;
        rowCount += rows.length;
        if (rowCount >= limit) break;
      }
      return { rowCount };
    };
    return { statement: `GET ${url.pathname}${url.search}`, filters, isProjected: false, isPaged, fetch: fetchRows };
  }

  /** Returns the rows of the first page. */
  async sampleRows(sourceName: string, options?: JsonObject): Promise<readonly JsonObject[]> {
    const limits = { deadline: performance.now() + SAMPLE_TIMEOUT_MS };
    for await (const { rows } of this.pageReader.readPages(this.buildResource(sourceName, options), limits)) {
      return rows as JsonObject[];
    }
    return [];
  }

  private buildResource(sourceName: string, options?: JsonObject): Resource {
    const {
      paging = LINK_HEADER,
      rowsPath = '',
      filterParameters,
    } = { ...this.defaults, ...parseTableOptions(options) };
    const url = buildFirstPageUrl(buildResourceUrl(this.service, sourceName), paging);
    return { url, paging, rowsPath, filterParameters };
  }
}

function toQueryParameter(
  filter: Predicate,
  names?: Record<string, string>,
): [name: string, value: string] | undefined {
  if (filter.kind !== 'compare' || filter.operator !== '=' || filter.value === '') return undefined;
  const { column, value } = filter;
  const name = names ? Object.entries(names).find(([columnName]) => columnName === column.name)?.[1] : column.name;
  if (name === undefined || !FILTERED_TYPES.includes(column.type)) return undefined;
  if (column.type === 'bool') return [name, String(value === '1')];
  return column.type === 'string' || /^-?\d+$/.test(value) ? [name, value] : undefined;
}

/** Returns the member `name` in any letter case, or the value at a path such as `address.city`, or else null. */
export function getFieldValue(row: JsonObject, name: string): Json {
  if (Object.hasOwn(row, name)) return row[name]!;
  const lowerCaseName = name.toLowerCase();
  const member = Object.keys(row).find((key) => key.toLowerCase() === lowerCaseName);
  return (member === undefined ? getValueAtPath(row, name) : row[member]) ?? null;
}
