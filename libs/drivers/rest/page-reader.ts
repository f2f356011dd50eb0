import type { IncomingHttpHeaders } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { FetchContext, HttpService } from '#connector';
import { FabricError } from '#errors';
import { isJsonObject, type Json, parseJson } from '#json';
import { decodeText, getRetryAfterMs, sendRequest } from '#http/client';
import type { RestPaging } from './options.ts';
import { findNextPageIndicator, findTotalRowCount, isErrorBody } from './page-metadata.ts';
import { findNextPageUrl, getValueAtPath, hasInvalidNextPath, type Page } from './pages.ts';
import { maskLongSecrets } from './service.ts';

const MAX_PAGE_BYTES = 64 * 1024 * 1024;
const MAX_JSON_DEPTH = 500;
const MAX_RATE_LIMIT_RETRIES = 5;
/** The statuses with which services reject a position after the last page. */
const OUT_OF_RANGE_STATUSES = [400, 404, 416];

/** A resource and its paging options. */
export interface PagedResource {
  /** The URL of the first page. */
  readonly url: URL;
  readonly paging: RestPaging;
  readonly rowsPath: string;
}

type ReadLimits = Pick<FetchContext, 'deadline'> & Partial<Pick<FetchContext, 'signal'>>;

interface PageResponse {
  readonly url: URL;
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly bytes?: Buffer;
}

/** What the earlier pages of a resource returned. */
interface ReadProgress {
  readonly lastPage: Page;
  readonly lastBytes: Buffer;
  readonly rowCount: number;
}

/** Reads a resource page by page. It throws rather than end early when a response shows that rows are missing. */
export class PageReader {
  constructor(
    private readonly sourceName: string,
    private readonly service: HttpService,
  ) {}

  async *readPages(resource: PagedResource, limits: ReadLimits): AsyncGenerator<Page> {
    const { paging } = resource;
    const visitedUrls = new Set<string>();
    let progress: ReadProgress | undefined;
    for (let url = resource.url; ;) {
      visitedUrls.add(url.href);
      const response = await this.fetchPage(url, limits);
      if (response.status === 204 || (progress && isAfterLastPage(response.status, paging, progress))) return;
      const page = this.parsePage(response, resource, progress);
      if (hasInvalidNextPath(page, paging, !progress)) {
        const hint =
          'Correct "options.paging.nextPath". If a single-page result omits it, set "options.paging.mayOmitNext".';
        throw this.createError(url, `returned a response with no cursor or URL at "${paging.nextPath}"`, hint);
      }
      const nextPageUrl = findNextPageUrl(page, paging);
      const nextUrl = nextPageUrl === undefined ? undefined : URL.parse(nextPageUrl, url.href);
      if (page.rows.length === 0 && nextUrl?.href === url.href) return;
      // A service that ignores the position may still put a timestamp in each response.
      const isRepeat = hasComputedPosition(paging)
        ? isDeepStrictEqual(page.rows, progress?.lastPage.rows)
        : progress?.lastBytes.equals(response.bytes!);
      if ((page.rows.length > 0 && isRepeat) || (nextUrl && visitedUrls.has(nextUrl.href))) {
        throw this.createError(url, 'repeats a page', 'Check that "options.paging" names the parameter it pages by.');
      }
      yield page;
      if (nextUrl === undefined) {
        // After the yield, so that sampling and a query that needs only this page succeed.
        if (!progress) this.assertIsOnlyPage(page, paging);
        this.assertIncludesFirstPage(progress ?? { lastPage: page, rowCount: 0 }, paging);
        return;
      }
      if (nextUrl?.origin !== this.service.origin) {
        throw this.createError(url, 'names a next page on another origin, which gets none of its credentials');
      }
      url = nextUrl;
      progress = { lastPage: page, lastBytes: response.bytes!, rowCount: (progress?.rowCount ?? 0) + page.rows.length };
    }
  }

  private async fetchPage(url: URL, { signal, deadline }: ReadLimits): Promise<PageResponse> {
    for (let retryCount = 0; ; retryCount++) {
      const result = await sendRequest({
        origin: this.service.origin,
        path: url.pathname + url.search,
        method: 'GET',
        headers: { accept: 'application/json', ...this.service.headers },
        tokens: this.service.tokens,
        throttle: this.service.throttle,
        // Longer than the deadline, so that `signal` reports the timeout.
        timeoutMs: Math.ceil(deadline - performance.now()) + 1000,
        maxResponseBytes: MAX_PAGE_BYTES,
        signal,
      });
      signal?.throwIfAborted();
      if (result.kind !== 'response') throw this.createError(url, `got no response: ${result.reason}`);
      const { status, headers, body } = result;
      const isRateLimited = (status === 429 || status === 503) && headers['retry-after'] !== undefined;
      const delayMs = isRateLimited ? getRetryAfterMs(headers) : Infinity;
      if (retryCount === MAX_RATE_LIMIT_RETRIES || performance.now() + delayMs >= deadline) {
        return { url, status, headers, bytes: body };
      }
      await sleep(delayMs, undefined, { signal }).catch(() => signal!.throwIfAborted());
    }
  }

