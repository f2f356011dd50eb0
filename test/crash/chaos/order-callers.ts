import { startOrders } from '../../soak/orders/orders.ts';
import { buildArray } from '../steps.ts';
import type { ChaosEnvironment } from './environment.ts';

const ORDER_CALLER_COUNT = 6;
const ORDERS_PER_PAUSE = 25;
const ORDER_TIMEOUT_MS = 600_000;

/** Runs the soak's orders alongside the transfers, until `stop` is called. */
export async function startOrderCallers({ apis, cluster }: ChaosEnvironment) {
  const orders = await startOrders(apis[0]!, cluster.service, ORDER_TIMEOUT_MS);
  let orderCount = 0;
  let isStopped = false;
  const callers = buildArray(ORDER_CALLER_COUNT, async () => {
    while (!isStopped) {
      const index = orderCount++;
      // A partitioned node loads a pause late, so only the soak audits the carrier's requests.
      await Promise.all([orders.runOrder(index), index % ORDERS_PER_PAUSE === 0 && orders.pauseCarrier()]);
    }
  });
  return {
    async stop() {
      isStopped = true;
      await Promise.all(callers);
      return { orderCount, violations: orders.violations };
    },
    [Symbol.asyncDispose]: orders[Symbol.asyncDispose],
  };
}
