import { Module } from '@nestjs/common';
import { SagaQueueModule } from '../queue/queue.module.ts';
import { SagaStoreModule } from '../store/store.module.ts';
import { SagaTelemetryModule } from '../telemetry/telemetry.module.ts';
import { ChainRunner } from './chain-runner.ts';
import { ClaimReleaser } from './claim-releaser.ts';
import { DrainState } from './drain-state.ts';
import { ConflictRecorder } from './executors/conflict-recorder.ts';
import { TaskExecutor } from './executors/executor.ts';
import { JobActivity } from './executors/job-activity.ts';
import { JobResultCollector } from './job-result-collector.ts';
import { LockAcquirer } from './lock-acquirer.ts';
import { OutageProber } from './outage-prober.ts';
import { ParameterSchemaService } from './parameter-schema/parameter-schema.service.ts';
import { PollRunner } from './poll-runner.ts';
import { SagaInstanceCache } from './saga-instance-cache.ts';
import { SagaStarter } from './saga-starter.ts';
import { TaskClaimer } from './task-claimer.ts';
import { SourceAdmission } from './source-admission.ts';
import { TaskProcessor } from './task-processor.ts';

const EXPORTED_PROVIDERS = [
  DrainState,
  JobResultCollector,
  LockAcquirer,
  OutageProber,
  ParameterSchemaService,
  SagaInstanceCache,
  SagaStarter,
  TaskProcessor,
];

/** Holds sagas in memory and runs their tasks. */
@Module({
  imports: [SagaStoreModule, SagaQueueModule, SagaTelemetryModule],
  providers: [
    ...EXPORTED_PROVIDERS,
    TaskExecutor,
    ConflictRecorder,
    JobActivity,
    PollRunner,
    SourceAdmission,
    ChainRunner,
    TaskClaimer,
    ClaimReleaser,
  ],
  exports: EXPORTED_PROVIDERS,
})
export class SagaWorkerModule {}
