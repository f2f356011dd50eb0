import { once } from 'node:events';
import { createServer, request as sendRequest } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';

/** Starts a reverse proxy that sends each HTTP request to the next of the loopback servers at `upstreamUrls`. */
export async function startLoadBalancer(upstreamUrls: readonly string[]) {
  /** The number of responses of each upstream server. */
  const responseCounts = upstreamUrls.map(() => 0);
  let requestCount = 0;
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const index = requestCount++ % upstreamUrls.length;
    const { method, headers, url: path } = request;
    const upstream = sendRequest(upstreamUrls[index]!, { method, path, headers }, (reply) => {
      responseCounts[index]!++;
      // The upstream's idle timeout does not apply to the client's connection.
      const { 'keep-alive': _keepAlive, ...replyHeaders } = reply.headers;
      response.writeHead(reply.statusCode!, replyHeaders).flushHeaders();
      pipeline(reply, response, () => {});
    });
    request.pipe(upstream.on('error', () => response.destroy()));
    response.on('close', () => response.writableFinished || upstream.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    responseCounts,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
