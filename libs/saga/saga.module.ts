import { Module } from '@nestjs/common';
import { BulkOperationsController } from './api/bulk-operations.controller.ts';
import { DefinitionsController } from './api/definitions.controller.ts';
import { ErasureController } from './api/erasure.controller.ts';
import { InspectionController } from './api/inspection.controller.ts';
import { LocksController } from './api/locks.controller.ts';
import { SagaTestsController } from './api/saga-tests.controller.ts';
import { SagasController } from './api/sagas.controller.ts';
import { SagaMaintenanceModule } from './maintenance/maintenance.module.ts';
import { SagaQueueModule } from './queue/queue.module.ts';
import { SagaServicesModule } from './services/services.module.ts';
import { SagaStoreModule } from './store/store.module.ts';
import { SagaTestingModule } from './testing/testing.module.ts';
import { WorkerLifecycleService } from './worker-lifecycle.service.ts';
import { SagaWorkerModule } from './worker/worker.module.ts';

/** The saga engine and its HTTP API. */
@Module({
  imports: [
    SagaStoreModule,
    SagaQueueModule,
    SagaWorkerModule,
    SagaServicesModule,
    SagaTestingModule,
    SagaMaintenanceModule,
  ],
  controllers: [
    SagasController,
    ErasureController,
    InspectionController,
    DefinitionsController,
    BulkOperationsController,
    LocksController,
    SagaTestsController,
  ],
  providers: [WorkerLifecycleService],
  exports: [WorkerLifecycleService, SagaQueueModule, SagaServicesModule],
})
export class SagaModule {}
