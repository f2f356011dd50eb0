import { ByteBudget, TieredByteBudget } from '#runtime/memory';

it('grants waiting requests in FIFO order as bytes are released', async () => {
  const budget = new ByteBudget(10);
  const firstReservation = await budget.reserve(8);
  const [secondReservation, thirdReservation] = [budget.reserve(9), budget.reserve(1)];
  expect([budget.reservedBytes, budget.waiterCount]).toEqual([8, 2]);

  firstReservation.release();
  firstReservation.release();

  await Promise.all([secondReservation, thirdReservation]);
  expect([budget.reservedBytes, budget.waiterCount]).toEqual([10, 0]);
});

it('grants a request above the capacity only when nothing else is reserved', () => {
  const budget = new ByteBudget(10);
  const smallReservation = budget.tryReserve(1)!;
  expect(budget.tryReserve(50)).toBeUndefined();

  smallReservation.release();

  expect(budget.tryReserve(50)).toBeDefined();
});

it('grants the next request when the first waiter aborts', async () => {
  const budget = new ByteBudget(10);
  const controller = new AbortController();
  budget.tryReserve(5);
  const [abortedReservation, nextReservation] = [budget.reserve(9, controller.signal), budget.reserve(5)];

  controller.abort(new Error('timeout'));

  await expect(abortedReservation).rejects.toThrow('timeout');
  await nextReservation;
  expect(budget.reservedBytes).toBe(10);
});

it('grants a moderate request while large requests wait', () => {
  const budget = new TieredByteBudget(160);
  void budget.reserve(500);
  void budget.reserve(500);

  expect(budget.select(10).tryReserve(10)).toBeDefined();
});
