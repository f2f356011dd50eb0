import { Module } from '@nestjs/common';
import { SagaQueueModule } from '../queue/queue.module.ts';
import { SagaServicesModule } from '../services/services.module.ts';
import { SagaStoreModule } from '../store/store.module.ts';
import { SagaWorkerModule } from '../worker/worker.module.ts';
import { AwaitedSagaPoller } from './awaited-saga-poller.ts';
import { BulkOperationRunner } from './bulk-operation-runner.ts';
import { ConflictRetrier } from './conflict-retrier.ts';
import { ExpiredLogPruner } from './expired-log-pruner.ts';
import { ExpiredReceiptPruner } from './expired-receipt-pruner.ts';
import { ExpiredSagaPruner } from './expired-saga-pruner.ts';
import { HoldReleaser } from './hold-releaser.ts';
import { MaintenanceService } from './maintenance.service.ts';
import { PollScheduler } from './poll-scheduler.ts';
import { RecoverySweeper } from './recovery-sweeper.ts';
import { RowHistoryPruner } from './row-history-pruner.ts';
import { SagaEraser } from './saga-eraser.ts';
import { Scheduler } from './scheduler.ts';
import { TriggerSupervisor } from './trigger-supervisor.ts';
import { TriggeredSagaStarter } from './triggered-saga-starter.ts';

/** The periodic tasks. */
@Module({
  imports: [SagaStoreModule, SagaQueueModule, SagaWorkerModule, SagaServicesModule],
  providers: [
    MaintenanceService,
    AwaitedSagaPoller,
    BulkOperationRunner,
    ConflictRetrier,
    ExpiredLogPruner,
    ExpiredReceiptPruner,
    ExpiredSagaPruner,
    HoldReleaser,
    PollScheduler,
    RecoverySweeper,
    RowHistoryPruner,
    SagaEraser,
    Scheduler,
    TriggeredSagaStarter,
    TriggerSupervisor,
  ],
  exports: [SagaEraser, MaintenanceService, TriggerSupervisor],
})
export class SagaMaintenanceModule {}
