import type { IncomingHttpHeaders } from 'node:http';

/** Returns the delay that `Retry-After` requests, in milliseconds; 0 if the header is absent, invalid or in the past. */
export function getRetryAfterMs(headers: IncomingHttpHeaders): number {
  // undici returns a repeated header as an array.
  const retryAfter = [headers['retry-after'] ?? ''].flat()[0]!.trim();
  if (/^\d*\.?\d+$/.test(retryAfter)) return Math.ceil(Number(retryAfter) * 1000);
  // A date is on the server's clock, and so is the `Date` header.
  const now = parseHttpDate(String(headers.date)) || Date.now();
  return Math.max(parseHttpDate(retryAfter) - now || 0, 0);
}

/** The asctime format of RFC 9110, 5.6.7, has no zone and means GMT. */
function parseHttpDate(text: string): number {
  return Date.parse(/:\d\d \d{4}$/.test(text) ? `${text} GMT` : text);
}
