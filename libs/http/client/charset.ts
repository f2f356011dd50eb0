import type { IncomingHttpHeaders } from 'node:http';

const UTF8_DECODER = new TextDecoder();
const FATAL_UTF8_DECODER = new TextDecoder('utf-8', { fatal: true });

/** Returns the WHATWG name of the encoding in a `Content-Type` header, or undefined if it names no known one. */
export function getCharset(contentType = ''): string | undefined {
  const label = /;\s*charset\s*=\s*"?([\w.:-]+)/i.exec(contentType)?.[1]!.toLowerCase();
  if (label === undefined || label === 'utf-8') return label;
  try {
    return new TextDecoder(label).encoding;
  } catch {
    return undefined;
  }
}

/**
 * Decodes a response body in the charset of its `Content-Type`, UTF-8 by default, and drops a byte-order mark.
 * With `fatal`, invalid bytes throw a `TypeError` instead of becoming U+FFFD.
 */
export function decodeText(body: Buffer, headers: IncomingHttpHeaders, { fatal = false } = {}): string {
  const charset = getCharset(headers['content-type']) ?? 'utf-8';
  if (charset === 'utf-8') return (fatal ? FATAL_UTF8_DECODER : UTF8_DECODER).decode(body);
  return new TextDecoder(charset, { fatal }).decode(body);
}

/** Encodes `text` in a WHATWG `charset`. Node has no legacy encoders, so outside UTF-8 only Latin-1 text is supported. */
export function encodeText(text: string, charset: string): Buffer {
  if (charset === 'utf-8') return Buffer.from(text);
  const bytes = Buffer.from(text, 'latin1');
  if (new TextDecoder(charset).decode(bytes) === text) return bytes;
  throw new Error('it has characters that cannot be sent in the charset of Content-Type; use charset=utf-8');
}
