// A fake SQL Server: the subset of the TDS wire protocol that the real tedious client needs. It runs no SQL.
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';

const PRELOGIN = 0x12;
const LOGIN = 0x10;
const ENCRYPT_ON = 1;
const HEADER_BYTES = 8;
const MAX_PAYLOAD_BYTES = 4000;

const concatBytes = (...parts: (number | Buffer)[]) =>
  Buffer.concat(parts.map((part) => (typeof part === 'number' ? Buffer.of(part) : part)));
const encodeInteger = (value: number | bigint, size: number) =>
  Buffer.from(Array.from({ length: size }, (_, index) => Number((BigInt(value) >> BigInt(8 * index)) & 0xffn)));
const addLengthPrefix = (content: Buffer, size: number) => concatBytes(encodeInteger(content.length, size), content);
const encodeText = (value: string, size: number) =>
  concatBytes(encodeInteger(value.length, size), Buffer.from(value, 'utf16le'));

/** A column's encoded TYPE_INFO, and an encoded value of that type. */
export type Cell = readonly [type: Buffer, value: Buffer];

const encodeDate = (day: string) => encodeInteger((Date.parse(day) - Date.parse('0001-01-01')) / 86_400_000, 3);

export const cells = {
  int: (value: bigint, size = 4): Cell => [concatBytes(0x26, size), addLengthPrefix(encodeInteger(value, size), 1)],
  decimal: (unscaledValue: bigint, scale: number): Cell => [
    concatBytes(0x6a, 17, 38, scale),
    addLengthPrefix(
      concatBytes(unscaledValue < 0 ? 0 : 1, encodeInteger(unscaledValue < 0 ? -unscaledValue : unscaledValue, 16)),
      1,
    ),
  ],
  money: (unscaledValue: number): Cell => [
    concatBytes(0x6e, 8),
    addLengthPrefix(concatBytes(encodeInteger(0, 4), encodeInteger(unscaledValue, 4)), 1),
  ],
  bit: (value: number): Cell => [concatBytes(0x68, 1), concatBytes(1, value)],
  text: (value: string | null): Cell => [
    concatBytes(0xe7, encodeInteger(8000, 2), 0x09, 0x04, 0xd0, 0, 0x34),
    value === null ? encodeInteger(0xffff, 2) : addLengthPrefix(Buffer.from(value, 'utf16le'), 2),
  ],
  binary: (hex: string): Cell => [
    concatBytes(0xa5, encodeInteger(8000, 2)),
    addLengthPrefix(Buffer.from(hex, 'hex'), 2),
  ],
  /** `ticks` counts units of 100 ns since midnight. If `offset` (in minutes) is set, `day` and `ticks` are in UTC. */
  dateTime: (day: string, ticks: number, offset?: number): Cell => [
    concatBytes(offset === undefined ? 0x2a : 0x2b, 7),
    addLengthPrefix(
      concatBytes(
        encodeInteger(ticks, 5),
        encodeDate(day),
        ...(offset === undefined ? [] : [encodeInteger(offset, 2)]),
      ),
      1,
    ),
  ],
};

const buildDoneToken = (status: number) => concatBytes(0xfd, encodeInteger(status, 2), encodeInteger(0, 10));

export function buildResultTokens(...rows: Record<string, Cell>[]) {
  const columns = Object.entries(rows[0]!).map(([name, [type]]) =>
    concatBytes(encodeInteger(0, 4), 1, 0, type, encodeText(name, 1)),
  );
  const values = rows.map((row) => concatBytes(0xd1, ...Object.values(row).map(([, value]) => value)));
  return Buffer.concat([concatBytes(0x81, encodeInteger(columns.length, 2)), ...columns, ...values, buildDoneToken(1)]);
}

export function buildErrorToken(number: number, message: string, severity = 16) {
  return concatBytes(
    0xaa,
    addLengthPrefix(
      concatBytes(encodeInteger(number, 4), 1, severity, encodeText(message, 2), 0, 0, encodeInteger(1, 4)),
      2,
    ),
  );
}

/**
 * Starts the server. `handleBatch` returns the response tokens for a batch, or undefined to leave the batch running.
 * `loginError` is sent instead of the login acknowledgement.
 */
export async function startTdsServer(
  handleBatch: (sql: string, socket: Socket) => Buffer | undefined,
  loginError?: Buffer,
) {
  const sockets = new Set<Socket>();
  const requestedEncryption: string[] = [];
  const logins: Buffer[] = [];
  const server = createServer((socket) => {
    sockets.add(socket.on('error', () => undefined).on('close', () => sockets.delete(socket)));
    const sendResponse = (content: Buffer) => {
      for (let offset = 0; offset < content.length; offset += MAX_PAYLOAD_BYTES) {
        const part = content.subarray(offset, offset + MAX_PAYLOAD_BYTES);
        const length = encodeInteger(part.length + HEADER_BYTES, 2).reverse();
        socket.write(
          concatBytes(4, Number(offset + MAX_PAYLOAD_BYTES >= content.length), length, encodeInteger(0, 4), part),
        );
      }
    };
    const handleMessage = (type: number, message: Buffer) => {
      // The PRELOGIN response has one option, which says that encryption is not supported.
      if (type === PRELOGIN) {
        // The client's second option is its encryption mode. Each entry has a type, an offset and a length.
        requestedEncryption.push(message[message.readUInt16BE(6)] === ENCRYPT_ON ? 'on' : 'unsupported');
        return sendResponse(concatBytes(1, 0, 6, 0, 1, 0xff, 2));
      }
      if (type === LOGIN) logins.push(message);
      const loginAck = concatBytes(
        0xad,
        addLengthPrefix(concatBytes(1, 0x74, 0, 0, 4, encodeText('stand-in', 1), 16, 0, 0, 0), 2),
      );
      if (type === LOGIN) return sendResponse(concatBytes(loginError ?? loginAck, buildDoneToken(0)));
      const sql = message.subarray(message.readUInt32LE()).toString('utf16le');
      // tedious sends its SET options when it opens or resets a connection.
      const tokens = sql.startsWith('set ansi') ? concatBytes() : handleBatch(sql, socket);
      if (tokens) sendResponse(concatBytes(tokens, buildDoneToken(0)));
    };
    let [unreadBytes, message] = [concatBytes(), concatBytes()];
    socket.on('data', (chunk: Buffer) => {
      unreadBytes = concatBytes(unreadBytes, chunk);
      while (unreadBytes.length >= HEADER_BYTES && unreadBytes.length >= unreadBytes.readUInt16BE(2)) {
        const packet = unreadBytes.subarray(0, unreadBytes.readUInt16BE(2));
        [unreadBytes, message] = [
          unreadBytes.subarray(packet.length),
          concatBytes(message, packet.subarray(HEADER_BYTES)),
        ];
        if (!(packet[1]! & 1)) continue;
        handleMessage(packet[0]!, message);
        message = concatBytes();
      }
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `sqlserver://kiwi:pencil@127.0.0.1:${(server.address() as AddressInfo).port}/shop?encrypt=false`,
    requestedEncryption,
    logins,
    getConnectionCount: () => sockets.size,
    async close() {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), 'close');
    },
  };
}
