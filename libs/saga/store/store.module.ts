import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { DefinitionCache } from './definition-cache.ts';
import { BulkOperationRepository } from './bulk-operation.repository.ts';
import { DefinitionEntity, ScheduleEntity } from './definition-entities.ts';
import { DefinitionRepository } from './definition.repository.ts';
import { DueSagaRepository } from './due-saga.repository.ts';
import { SagaEntity, SagaLogEntity } from './entities.ts';
import { ErasureRepository } from './erasure.repository.ts';
import { GroupCommit } from './group-commit.ts';
import { HeldTaskRepository } from './held-task.repository.ts';
import { LockRepository } from './lock.repository.ts';
import { LogSubscriptions } from './log-subscriptions.ts';
import { Membership } from './membership.ts';
import { PollRepository } from './poll.repository.ts';
import { RerunRepository } from './rerun.repository.ts';
import { RetentionRepository } from './retention.repository.ts';
import { RetryRepository } from './retry.repository.ts';
import { RowCoordinatorService } from './row-coordinator.service.ts';
import { RowHistoryRepository } from './row-history.repository.ts';
import { RowLockRepository } from './row-lock.repository.ts';
import { SagaNotifications } from './saga-notifications.ts';
import { SagaLogRepository } from './saga-log.repository.ts';
import { SagaSummaryRepository } from './saga-summary.repository.ts';
import { TriggerRepository } from './trigger.repository.ts';
import { UndoConflictRepository } from './undo-conflict.repository.ts';
import { UnfinishedSagaRepository } from './unfinished-saga.repository.ts';

const EXPORTED_PROVIDERS = [
  DefinitionCache,
  BulkOperationRepository,
  DefinitionRepository,
  DueSagaRepository,
  ErasureRepository,
  HeldTaskRepository,
  LockRepository,
  LogSubscriptions,
  Membership,
  PollRepository,
  RerunRepository,
  RetentionRepository,
  RetryRepository,
  RowCoordinatorService,
  RowHistoryRepository,
  RowLockRepository,
  SagaNotifications,
  SagaLogRepository,
  SagaSummaryRepository,
  TriggerRepository,
  UndoConflictRepository,
  UnfinishedSagaRepository,
];

/** Everything that reads or writes the saga engine's tables. */
@Module({
  imports: [TypeOrmModule.forFeature([SagaEntity, SagaLogEntity, DefinitionEntity, ScheduleEntity])],
  providers: [...EXPORTED_PROVIDERS, GroupCommit],
  exports: EXPORTED_PROVIDERS,
})
export class SagaStoreModule {}
