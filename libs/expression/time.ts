import { Failure, throwFailure } from './errors.ts';
import { WorkBudget } from './limits.ts';

export const NANOSECONDS_BY_UNIT = {
  h: 3_600_000_000_000n,
  m: 60_000_000_000n,
  s: 1_000_000_000n,
  ms: 1_000_000n,
  us: 1000n,
  ns: 1n,
};

/** CEL's range: the years 1 to 9999. */
const MIN_TIMESTAMP = -62_135_596_800n * NANOSECONDS_BY_UNIT.s;
const MAX_TIMESTAMP = 253_402_300_800n * NANOSECONDS_BY_UNIT.s - 1n;
const MAX_DURATION = MAX_TIMESTAMP - MIN_TIMESTAMP;
const MAX_TEXT_LENGTH = 64;
const TEMPORAL_CALL_UNITS = 250;
const TIMESTAMP_TEXT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?) ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;
const DURATION_PART = /(\d+)(?:\.(\d+))?(h|ms|m|s|us|ns)/gy;

export class Timestamp {
  /** `nanoseconds` counts from the Unix epoch. */
  constructor(readonly nanoseconds: bigint) {
    if (nanoseconds < MIN_TIMESTAMP || nanoseconds > MAX_TIMESTAMP)
      throwFailure('A timestamp is outside the years 1 to 9999.');
  }

  static fromEpochMilliseconds(milliseconds: number): Timestamp {
    return new Timestamp(BigInt(Math.floor(milliseconds)) * NANOSECONDS_BY_UNIT.ms);
  }
}

export class Duration {
  constructor(readonly nanoseconds: bigint) {
    if (nanoseconds < -MAX_DURATION || nanoseconds > MAX_DURATION) throwFailure('A duration exceeds 9999 years.');
  }
}

/** Parses an ISO 8601 date or time. Without an offset, it is in UTC. */
export function parseTimestamp(text: string, budget: WorkBudget): Timestamp {
  const detail = 'The string is not an ISO 8601 date or time, such as "2030-01-31T12:00:00Z".';
  const [, date, time = '00:00', offset = 'Z'] = TIMESTAMP_TEXT.exec(text) ?? throwFailure(detail);
  return new Timestamp(
    callTemporal(() => Temporal.Instant.from(`${date}T${time}${offset}`).epochNanoseconds, detail, budget),
  );
}

/** Parses `text` as `timestamp()` does, rounded up to a millisecond. Returns undefined if it is not a time. */
export function parseEpochMilliseconds(text: string): number | undefined {
  try {
    const { nanoseconds } = parseTimestamp(text, new WorkBudget());
    return Number(nanoseconds / NANOSECONDS_BY_UNIT.ms) + Number(nanoseconds % NANOSECONDS_BY_UNIT.ms > 0n);
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
}

export function formatTimestamp({ nanoseconds }: Timestamp, budget: WorkBudget): string {
  budget.charge(TEMPORAL_CALL_UNITS);
  return new Temporal.Instant(nanoseconds).toString();
}

export function toZonedTime({ nanoseconds }: Timestamp, timeZone: string, budget: WorkBudget): Temporal.ZonedDateTime {
  const detail = 'The time zone is neither an IANA name, such as "Europe/Paris", nor an offset, such as "+02:00".';
  if (timeZone.length > MAX_TEXT_LENGTH) throwFailure(detail);
  budget.charge(TEMPORAL_CALL_UNITS);
  return callTemporal(() => new Temporal.ZonedDateTime(nanoseconds, timeZone), detail, budget);
}

function callTemporal<Result>(call: () => Result, failureDetail: string, budget: WorkBudget): Result {
  budget.charge(TEMPORAL_CALL_UNITS);
  try {
    return call();
  } catch {
    budget.charge(TEMPORAL_CALL_UNITS);
    return throwFailure(failureDetail);
  }
}

/** Parses a CEL duration, such as `1h30m` or `-1.5s`. */
export function parseDuration(text: string, budget: WorkBudget): Duration {
  const unsignedText = text.slice(0, MAX_TEXT_LENGTH).replace(/^[+-]/, '');
  budget.charge(10 * unsignedText.length);
  let nanoseconds = 0n;
  let parsedLength = 0;
  for (const [part, whole, fraction = '', unit] of unsignedText.matchAll(DURATION_PART)) {
    const unitNanoseconds = NANOSECONDS_BY_UNIT[unit as keyof typeof NANOSECONDS_BY_UNIT];
    nanoseconds += (BigInt(whole! + fraction) * unitNanoseconds) / 10n ** BigInt(fraction.length);
    parsedLength += part.length;
  }
  if (parsedLength === 0 || parsedLength < unsignedText.length || text.length > MAX_TEXT_LENGTH)
    throwFailure('The string is not a duration, such as "1h30m". The units are h, m, s, ms, us and ns.');
  return new Duration(text.startsWith('-') ? -nanoseconds : nanoseconds);
}

/** Formats a duration in seconds, such as `5400s`. */
export function formatDuration({ nanoseconds }: Duration, budget: WorkBudget): string {
  budget.charge(30);
  const digits = String(nanoseconds < 0n ? -nanoseconds : nanoseconds).padStart(10, '0');
  const fraction = digits.slice(-9).replace(/0+$/, '');
  return `${nanoseconds < 0n ? '-' : ''}${digits.slice(0, -9)}${fraction && `.${fraction}`}s`;
}
