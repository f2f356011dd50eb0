import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { startRedis } from '../../support/redis-server.ts';
import type { Service } from '../../support/service.ts';

export interface Order {
  readonly orderId: string;
  readonly customer: string;
  readonly card: string;
  /** Makes the carrier reject the shipment. */
  readonly isDeclined: boolean;
}

/** What the participants have received for one order. */
export interface OrderEffects {
  readonly jobNames: string[];
  readonly cards: Set<string>;
  readonly messageIds: Set<string>;
}

/**
 * Starts a broker with a worker and a consumer, and serves the carrier on `service`. The job "reserve" fails the audit
 * of locks if another order of the customer has not yet run its job "release" or "revert".
 */
export async function startParticipants(service: Service, violations: string[]) {
  const broker = await startRedis();
  const connection = new Redis(broker.url, { maxRetriesPerRequest: null });
  const effectsByOrderId = new Map<string, OrderEffects>();
  const holderByCustomer = new Map<string, string>();
  const carrierRequestTimes: number[] = [];

  function getEffects(orderId: string) {
    if (!effectsByOrderId.has(orderId)) violations.push(`${orderId} had an effect after its saga had ended.`);
    return effectsByOrderId.get(orderId);
  }

  const workerOptions = { connection, removeOnComplete: { count: 0 } };
  const workers = [
    new Worker<Order>(
      'stock',
      async ({ name, data: { orderId, customer } }) => {
        getEffects(orderId)?.jobNames.push(name);
        const holder = holderByCustomer.get(customer);
        if (name !== 'reserve') return void holderByCustomer.delete(customer);
        if (holder) violations.push(`${orderId} ran while ${holder} held the lock "${customer}".`);
        holderByCustomer.set(customer, orderId);
      },
      workerOptions,
    ),
    // A `publish` can be repeated, with the same id, so a late duplicate is not a violation.
    new Worker<Order>(
      'shipped',
      async ({ id, data }) => void effectsByOrderId.get(data.orderId)?.messageIds.add(id!),
      workerOptions,
    ),
  ];
  service.on('/shipments', ({ body }) => {
    const { orderId, card, isDeclined }: Order = JSON.parse(body);
    carrierRequestTimes.push(performance.now());
    effectsByOrderId.get(orderId)?.cards.add(card);
    return { status: isDeclined ? 402 : 200 };
  });
  const orderQueue = new Queue('orders', { connection, defaultJobOptions: { removeOnComplete: true } });

  return {
    brokerUrl: broker.url,
    effectsByOrderId,
    carrierRequestTimes,
    sendOrder: (order: Order) => orderQueue.add('order', order),
    async destroy() {
      await Promise.all([...workers, orderQueue].map((client) => client.close()));
      connection.disconnect();
      await broker.destroy();
    },
  };
}
