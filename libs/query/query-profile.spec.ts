import { databaseClock } from '#runtime';
import { QueryProfile } from './query-profile.ts';

it('takes the start time and the time in the request id from the database clock', () => {
  const databaseTime = Date.UTC(2040, 0, 1);
  databaseClock.synchronize(databaseTime, performance.now(), performance.now());

  const { startedAt, requestId } = new QueryProfile();

  expect(Math.abs(startedAt.getTime() - databaseTime)).toBeLessThan(60_000);
  expect(parseInt(requestId.replace('-', '').slice(0, 12), 16)).toBe(startedAt.getTime());
});
