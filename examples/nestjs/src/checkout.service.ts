import { InjectQueue } from '@nestjs/bullmq';
import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { type Queue, QueueEvents } from 'bullmq';
import { KiwiFabricClient, type SagaResult, type Step } from 'kiwifabric';

interface Order {
  readonly sku: string;
  readonly amount: number;
}

const CHECKOUT_STEPS: Step[] = [
  {
    id: 'charge',
    operation: 'job',
    dataSource: 'shop-queues',
    queue: 'shop',
    jobName: 'charge',
    data: { amount: { $from: 'parameters.amount' } },
    compensationJobName: 'refund',
    compensationData: { amount: { $from: 'steps.charge.result.chargedAmount' } },
  },
  {
    id: 'ship',
    operation: 'job',
    dependsOn: ['charge'],
    dataSource: 'shop-queues',
    queue: 'shop',
    jobName: 'ship',
    data: { sku: { $from: 'parameters.sku' } },
  },
];
const CHECKOUT = { trigger: { dataSource: 'shop-queues', queue: 'orders' }, steps: CHECKOUT_STEPS };

@Injectable()
export class CheckoutService implements OnModuleInit, OnApplicationShutdown {
  private readonly orderEvents = new QueueEvents('orders', { connection: { url: process.env.REDIS_URL } });

  constructor(
    private readonly fabric: KiwiFabricClient,
    @InjectQueue('orders') private readonly orders: Queue<Order, { sagaId: string }>,
  ) {}

  async onModuleInit(): Promise<void> {
    const sources = await this.fabric.listDataSources();
    if (!sources.some(({ name }) => name === 'shop-queues')) {
      const connectionStringTemplate = process.env.REDIS_URL!;
      await this.fabric.createDataSource({ name: 'shop-queues', type: 'Queue', connectionStringTemplate });
    }
    await this.fabric.saveDefinition('nestjs-checkout', CHECKOUT);
    await this.orderEvents.waitUntilReady();
  }

  onApplicationShutdown(): Promise<void> {
    return this.orderEvents.close();
  }

  /** Adding the job is enough to start the saga. The rest only waits for its result. */
  async placeOrder(order: Order): Promise<SagaResult> {
    const job = await this.orders.add('order', order);
    const { sagaId } = await job.waitUntilFinished(this.orderEvents);
    return this.fabric.waitForSaga(sagaId);
  }
}
