import type { AxiosInstance, AxiosRequestConfig, AxiosResponse } from 'axios';
import axios from '#axios';
import { parseJson, parseJsonAsWritten } from '#json';
import type { Problem, Routes } from './api-types.ts';
import { KiwiFabricError } from './errors.ts';
import { computeBackoffMs, sleep } from './retry.ts';
import { type Bytes, readChunks, readText } from './streams.ts';
import { stringifyJson } from './values.ts';

export interface ClientOptions {
  /** How many times an idempotent call is retried while the server is unavailable or overloaded. Default: 4. */
  readonly retries?: number;
  /** The timeout for a response to begin. Default: 10 minutes, which exceeds the server's query timeout. */
  readonly timeoutMs?: number;
  /** For a key that sees all teams: the team as which every call acts. */
  readonly team?: string;
}

export interface CallOptions {
  /** Aborts the call, which then rejects with the signal's reason. Aborting cancels a query, but never a saga. */
  readonly signal?: AbortSignal;
}

export type Route = keyof Routes;
/** The response body of route `R`. */
export type Answer<R extends Route> = Routes[R]['answer'];
/** The query string parameters of route `R`. */
export type QueryOf<R extends Route> = Routes[R] extends { query: infer Query } ? Query : never;

export interface Call<R extends Route> extends CallOptions {
  /** The values of the route's `{parameters}`, in order. */
  readonly path?: readonly string[];
  readonly query?: QueryOf<R>;
  readonly body?: Routes[R] extends { body: infer Body } ? Body : never;
  readonly headers?: Readonly<Record<string, string>>;
  /**
   * The retry policy. `safe`, the default for a GET, retries up to `retries` times. `extended` retries for about a
   * minute if the server has been reached before, so that the call survives a server restart.
   */
  readonly repeat?: 'safe' | 'extended';
}

/** With the backoff, this many retries take about a minute. */
const EXTENDED_RETRY_COUNT = 20;
const MAX_RETRY_AFTER_MS = 60_000;

/** The HTTP layer for one server and API key: lossless JSON, typed errors and retries. */
export class Transport {
  readonly baseUrl: string;
  // A `#` field is hidden at run time too, so that logging a client does not print the API key.
  readonly #http: AxiosInstance;
  private readonly retries: number;
  private hasReachedServer = false;

