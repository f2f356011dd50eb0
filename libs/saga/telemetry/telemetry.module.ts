import { Module } from '@nestjs/common';
import { SagaQueueModule } from '../queue/queue.module.ts';
import { SagaStoreModule } from '../store/store.module.ts';
import { BacklogGauges } from './backlog-gauges.ts';
import { SagaMonitor } from './saga-monitor.ts';

/** The metrics and spans of sagas. */
@Module({
  imports: [SagaStoreModule, SagaQueueModule],
  providers: [SagaMonitor, BacklogGauges],
  exports: [SagaMonitor],
})
export class SagaTelemetryModule {}
