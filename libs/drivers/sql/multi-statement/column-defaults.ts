import { type Json, parseJsonNumber } from '#json';
import { AttemptAbortedError } from '../../base/errors.ts';

/**
 * Returns the image of a column's default, given its SQL in the catalog. Undefined unless the default is a constant,
 * because rows that are older than the column may then hold any value.
 */
export function parseDefaultImage(sql: string, encode: (value: Json) => string): string | null | undefined {
  if (/^null$/i.test(sql)) return null;
  const text = /^'((?:[^'\\]|'')*)'$/.exec(sql)?.[1]?.replaceAll("''", "'");
  const value = text ?? (/^-?(?:0|[1-9]\d*)(?:\.\d+)?$/.test(sql) ? parseJsonNumber(sql) : undefined);
  try {
    return value === undefined ? undefined : encode(value);
  } catch (error) {
    if (error instanceof AttemptAbortedError) return undefined;
    throw error;
  }
}
