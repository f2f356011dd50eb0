import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { QueriesController } from './api/queries.controller.ts';
import { DuckDbService } from './engine/duckdb.service.ts';
import { TempDirectoryManager } from './engine/temp-directory-manager.ts';
import { QueryLogController } from './log/query-log.controller.ts';
import { QueryLogEntity } from './log/query-log.entity.ts';
import { QueryLogRepository } from './log/query-log.repository.ts';
import { QueryLogService } from './log/query-log.service.ts';
import { QueryService } from './query.service.ts';
import { StatementCache } from './statement-cache.ts';
import { StepQueryService } from './steps/step-query.service.ts';
import { LineageService } from './virtual/lineage.service.ts';
import { VirtualTablesController } from './virtual/virtual-tables.controller.ts';
import { VirtualTableService } from './virtual/virtual-table.service.ts';

@Module({
  imports: [TypeOrmModule.forFeature([QueryLogEntity])],
  controllers: [QueriesController, QueryLogController, VirtualTablesController],
  providers: [
    QueryService,
    StatementCache,
    DuckDbService,
    TempDirectoryManager,
    QueryLogService,
    QueryLogRepository,
    VirtualTableService,
    LineageService,
    StepQueryService,
  ],
  exports: [StepQueryService, VirtualTableService],
})
export class QueryModule {}
