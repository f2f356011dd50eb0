import axios from 'axios';
import { parseJson, stringifyJson } from '#json';
import { waitUntil } from './wait-until.ts';

export type Api = ReturnType<typeof createApiClient>;
type Headers = Record<string, string>;

export const buildSagaPath = (sagaId: string) => `/api/sagas/${encodeURIComponent(sagaId)}`;

/**
 * Returns an API client that preserves every digit of JSON numbers. `send`, `get`, `post`, `put` and `delete` return
 * the response whatever its status. The other methods return the body, and throw on a status of 300 or more.
 */
export function createApiClient(baseURL: string, key?: string) {
  const http = axios.create({
    baseURL,
    proxy: false,
    maxRedirects: 0,
    validateStatus: null,
    responseType: 'text',
    transformRequest: [],
    transformResponse: [],
  });

  /** Sends a request. A string `body` is sent unchanged, and any other is serialized as JSON. */
  async function sendRequest(method: string, url: string, body?: unknown, extraHeaders: Headers = {}) {
    const data = body === undefined || typeof body === 'string' ? body : stringifyJson(body);
    const requestHeaders = {
      ...(key && { authorization: `Bearer ${key}` }),
      'content-type': 'application/json',
      ...extraHeaders,
    };
    const { status, headers, data: text } = await http.request<string>({ method, url, data, headers: requestHeaders });
    const isJson = /json/.test(String(headers['content-type']));
    return { status, headers, text, body: (isJson && text ? parseJson(text) : text) as any };
  }

  async function requestOk(method: string, url: string, body?: unknown, headers?: Headers) {
    const response = await sendRequest(method, url, body, headers);
    if (response.status >= 300) throw new Error(`${method} ${url} returned ${response.status}: ${response.text}`);
    return response.body;
  }

  const getSaga = (sagaId: string) => requestOk('GET', buildSagaPath(sagaId));
  return {
    send: sendRequest,
    requestOk,
    get: (url: string, headers?: Headers) => sendRequest('GET', url, undefined, headers),
    post: (url: string, body?: unknown, headers?: Headers) => sendRequest('POST', url, body, headers),
    put: (url: string, body?: unknown) => sendRequest('PUT', url, body),
    delete: (url: string) => sendRequest('DELETE', url),
    withKey: (otherKey?: string) => createApiClient(baseURL, otherKey),
    getSaga,
    /** Submits a saga and waits for its result. */
    run: (request: unknown) => requestOk('POST', '/api/sagas', request),
    /** Submits a saga in the background, and returns its id. */
    submit: async (request: unknown): Promise<string> =>
      (await requestOk('POST', '/api/sagas', request, { prefer: 'respond-async' })).sagaId,
    waitUntilInactive: (sagaId: string, timeoutMs?: number) =>
      waitUntil(async () => {
        const result = await getSaga(sagaId);
        if (['running', 'compensating'].includes(result.status))
          throw new Error(`The saga is still active: ${stringifyJson(result)}`);
        return result;
      }, timeoutMs),
    repairGap: (sagaId: string, stepId: string, body: unknown) =>
      requestOk('POST', `${buildSagaPath(sagaId)}/gaps/${encodeURIComponent(stepId)}`, body),
    addService: (name: string, url: string, fields: object = {}) =>
      requestOk('POST', '/api/datasources', { name, type: 'Rest', connectionStringTemplate: url, ...fields }),
    /** Registers a database with all its tables. */
    async addDatabase(name: string, url: string, { prefix, ...fields }: { prefix?: string; options?: object } = {}) {
      await requestOk('POST', '/api/datasources', { name, type: 'Rdbms', connectionStringTemplate: url, ...fields });
      await requestOk('POST', `/api/datasources/${name}/discover`, { register: true, prefix });
    },
  };
}

/** Returns the status of each step and compensation of a saga result, by id. */
export function getStepStatuses(result: any): Record<string, string> {
  return Object.fromEntries(result.steps.map((step: any) => [step.id, step.status]));
}

/** Returns the ids of the steps that have a compensation entry, in the result's order. */
export function listCompensatedStepIds(result: any): string[] {
  return result.steps.flatMap(({ id }: any) => (id.endsWith(':compensation') ? [id.split(':')[0]] : []));
}

/** Returns the reason of each gap, by step id. */
export function getGapReasons(result: any): Record<string, string> {
  return Object.fromEntries(result.gaps.map((gap: any) => [gap.stepId, gap.reason]));
}
