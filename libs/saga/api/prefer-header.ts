const DEFAULT_WAIT_SECONDS = 60;
const MAX_WAIT_SECONDS = 3600;

/** Returns the milliseconds to wait for a result, according to the `Prefer` header (RFC 7240). */
export function parsePreferHeader(prefer: string | undefined, defaultSeconds = DEFAULT_WAIT_SECONDS): number {
  if (prefer === undefined) return defaultSeconds * 1000;
  const waitSeconds = /(?:^|,)\s*wait\s*=\s*"?(\d+(?:\.\d+)?)/i.exec(prefer)?.[1];
  if (waitSeconds !== undefined) return Math.min(Number(waitSeconds), MAX_WAIT_SECONDS) * 1000;
  return /(?:^|,)\s*respond-async\b/i.test(prefer) ? 0 : defaultSeconds * 1000;
}
