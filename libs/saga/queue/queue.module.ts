import { Module } from '@nestjs/common';
import { SourceQueueRegistry } from './source-queue-registry.ts';

/** The job queues, one for each source. */
@Module({
  providers: [SourceQueueRegistry],
  exports: [SourceQueueRegistry],
})
export class SagaQueueModule {}
