import { Processor, WorkerHost } from '@nestjs/bullmq';
import { type Job, UnrecoverableError } from 'bullmq';

type ShopJob = Job<{ amount: number }, object, 'charge' | 'refund'> | Job<{ sku: string }, object, 'ship'>;

const SKUS_IN_STOCK = new Set(['kiwi']);

/** An ordinary processor, which imports nothing of Kiwi Fabric. What it returns is the step's `result`. */
@Processor('shop')
export class ShopProcessor extends WorkerHost {
  async process(job: ShopJob): Promise<object> {
    switch (job.name) {
      case 'charge':
        console.log(`charged ${job.data.amount}`);
        return { chargedAmount: job.data.amount };
      case 'refund':
        console.log(`refunded ${job.data.amount}`);
        return {};
      case 'ship':
        // This error tells the saga that the job had no effect, so only the charge is undone.
        if (!SKUS_IN_STOCK.has(job.data.sku)) throw new UnrecoverableError(`${job.data.sku} is out of stock.`);
        console.log(`shipped ${job.data.sku}`);
        return {};
    }
  }
}
