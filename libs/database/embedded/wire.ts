// PostgreSQL's wire protocol. A message is a type byte, a 32-bit length that includes the length field, and a body.

const HEADER_BYTES = 5;

export function getMessageType(message: Buffer): string {
  return String.fromCharCode(message[0]!);
}

export function getMessageBody(message: Buffer): Buffer {
  return message.subarray(HEADER_BYTES);
}

export function encodeMessage(type: string, ...parts: (string | Buffer)[]): Buffer {
  const message = Buffer.concat([
    Buffer.alloc(HEADER_BYTES, type),
    ...parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)),
  ]);
  message.writeInt32BE(message.length - 1, 1);
  return message;
}

/** Returns the null-terminated string at `offset`, and the offset that follows it. */
export function readString(bytes: Buffer, offset = 0): [text: string, next: number] {
  const end = bytes.indexOf(0, offset);
  if (end < 0) throw new ProtocolError(`The string at offset ${offset} of a message has no null terminator.`);
  return [bytes.toString('utf8', offset, end), end + 1];
}

export class ProtocolError extends Error {}

export function encodeFatalError(code: string, text: string): Buffer {
  return encodeMessage('E', `SFATAL\0VFATAL\0C${code}\0M${text}\0\0`);
}

export function parseErrorMessage(error: Buffer): string {
  const fields = getMessageBody(error).toString().split('\0');
  return fields.find((field) => field.startsWith('M'))!.slice(1);
}

/** Splits a byte stream into protocol messages. */
export class MessageReader {
  private chunks: Buffer[] = [];
  private bufferedBytes = 0;

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bufferedBytes += chunk.length;
  }

  /**
   * Removes and returns the next complete message, if any. `typeBytes` is 0 for startup packets, which have no type
   * byte.
   */
  readMessage(typeBytes: 0 | 1 = 1): Buffer | undefined {
    if (this.bufferedBytes < typeBytes + 4) return undefined;
    const length = this.peekBytes(typeBytes + 4).readInt32BE(typeBytes);
    if (length < 4) throw new ProtocolError(`A message has the invalid length ${length}; the minimum is 4.`);
    const totalBytes = typeBytes + length;
    if (this.bufferedBytes < totalBytes) return undefined;

    const firstChunk = this.peekBytes(totalBytes);
    if (firstChunk.length === totalBytes) this.chunks.shift();
    else this.chunks[0] = firstChunk.subarray(totalBytes);
    this.bufferedBytes -= totalBytes;
    return firstChunk.subarray(0, totalBytes);
  }

  /** Returns the first chunk, after merging all chunks if it has fewer than `byteCount` bytes. */
  private peekBytes(byteCount: number): Buffer {
    if (this.chunks[0]!.length < byteCount) this.chunks = [Buffer.concat(this.chunks)];
    return this.chunks[0]!;
  }
}
