import { type DynamicModule, Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { CapabilitiesController } from './capabilities.controller.ts';
import { CapabilityService } from './capability.service.ts';
import { Catalog } from './catalog.ts';
import { DiscoveryService } from './discovery.service.ts';
import { CapabilityEntity, CatalogVersionEntity, DataSourceEntity, VirtualTableEntity } from './entities.ts';
import { CatalogOptions } from './catalog-options.ts';
import { SourceOpener } from './source-opener.ts';
import { SourcesController } from './sources.controller.ts';
import { DataSourceService } from './data-source.service.ts';
import { RateTokenRepository } from './throttling/rate-token.repository.ts';
import { SourceBackoffs } from './throttling/source-backoffs.ts';

@Module({
  imports: [TypeOrmModule.forFeature([DataSourceEntity, CapabilityEntity, VirtualTableEntity, CatalogVersionEntity])],
  controllers: [SourcesController, CapabilitiesController],
  providers: [
    Catalog,
    SourceOpener,
    DataSourceService,
    CapabilityService,
    DiscoveryService,
    RateTokenRepository,
    SourceBackoffs,
  ],
  exports: [Catalog, DataSourceService, CapabilityService, DiscoveryService],
})
export class CatalogModule {
  static forRoot(options: CatalogOptions): DynamicModule {
    return { module: CatalogModule, global: true, providers: [{ provide: CatalogOptions, useValue: options }] };
  }
}
