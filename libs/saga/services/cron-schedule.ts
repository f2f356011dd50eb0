import { CronDate, type CronExpression, CronExpressionParser } from 'cron-parser';
import { FabricError, getErrorMessage } from '#errors';

export interface Schedule {
  readonly cron: string;
  readonly timeZone?: string;
}

/** A run that is later than this counts as missed. Of several missed runs, only the last is started. */
const MAX_RUN_DELAY_MS = 60_000;
/** The largest daylight saving shift of any time zone. */
const MAX_OFFSET_CHANGE_MS = 2 * 3_600_000;

/** Returns the first run time of a new schedule. Throws a 422 if `schedule` is invalid or never matches. */
export function getFirstRunTime(schedule: Schedule, now: Date): Date {
  const createFieldError = (field: keyof Schedule, detail: string, hint: string): FabricError =>
    new FabricError('INVALID_FIELD', detail, { pointer: `/schedule/${field}`, hint });
  try {
    new Intl.DateTimeFormat('en', { timeZone: schedule.timeZone });
  } catch {
    throw createFieldError(
      'timeZone',
      `"${schedule.timeZone}" is not a time zone.`,
      'Use an IANA name, such as Europe/Berlin.',
    );
  }
  const hint = 'The fields are minute, hour, day, month and weekday: "30 2 * * *" is every night at 2:30.';
  // The parser would fill in missing fields.
  if (!/^(@\w+|(\S+\s+){4,5}\S+)$/.test(schedule.cron.trim())) {
    throw createFieldError('cron', '"cron" takes five fields, or six with the seconds first.', hint);
  }
  try {
    return computeNextTime(schedule, now);
  } catch (error) {
    throw createFieldError('cron', `"cron" is invalid or never matches: ${getErrorMessage(error)}.`, hint);
  }
}

/**
 * Returns the run time after `previousRun`, or null if there is none. Starting from the previous run instead of the
 * current time keeps a local time that occurs twice, when daylight saving ends, from running twice.
 */
export function getNextRunTime(schedule: Schedule, previousRun: Date): Date | null {
  return parseCron(schedule, previousRun).hasNext() ? computeNextTime(schedule, previousRun) : null;
}

/** Returns the run time to start now, where `dueTime` is the earliest that has not run. */
export function selectDueRunTime(schedule: Schedule, dueTime: Date, now: Date): Date {
  if (now.getTime() - dueTime.getTime() <= MAX_RUN_DELAY_MS) return dueTime;
  const previousTime = parseCron(schedule, now).prev().toDate();
  let latestTime = previousTime > dueTime ? previousTime : dueTime;
  // `prev()` misses the local times that daylight saving skipped.
  for (
    let nextTime = getNextRunTime(schedule, latestTime);
    nextTime && nextTime < now;
    nextTime = getNextRunTime(schedule, nextTime)
  )
    latestTime = nextTime;
  return latestTime;
}

/**
 * Returns the first run time after `after`. The parser handles only some of the local times that are skipped when
 * daylight saving begins, so this function checks for the rest.
 */
function computeNextTime(schedule: Schedule, after: Date): Date {
  const nextTime = parseCron(schedule, after).next().toDate();
  const oldOffsetMs = getUtcOffsetMs(schedule, after.getTime() - MAX_OFFSET_CHANGE_MS);
  const offsetChangeMs = getUtcOffsetMs(schedule, nextTime.getTime()) - oldOffsetMs;
  if (offsetChangeMs <= 0) return nextTime;
  const timeAtOldOffset =
    parseCron({ cron: schedule.cron }, new Date(after.getTime() + oldOffsetMs))
      .next()
      .getTime() - oldOffsetMs;
  const isSkipped =
    getUtcOffsetMs(schedule, timeAtOldOffset) > oldOffsetMs &&
    getUtcOffsetMs(schedule, timeAtOldOffset - offsetChangeMs) === oldOffsetMs;
  return isSkipped && timeAtOldOffset < nextTime.getTime() ? new Date(timeAtOldOffset) : nextTime;
}

/** Returns the UTC offset of the schedule's time zone at `time`. */
function getUtcOffsetMs({ timeZone = 'UTC' }: Schedule, time: number): number {
  return new CronDate(time, timeZone).getUTCOffset() * 60_000;
}

function parseCron({ cron, timeZone = 'UTC' }: Schedule, currentDate: Date): CronExpression {
  // Without a seed, a hashed field ("H") would have a different value on each node.
  return CronExpressionParser.parse(cron.trim(), { tz: timeZone, currentDate, hashSeed: cron });
}
