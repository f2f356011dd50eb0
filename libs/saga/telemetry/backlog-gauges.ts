import { Injectable } from '@nestjs/common';
import { Metrics, type GaugeSample } from '#runtime/telemetry';
import { SourceQueueRegistry } from '../queue/source-queue-registry.ts';
import { SourceQueue } from '../queue/source-queue.ts';
import { RetryRepository, type SourceRetries } from '../store/retry.repository.ts';
import { SagaSummaryRepository } from '../store/saga-summary.repository.ts';
import { NO_SOURCE } from './saga-monitor.ts';

/**
 * Registers the gauges of work that waits for a worker or an operator. They are computed at each scrape, so running
 * sagas pay nothing for them.
 */
@Injectable()
export class BacklogGauges {
  constructor(
    metrics: Metrics,
    summaries: SagaSummaryRepository,
    queues: SourceQueueRegistry,
    retries: RetryRepository,
  ) {
    const readPerQueue = (read: (queue: SourceQueue) => Promise<number>) => (): Promise<GaugeSample[]> =>
      Promise.all(
        queues.listQueues().map(async (queue) => [await read(queue), { source: queue.source ?? NO_SOURCE }] as const),
      );
    const readRetries = (field: Exclude<keyof SourceRetries, 'source'>) => async (): Promise<GaugeSample[]> =>
      (await retries.summarizeBySource()).map((row) => [row[field], { source: row.source ?? NO_SOURCE }]);

    metrics.registerGauge(
      'kiwi_retrying_sagas',
      'Sagas in extended retry, on all nodes',
      ['source'],
      readRetries('sagaCount'),
    );
    metrics.registerGauge(
      'kiwi_retry_age_seconds',
      'Age of the oldest extended retry, on all nodes',
      ['source'],
      readRetries('maxAgeSeconds'),
    );
    metrics.registerGauge('kiwi_open_gaps', 'Open gaps, on all nodes', [], async () => [
      [await summaries.countOpenGaps()],
    ]);
    metrics.registerGauge(
      'kiwi_queue_depth',
      'Jobs that wait for a worker, on all nodes',
      ['source'],
      readPerQueue(({ jobs }) => jobs.countWaitingJobs()),
    );
    metrics.registerGauge(
      'kiwi_queue_lag_seconds',
      'How long the oldest ready step has waited',
      ['source'],
      readPerQueue(async (queue) => Math.max(await queue.measureLagMs(), queue.waitingTasks.maxWaitMs) / 1000),
    );
    metrics.registerGauge(
      'kiwi_steps_running',
      'Steps that hold a concurrency permit on this node',
      ['source'],
      readPerQueue(async ({ permits }) => permits.acquiredCount),
    );
    metrics.registerGauge(
      'kiwi_steps_waiting',
      'Steps that wait for a concurrency permit or for memory on this node',
      ['source'],
      readPerQueue(async ({ permits, waitingTasks }) => permits.waiterCount + waitingTasks.count),
    );
  }
}