  private parsePage(response: PageResponse, { rowsPath }: PagedResource, progress?: ReadProgress): Page {
    const { url, headers } = response;
    const body = this.parseBody(response);
    const rows = getValueAtPath(body, rowsPath);
    if (Array.isArray(rows) && rows.every(isJsonObject)) return { url, headers, body, rows };
    if (isErrorBody(body)) throw this.createError(url, `returned status ${response.status} with an error and no rows`);

    // Go writes an empty list as null, and Protocol Buffers omits it. On a first page, a wrong `rowsPath` looks the same.
    const emptyPage = { url, headers, body, rows: [] };
    const isOmitted =
      rows === undefined &&
      isJsonObject(body) &&
      (progress
        ? progress.rowCount >= (findTotalRowCount(progress.lastPage) ?? 0)
        : Object.keys(body).length === 0 || findTotalRowCount(emptyPage) === 0);
    if (rows !== null && !isOmitted) {
      const problem = rowsPath === '' ? 'is not an array of objects' : `has no array of objects at "${rowsPath}"`;
      throw this.createError(url, `returned a body that ${problem}`, 'Set "options.rowsPath" to the path of the rows.');
    }
    return emptyPage;
  }

  private parseBody({ url, status, headers, bytes }: PageResponse): Json {
    // A 206 has only some of the rows, and no standard way to request the rest.
    if (status >= 300 || status === 206) throw this.createError(url, `returned status ${status}`);
    if (!bytes)
      throw this.createError(url, `returned a body that is incomplete, corrupt or over ${MAX_PAGE_BYTES} bytes`);
    try {
      return parseJson(maskLongSecrets(decodeText(bytes, headers, { fatal: true }), this.service), MAX_JSON_DEPTH);
    } catch {
      throw this.createError(url, 'returned a body that is not JSON in the charset of its Content-Type');
    }
  }

  /** Throws if a service that sends no `Link` header indicates more pages in a way that `paging` does not follow. */
  private assertIsOnlyPage(page: Page, { type, nextPath }: RestPaging): void {
    if (type !== 'link' || nextPath !== undefined) return;
    const indicator = findNextPageIndicator(page);
    if (indicator === undefined) return;
    throw this.createError(
      page.url,
      `indicates more rows in "${indicator}", but "options.paging" does not say how to request them`,
      'Set "options.paging", with "nextPath" for a URL or cursor in the body. {"type": "none"} reads one response only.',
    );
  }

  /** Throws if the default `start` of 1 seems to have skipped the first page of a service that counts from 0. */
  private assertIncludesFirstPage(
    { lastPage, rowCount }: Omit<ReadProgress, 'lastBytes'>,
    { type, start }: RestPaging,
  ): void {
    const totalRowCount = type === 'page' && start === undefined ? findTotalRowCount(lastPage) : undefined;
    if (totalRowCount === undefined || rowCount >= totalRowCount) return;
    throw this.createError(
      lastPage.url,
      `states a total of ${totalRowCount} rows, but the pages from 1 on have ${rowCount}`,
      'Set "options.paging.start" to the number of the first page. That also turns this check off.',
    );
  }

  /** Omits the query string, where a service's own links may carry a key. */
  private createError(url: URL, problem: string, hint?: string): FabricError {
    const detail = `Source "${this.sourceName}" could not be read. GET ${url.pathname} ${problem}.`;
    return new FabricError('SOURCE_UNAVAILABLE', detail, { hint });
  }
}

/** Whether the driver computes each page's position, and so always requests one page after the last. */
function hasComputedPosition({ type }: RestPaging): boolean {
  return type === 'page' || type === 'offset';
}

/**
 * Whether `status` marks the end of the table. A stated total decides. Without one, a 404 or 416 does so only for a
 * computed position: for a link or
 * cursor from the service it may mean that the cursor expired.
 */
function isAfterLastPage(status: number, paging: RestPaging, { lastPage, rowCount }: ReadProgress): boolean {
  if (!OUT_OF_RANGE_STATUSES.includes(status)) return false;
  const totalRowCount = findTotalRowCount(lastPage);
  if (totalRowCount !== undefined) return rowCount >= totalRowCount;
  return status !== 400 && hasComputedPosition(paging);
}
