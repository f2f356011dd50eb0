import { Module } from '@nestjs/common';
import { SagaStoreModule } from '../store/store.module.ts';
import { SagaWorkerModule } from '../worker/worker.module.ts';
import { BulkOperationService } from './bulk-operation.service.ts';
import { CallbackService } from './callback.service.ts';
import { DefinitionBatchService } from './definition-batch.service.ts';
import { DefinitionService } from './definition.service.ts';
import { LockService } from './lock.service.ts';
import { SagaControlService } from './saga-control.service.ts';
import { SagaHistoryService } from './saga-history.service.ts';
import { SagaLimitService } from './saga-limit.service.ts';
import { SagaListService } from './saga-list.service.ts';
import { SagaReadService } from './saga-read.service.ts';
import { SagaRerunService } from './saga-rerun.service.ts';
import { SagaResultService } from './saga-result.service.ts';
import { SagaStatisticsService } from './saga-statistics.service.ts';
import { SagaSubmissionService } from './saga-submission.service.ts';
import { SagaValidationService } from './saga-validation.service.ts';
import { SubsagaDefinitionsService } from './subsaga-definitions.service.ts';
import { TriggerService } from './trigger.service.ts';

const EXPORTED_PROVIDERS = [
  BulkOperationService,
  CallbackService,
  DefinitionBatchService,
  DefinitionService,
  LockService,
  SagaControlService,
  SagaHistoryService,
  SagaListService,
  SagaReadService,
  SagaRerunService,
  SagaStatisticsService,
  SagaSubmissionService,
  SagaValidationService,
];

/** The use cases behind the HTTP API. */
@Module({
  imports: [SagaStoreModule, SagaWorkerModule],
  providers: [...EXPORTED_PROVIDERS, SagaLimitService, SagaResultService, SubsagaDefinitionsService, TriggerService],
  exports: EXPORTED_PROVIDERS,
})
export class SagaServicesModule {}
