import { Module } from '@nestjs/common';
import { FilesModule } from '#files';
import { QueryModule } from '#query';
import { SagaModule } from '#saga';
import { ApplyService } from './apply.service.ts';
import { CatalogPlanner } from './catalog-planner.ts';
import { DefinitionPlanner } from './definition-planner.ts';
import { ExportService } from './export.service.ts';
import { ResourcesController } from './resources.controller.ts';

/** Applies and exports the configuration as documents. */
@Module({
  imports: [FilesModule, QueryModule, SagaModule],
  controllers: [ResourcesController],
  providers: [ApplyService, CatalogPlanner, DefinitionPlanner, ExportService],
})
export class ResourcesModule {}
