// A session uses the server's time zone, so that defaults and triggers set a DATETIME as they do for other clients. A
// TIMESTAMP is read and written as epoch seconds, which do not depend on the time zone.

/**
 * Marks epoch seconds in a statement. `buildTextLiteral` never emits a backslash, so user data cannot contain the
 * marker.
 */
const INSTANT_MARKER = String.raw`/*\*/`;
const MARKED_INSTANT = /\/\*\\\*\/(\d+)/g;
const MAX_OFFSET_CHANGE_SECONDS = 3 * 3600;
const DATE_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(\.\d+)?(Z|[+-]\d\d:\d\d)?)?$/;

export function buildEpochSecondsSql(timestamp: string): string {
  return `CASE WHEN ${timestamp} IS NOT NULL THEN coalesce(UNIX_TIMESTAMP(${timestamp}), 0) END`;
}

/** Converts `text` to `YYYY-MM-DD hh:mm:ss[.f]` in UTC. Returns undefined if `text` is not ISO 8601. */
export function parseIsoAsUtc(text: string): string | undefined {
  const [, date, time = '00:00', seconds = ':00', fraction = '', zone = 'Z'] = DATE_TIME.exec(text) ?? [];
  if (!date) return undefined;
  const localDateTime = `${date} ${time}${seconds}`;
  // MySQL has dates with a month or a day of zero.
  if (zone === 'Z')
    return isValidDateTime(localDateTime.replaceAll('-00', '-01')) ? localDateTime + fraction : undefined;
  return isValidDateTime(localDateTime)
    ? formatUtcDateTime(Date.parse(`${date}T${time}${seconds}${zone}`)) + fraction
    : undefined;
}

/**
 * Returns the image of a TIMESTAMP. A time that is not after the epoch stays text, for the server to compare or reject.
 */
export function toEpochSeconds(utc: string): string {
  const [integerPart = '', fraction] = utc.split('.');
  const seconds = isValidDateTime(integerPart) ? Date.parse(`${integerPart.replace(' ', 'T')}Z`) / 1000 : 0;
  return seconds < 1 ? utc : `${seconds}${fraction ? `.${fraction}` : ''}`;
}

export function formatEpochSeconds(image: string): string {
  const [integerPart, fraction] = image.split('.');
  if (Number(image) === 0) return '0000-00-00 00:00:00';
  return `${formatUtcDateTime(Number(integerPart) * 1000)}${fraction ? `.${fraction}` : ''}`;
}

/**
 * Returns the SQL for a TIMESTAMP. Falls back to text because FROM_UNIXTIME returns NULL out of range, and NULL would
 * be stored without an error.
 */
export function buildInstantSql(seconds: string): string {
  const text = `'${formatEpochSeconds(seconds)}'`;
  return Number(seconds) === 0 ? text : `coalesce(FROM_UNIXTIME(${INSTANT_MARKER}${seconds}), ${text})`;
}

/**
 * Returns SQL that switches the session to UTC if an instant in `statement` is near a change of UTC offset, where local
 * time is ambiguous. Returns undefined if `statement` has no instants.
 */
export function buildTimeZoneSql(statement: string): string | undefined {
  const instants = new Set(Array.from(statement.matchAll(MARKED_INSTANT), ([, seconds]) => Number(seconds)));
  if (instants.size === 0) return undefined;
  const constantOffsetConditions = [...instants].map((seconds) => {
    const [from, to] = [seconds - MAX_OFFSET_CHANGE_SECONDS, seconds + MAX_OFFSET_CHANGE_SECONDS];
    return `coalesce(TIMESTAMPDIFF(SECOND, FROM_UNIXTIME(${from}), FROM_UNIXTIME(${to})), 0) = ${to - from}`;
  });
  return `SET time_zone = IF(${constantOffsetConditions.join(' AND ')}, @@time_zone, '+00:00')`;
}

function formatUtcDateTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString().slice(0, -'.000Z'.length).replace('T', ' ');
}

/** Whether `text` is a calendar date and time. `Date.parse` alone accepts February 30 as a day in March. */
function isValidDateTime(text: string): boolean {
  const milliseconds = Date.parse(`${text.replace(' ', 'T')}Z`);
  return !Number.isNaN(milliseconds) && formatUtcDateTime(milliseconds) === text;
}
