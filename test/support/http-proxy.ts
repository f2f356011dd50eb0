import { once } from 'node:events';
import { createServer, type IncomingMessage, request as sendRequest } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';

export type HttpProxy = Awaited<ReturnType<typeof startHttpProxy>>;

const AUTHORIZATION = `Basic ${btoa('kiwi:proxy/secret')}`;

/** Starts a forward proxy that requires credentials. It ignores the target's host, and always connects to 127.0.0.1. */
export async function startHttpProxy() {
  const requestLines: string[] = [];
  const sockets = new Set<Socket>();
  const authorizeRequest = ({ method, url, headers }: IncomingMessage) => {
    requestLines.push(`${method} ${url}`);
    return headers['proxy-authorization'] === AUTHORIZATION;
  };
  const server = createServer((request, response) => {
    if (!authorizeRequest(request)) return void response.writeHead(407).end('Authenticate.');
    const { port, pathname, search } = new URL(request.url!);
    const { 'proxy-authorization': _credentials, ...headers } = request.headers;
    const options = { host: '127.0.0.1', port, path: pathname + search, method: request.method, headers, agent: false };
    const upstream = sendRequest(options, (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers)));
    request.pipe(upstream.on('error', () => response.destroy()));
  });
  server.on('connection', (socket) => sockets.add(socket));
  server.on('connect', (request: IncomingMessage, socket: Socket) => {
    if (!authorizeRequest(request)) return void socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    const upstream = connect(Number(request.url!.split(':').at(-1)), '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(upstream).pipe(socket);
    });
    upstream.on('error', () => socket.destroy());
    socket.on('error', () => upstream.destroy()).on('close', () => upstream.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    host,
    url: `http://kiwi:proxy%2Fsecret@${host}`,
    requestLines,
    async close() {
      server.close();
      for (const socket of sockets) socket.destroy();
      await once(server, 'close');
    },
  };
}
