import { runChaos } from './chaos.ts';
import { TOTAL_BALANCE } from './transfers.ts';

it('loses and duplicates no effect under one fault of each kind', async () => {
  const { violations, statusCounts, totalBalance } = await runChaos({
    sagaCount: 900,
    faultCount: 16,
    outageMs: 2000,
    seed: 1,
  });

  expect(violations).toEqual([]);
  expect(Object.keys(statusCounts).sort()).toEqual(['compensated', 'succeeded']);
  expect(totalBalance).toBe(TOTAL_BALANCE);
}, 300_000);
