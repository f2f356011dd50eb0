import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { type JsonObject, parseJson, stringifyJson } from '#json';

export interface Request {
  readonly method: string;
  readonly url: URL;
  readonly headers: IncomingMessage['headers'];
  readonly body: any;
}

export type Reply = [status: number, body?: unknown, headers?: Record<string, string>];

type RequestInterceptor = (
  request: Request,
  defaultHandler: (request: Request) => Reply | undefined,
) => Reply | undefined;

/** Starts a JSON service on loopback. If `interceptRequest` returns undefined, the request gets no response. */
export async function startJsonService(
  interceptRequest: (request: Request) => Reply | undefined,
  parseBody: (body: string) => unknown = parseJson,
) {
  const pendingResponses = new Set<ServerResponse>();
  const server = createServer((request, response) => {
    void text(request).then((requestBody) => {
      const { method = '', headers } = request;
      const reply = interceptRequest({
        method,
        headers,
        url: new URL(request.url!, 'http://service'),
        body: requestBody && parseBody(requestBody),
      });
      if (!reply) return void pendingResponses.add(response.on('close', () => pendingResponses.delete(response)));
      const [status, body, extraHeaders] = reply;
      response
        .writeHead(status, { 'content-type': 'application/json', ...extraHeaders })
        .end(body === undefined ? '' : stringifyJson(body));
    });
  });
  const listenOnPort = (port: number) => once(server.listen(port, '127.0.0.1'), 'listening');
  await listenOnPort(0);
  const { port } = server.address() as AddressInfo;
  const close = async () => {
    server.close().closeAllConnections();
    await once(server, 'close');
  };
  return {
    url: `http://127.0.0.1:${port}`,
    hasPendingRequests: () => pendingResponses.size > 0,
    makeUnreachable: async () => (await close(), () => listenOnPort(port)),
    close,
  };
}

/**
 * Starts a REST service over `tables`, whose rows are at `/table/id` and have ETags. A POST without an `id` gets the
 * next integer, a PATCH is a top-level JSON merge patch, and query parameters filter a list by equality.
 */
export async function startRestStore() {
  const tables = new Map<string, JsonObject[]>();
  const computeEtag = (row: JsonObject) => `"${createHash('sha1').update(stringifyJson(row)).digest('hex')}"`;
  const formatValue = (value: unknown) => (typeof value === 'string' ? value : stringifyJson(value));

  function handleRequest({ method, url, headers, body }: Request): Reply | undefined {
    const [name, id] = url.pathname.split('/').slice(1).map(decodeURIComponent);
    const rows = tables.get(name!);
    if (!rows) return [404];
    if (id === undefined && method === 'GET') {
      return [
        200,
        rows.filter((row) => [...url.searchParams].every(([field, value]) => formatValue(row[field]) === value)),
      ];
    }
    if (id === undefined) {
      const row = { id: Math.max(0, ...rows.map((candidate) => Number(candidate.id) || 0)) + 1, ...body };
      return rows.some((candidate) => formatValue(candidate.id) === formatValue(row.id))
        ? [409]
        : (rows.push(row), [201, row]);
    }
    const row = rows.find((candidate) => formatValue(candidate.id) === id);
    if (!row) return [404];
    if ((headers['if-match'] ?? computeEtag(row)) !== computeEtag(row)) return [412];
    if (method === 'DELETE') return (rows.splice(rows.indexOf(row), 1), [204]);
    for (const [field, value] of Object.entries<any>(method === 'PATCH' ? body : {})) {
      if (value === null) delete row[field];
      else row[field] = value;
    }
    return [200, row, { etag: computeEtag(row) }];
  }

  let interceptRequest: RequestInterceptor = (request) => handleRequest(request);
  return {
    tables,
    /** Routes later requests through `interceptor`, which can replace or wrap the default handler. */
    setInterceptor: (interceptor: RequestInterceptor) => void (interceptRequest = interceptor),
    ...(await startJsonService((request) => interceptRequest(request, handleRequest))),
  };
}