  constructor(baseUrl: string, apiKey: string, { retries = 4, timeoutMs = 600_000, team }: ClientOptions) {
    if (!/^https?:\/\/[^/@]+(\/|$)/i.test(baseUrl) || !URL.canParse(baseUrl))
      throw new TypeError(
        'The address must be an http:// or https:// URL with no password, such as http://localhost:8080.',
      );
    if (typeof apiKey !== 'string' || !/^[!-~]+$/.test(apiKey.trim()))
      throw new TypeError('The API key must be ASCII text without spaces.');
    this.baseUrl = baseUrl.replace(/\/+$/, '');
    this.retries = retries;
    this.#http = axios.create({
      baseURL: this.baseUrl,
      headers: { authorization: `Bearer ${apiKey.trim()}`, accept: 'application/json' },
      timeout: timeoutMs,
      params: { team },
      // To follow a redirect, axios would keep a whole upload in memory.
      maxRedirects: 0,
      validateStatus: null,
      responseType: 'text',
      transformRequest: [],
      transformResponse: [],
    });
  }

  /** Sends a request and parses its JSON response. `overrides` is for uploads, whose request body is not JSON. */
  async requestJson<R extends Route>(
    route: R,
    call: Call<R> = {},
    overrides: AxiosRequestConfig = {},
  ): Promise<Answer<R>> {
    const response = await this.sendWithRetries(route, call, overrides);
    if (!hasMediaType(response, 'application/json')) throw this.createUnexpectedResponseError(response);
    try {
      // A logged query's parameter `2.0` must stay a decimal.
      const parseBody = route === 'GET /api/query-log/{requestId}' ? parseJsonAsWritten : parseJson;
      return parseBody(response.data as string) as unknown as Answer<R>;
    } catch {
      throw this.createTruncatedResponseError();
    }
  }

  /**
   * Sends a request and streams the response body. Iteration throws if the body is truncated, so a partial result is
   * never mistaken for a complete one.
   */
  async requestStream<R extends Route>(route: R, mediaType: string, call: Call<R>): Promise<Bytes> {
    const headers = { ...call.headers, accept: mediaType };
    const response = await this.sendWithRetries(
      route,
      { ...call, headers },
      { responseType: 'stream', adapter: ['http', 'fetch'] },
    );
    const bytes = this.readBody(response, call.signal);
    if (hasMediaType(response, mediaType)) return bytes;
    await readText(bytes);
    throw this.createUnexpectedResponseError(response);
  }

  private async sendWithRetries<R extends Route>(
    route: R,
    call: Call<R>,
    overrides: AxiosRequestConfig,
  ): Promise<AxiosResponse> {
    const [method, template] = route.split(' ') as [string, string];
    const { path = [], query, body, headers, signal, repeat = method === 'GET' ? 'safe' : undefined } = call;
    const request: AxiosRequestConfig = {
      method,
      url: expandPathTemplate(template, path),
      params: query,
      // An array repeats its parameter, without brackets in the name.
      paramsSerializer: { indexes: null },
      data: body === undefined ? undefined : stringifyJson(body),
      headers: { ...headers, ...(body !== undefined && { 'content-type': 'application/json' }) },
      signal,
      ...overrides,
    };
    for (let failureCount = 0; ; failureCount++) {
      let response: AxiosResponse | undefined;
      let failure: KiwiFabricError;
      try {
        response = await this.#http.request<unknown, AxiosResponse>(request);
        this.hasReachedServer = true;
        if (response.status < 300) return response;
        failure = await this.parseErrorResponse(response, signal);
        // An error response can arrive during an upload. Node would keep the unfinished request, and so the process,
        // alive.
        if (response.request?.writableFinished === false) response.request.destroy();
      } catch (error) {
        signal?.throwIfAborted();
        const { code } = error as { code?: string };
        if (code === 'ECONNRESET') this.hasReachedServer = true;
        failure = this.createUnreachableError(error);
        // Retrying after a timeout would multiply the `timeoutMs` that the caller chose.
        if (code === 'ECONNABORTED' && repeat !== 'extended') throw failure;
      }
      // OVERLOADED guarantees that the request had no effect, so any request with a JSON body can be sent again.
      const wasLoadShed = failure.code === 'OVERLOADED' && body !== undefined;
      const hasExtendedRetries = (wasLoadShed || (repeat === 'extended' && this.hasReachedServer)) && this.retries > 0;
      const retries = hasExtendedRetries ? Math.max(this.retries, EXTENDED_RETRY_COUNT) : repeat ? this.retries : 0;
      const retryAfterMs = Number(response?.headers['retry-after']) * 1000 || 0;
      if (failureCount >= retries || !isTransientError(failure) || retryAfterMs > MAX_RETRY_AFTER_MS) throw failure;
      await sleep(Math.max(retryAfterMs, computeBackoffMs(failureCount)), signal);
    }
  }

  private async *readBody(response: AxiosResponse, signal?: AbortSignal): Bytes {
    try {
      yield* readChunks(response.data as Bytes);
    } catch {
      signal?.throwIfAborted();
      throw this.createTruncatedResponseError();
    }
  }

  private createTruncatedResponseError(): KiwiFabricError {
    return new KiwiFabricError({ code: 'UNREACHABLE', detail: `The response from ${this.baseUrl} was truncated.` });
  }

  private async parseErrorResponse(response: AxiosResponse, signal?: AbortSignal): Promise<KiwiFabricError> {
    const text = typeof response.data === 'string' ? response.data : await readText(this.readBody(response, signal));
    const problem = hasMediaType(response, 'application/problem+json') ? (JSON.parse(text) as Problem) : undefined;
    return problem?.code ? new KiwiFabricError(problem) : this.createUnexpectedResponseError(response);
  }

  private createUnexpectedResponseError({ status, headers }: AxiosResponse): KiwiFabricError {
    const content = headers.location ? `a redirect to ${headers.location}` : (headers['content-type'] ?? 'no content');
    return new KiwiFabricError({
      code: 'UNEXPECTED_ANSWER',
      status,
      detail: `${this.baseUrl} responded ${status} with ${content as string}, which is not a Kiwi Fabric response.`,
      hint: 'Check the address, and any proxy in front of the server.',
    });
  }

  /** The axios error is not attached as `cause`, because it contains the request headers and so the API key. */
  private createUnreachableError(error: unknown): KiwiFabricError {
    const { code, message } = error as Error & { code?: string };
    const cause = code === 'ECONNREFUSED' ? 'the connection was refused' : message || code;
    return new KiwiFabricError({
      code: 'UNREACHABLE',
      detail: `Kiwi Fabric at ${this.baseUrl} cannot be reached: ${cause?.replace(/\.$/, '')}.`,
      hint: 'Check the address, and that the server is running.',
    });
  }
}

/**
 * Whether a retry may succeed. The server's own 502 (source failure) and 504 (query timeout) would recur, but a proxy's
 * 502 and 504 may not.
 */
function isTransientError({ code, status }: KiwiFabricError): boolean {
  if (code === 'UNREACHABLE' || status === 429 || status === 503) return true;
  return code === 'UNEXPECTED_ANSWER' && (status === 502 || status === 504);
}

function hasMediaType({ headers }: AxiosResponse, mediaType: string): boolean {
  return String(headers['content-type']).startsWith(mediaType);
}

function expandPathTemplate(template: string, values: readonly string[]): string {
  let valueIndex = 0;
  return template.replace(/\{(\w+)\}/g, (_match, name: string) => {
    const value = values[valueIndex++];
    // URL normalization removes these segments, even when percent-encoded, so the request would reach another route.
    if (!value || value === '.' || value === '..')
      throw new TypeError(`The ${name} cannot be ${JSON.stringify(value)}.`);
    return encodeURIComponent(value);
  });
}
