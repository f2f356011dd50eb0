import { once } from 'node:events';
import { createServer, type IncomingMessage, type OutgoingHttpHeaders, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export type Gateway = Awaited<ReturnType<typeof startGateway>>;

interface UpstreamResponse {
  status: number;
  headers: OutgoingHttpHeaders;
  body: Buffer;
}

/**
 * An injected fault that handles one request. `forwardRequest` sends the request to the server, with `headers`
 * overridden.
 */
type GatewayFault = (
  response: ServerResponse,
  forwardRequest: (headers?: OutgoingHttpHeaders) => Promise<UpstreamResponse>,
) => unknown;

const PATH_PREFIX = '/fabric';

const relayResponse = (response: ServerResponse, { status, headers, body }: UpstreamResponse) =>
  response.writeHead(status, headers).end(body);

export const GATEWAY_FAULTS = {
  dropResponse: (response, forwardRequest) => forwardRequest().then(() => response.destroy()),
  neverRespond: () => {},
  /** Responds as if the server's wait for the saga had timed out. */
  expireWait: async (response, forwardRequest) => relayResponse(response, await forwardRequest({ prefer: 'wait=0' })),
  async resetMidBody(response, forwardRequest) {
    const { status, headers, body } = await forwardRequest();
    response.writeHead(status, headers).write(body.subarray(0, -1), () => response.destroy());
  },
  /** Sends a valid HTTP response with a truncated body. An Arrow stream is cut at a batch boundary. */
  async truncateBody(response, forwardRequest) {
    const { status, headers, body } = await forwardRequest();
    const isArrow = String(headers['content-type']).includes('arrow');
    const truncatedBody = body.subarray(0, isArrow ? 8 + body.readInt32LE(4) : body.length / 2);
    relayResponse(response, {
      status,
      headers: { ...headers, 'content-length': truncatedBody.length },
      body: truncatedBody,
    });
  },
} satisfies Record<string, GatewayFault>;

export function respondWith(status: number, headers: OutgoingHttpHeaders = {}): GatewayFault {
  return (response) =>
    response.writeHead(status, { 'content-type': 'text/html', ...headers }).end('<h1>Gateway error</h1>');
}

/** Starts a reverse proxy that serves `serverUrl` under a path prefix, and can inject faults. */
export async function startGateway(serverUrl: string) {
  const { hostname, port } = new URL(serverUrl);
  const pendingFaults: GatewayFault[] = [];
  const requests: { method?: string; receivedAtMs: number }[] = [];

  async function handleRequest(incomingRequest: IncomingMessage, response: ServerResponse) {
    const { method, url } = incomingRequest;
    requests.push({ method, receivedAtMs: Date.now() });
    const requestBody = await buffer(incomingRequest);
    const forwardRequest = async (headerOverrides = {}) => {
      const headers = { ...incomingRequest.headers, ...headerOverrides };
      const upstreamRequest = request({
        hostname,
        port,
        method,
        headers,
        path: url!.slice(PATH_PREFIX.length),
        agent: false,
      });
      const [upstream] = (await once(upstreamRequest.end(requestBody), 'response')) as [IncomingMessage];
      return { status: upstream.statusCode!, headers: upstream.headers, body: await buffer(upstream) };
    };
    const injectFault = pendingFaults.shift();
    await (injectFault ? injectFault(response, forwardRequest) : relayResponse(response, await forwardRequest()));
  }

  const server = createServer(
    (incomingRequest, response) => void handleRequest(incomingRequest, response).catch(() => response.destroy()),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${PATH_PREFIX}/`,
    requests,
    /** Applies `faults` to the next requests, one each, and clears the request log. */
    injectFaults(...faults: GatewayFault[]) {
      pendingFaults.splice(0, Infinity, ...faults);
      requests.length = 0;
    },
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
