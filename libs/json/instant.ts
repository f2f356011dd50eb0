/** Parses an ISO 8601 time to milliseconds since the epoch. A time without an offset is in UTC. */
export function parseInstant(text: string): number {
  return Date.parse(/[T ][\d:.]+$/.test(text) ? `${text}Z` : text);
}
