import { parseIsoAsUtc } from '../mysql/instants.ts';

/** Returns a date or time in UTC, as text that sorts in time order. Undefined if `text` is not ISO 8601. */
export function toSortableInstant(text: string): string | undefined {
  return parseIsoAsUtc(text)?.replace(/\.0+$|(?<=\.\d*[1-9])0+$/, '');
}
