import { getFirstRunTime, getNextRunTime, selectDueRunTime } from './cron-schedule.ts';

function formatRunTimes(cron: string, timeZone: string, from: string, count: number) {
  const runTimes = [getFirstRunTime({ cron, timeZone }, new Date(from))];
  while (runTimes.length < count) runTimes.push(getNextRunTime({ cron, timeZone }, runTimes.at(-1)!)!);
  return runTimes.map((runTime) => runTime.toISOString().slice(5, 16)).join(' ');
}

it.each([
  ['30 2 * * *', 'Europe/Berlin', '2027-03-26T12:00Z', '03-27T01:30 03-28T01:30 03-29T00:30'],
  ['30 2 * * *', 'Europe/Berlin', '2027-10-29T12:00Z', '10-30T00:30 10-31T00:30 11-01T01:30'],
  ['0 * * * *', 'Europe/Berlin', '2027-10-30T23:30Z', '10-31T00:00 10-31T01:00 10-31T02:00'],
  ['0 * * * *', 'Europe/Berlin', '2027-03-27T23:30Z', '03-28T00:00 03-28T01:00 03-28T02:00'],
  ['30 0 * * *', 'America/Santiago', '2027-09-03T12:00Z', '09-04T04:30 09-05T04:30 09-06T03:30'],
  ['0,30 2 * * *', 'Europe/Berlin', '2027-03-27T12:00Z', '03-28T01:00 03-28T01:30 03-29T00:00'],
  ['30 1-3 * * *', 'Europe/Berlin', '2027-03-27T12:00Z', '03-28T00:30 03-28T01:30 03-28T23:30'],
  ['15 2 * * *', 'Australia/Lord_Howe', '2027-10-01T12:00Z', '10-01T15:45 10-02T15:45 10-03T15:15'],
  ['@daily', 'UTC', '2027-01-01T00:00Z', '01-02T00:00 01-03T00:00 01-04T00:00'],
])('runs once for each match of "%s" in %s from %s', (cron, timeZone, from, expected) => {
  expect(formatRunTimes(cron, timeZone, from, 3)).toBe(expected);
});

it.each([
  ['2027-01-01T00:00:50Z', '2027-01-01T00:00:00.000Z'],
  ['2027-03-01T07:30:25Z', '2027-03-01T07:30:20.000Z'],
])('starts every run after a short outage, and only the last run after a long outage (%s)', (now, runTime) => {
  const dueTime = new Date('2027-01-01T00:00:00Z');

  expect(selectDueRunTime({ cron: '*/10 * * * * *' }, dueTime, new Date(now)).toISOString()).toBe(runTime);
});

it('selects a local time that daylight saving skipped as the last missed run', () => {
  const schedule = { cron: '30 2 * * *', timeZone: 'Europe/Berlin' };

  const runTime = selectDueRunTime(schedule, new Date('2027-03-26T01:30Z'), new Date('2027-03-28T05:00Z'));

  expect(runTime).toEqual(new Date('2027-03-28T01:30Z'));
});
