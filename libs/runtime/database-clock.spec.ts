import { DatabaseClock } from './database-clock.ts';

const DATABASE_TIME = Date.UTC(2040, 0, 1);
const HOUR_MS = 3_600_000;

function expectTime(clock: DatabaseClock, expectedTime: number, synchronizedAt: number) {
  const actualTime = clock.now();
  expect(actualTime).toBeGreaterThanOrEqual(expectedTime - 1);
  expect(actualTime).toBeLessThanOrEqual(expectedTime + performance.now() - synchronizedAt + 1);
}

it('ignores the latency of a delayed response', () => {
  const clock = new DatabaseClock();
  const now = performance.now();
  clock.synchronize(DATABASE_TIME, now, now);

  clock.synchronize(DATABASE_TIME + 1, now, now + HOUR_MS);

  expectTime(clock, DATABASE_TIME, now);
});

it.each([HOUR_MS, -HOUR_MS])('follows a step of %d ms in the database time', (stepMs) => {
  const clock = new DatabaseClock();
  const now = performance.now();
  clock.synchronize(DATABASE_TIME, now, now);

  clock.synchronize(DATABASE_TIME + stepMs, now, now);

  expectTime(clock, DATABASE_TIME + stepMs, now);
});
