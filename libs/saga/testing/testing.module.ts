import { Module } from '@nestjs/common';
import { SagaServicesModule } from '../services/services.module.ts';
import { SagaWorkerModule } from '../worker/worker.module.ts';
import { SagaTestService } from './saga-test.service.ts';

/** Tests that a saga's compensations restore its databases. */
@Module({
  imports: [SagaWorkerModule, SagaServicesModule],
  providers: [SagaTestService],
  exports: [SagaTestService],
})
export class SagaTestingModule {}
