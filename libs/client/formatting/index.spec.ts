import { formatDuration } from './index.ts';

it.each([
  [0.44, '0.4 ms'],
  [999.4, '999 ms'],
  [999.6, '1 s'],
  [12_345, '12.3 s'],
  [59_960, '1 min'],
  [92_000, '1 min 32 s'],
  [3_599_700, '1 h'],
  [90_000_000, '1 d 1 h'],
])('formats %d ms as %s', (ms, text) => {
  expect(formatDuration(ms)).toBe(text);
});
