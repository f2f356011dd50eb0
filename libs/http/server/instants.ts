import { isISO8601 } from 'class-validator';
import { parseInstant } from '#json';
import { Is } from './field-decorators.ts';

export function IsInstant(): PropertyDecorator {
  return Is(
    'an ISO 8601 date or time, such as 2030-01-31T09:00:00Z',
    // Date.parse would accept 30 February as a day in March, and read the ordinal date 2030-012 as December.
    (value) =>
      isISO8601(value, { strict: true }) &&
      /^\d{4}(-\d\d){0,2}(?![\d-])/.test(value as string) &&
      !Number.isNaN(parseInstant(value as string)),
  );
}

/** Parses inclusive bounds to milliseconds since the epoch. If `to` is a date without a time, it includes its whole day. */
export function parseTimeRange(from?: string, to?: string): { fromTime?: number; toTime?: number } {
  return {
    fromTime: from ? parseInstant(from) : undefined,
    toTime: to ? parseInstant(/^\d{4}-\d\d-\d\d$/.test(to) ? `${to}T23:59:59.999` : to) : undefined,
  };
}
