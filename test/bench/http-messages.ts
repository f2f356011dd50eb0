import type { Socket } from 'node:net';

/**
 * Calls `handleMessage` for each HTTP/1.1 message on `socket`. The service and the load generator share CPU cores with
 * the system under test, so they use this minimal parser. A message with a body must have a Content-Length header.
 */
export function onHttpMessage(socket: Socket, handleMessage: (head: string, body: string) => void): void {
  let unparsedBytes: Buffer = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    unparsedBytes = unparsedBytes.length === 0 ? chunk : Buffer.concat([unparsedBytes, chunk]);
    for (let headEnd; (headEnd = unparsedBytes.indexOf('\r\n\r\n')) >= 0;) {
      const head = unparsedBytes.toString('latin1', 0, headEnd);
      if (/\ntransfer-encoding:/i.test(head))
        return void socket.destroy(new Error(`Transfer-Encoding is not supported: ${head}`));
      const bodyEnd = headEnd + 4 + Number(/\ncontent-length: *(\d+)/i.exec(head)?.[1] ?? 0);
      if (unparsedBytes.length < bodyEnd) return;
      const body = unparsedBytes.toString('utf8', headEnd + 4, bodyEnd);
      unparsedBytes = unparsedBytes.subarray(bodyEnd);
      handleMessage(head, body);
    }
  });
}

export function formatJsonMessage(head: string, body: string): string {
  return `${head}\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
}
