import { type DynamicModule, Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { TypeOrmModule } from '@nestjs/typeorm';
import { AssistantModule } from '#assistant';
import { AuthModule } from '#auth';
import { CatalogModule } from '#catalog';
import { DRIVERS, createFileDrivers } from '#drivers';
import { assertUploadVisible, FilesModule, recordFileUse, SharedUploads } from '#files';
import { QueryModule, StepQueryService } from '#query';
import { ResourcesModule } from '#resources';
import { DatabaseAddress, Logger, SecretCipher, Settings } from '#runtime';
import { findUnfinishedSagaUsing, QueryEngine, SagaModule } from '#saga';
import { Metrics, Tracing } from '#runtime/telemetry';
import { KeyRotation } from '#database';
import { UploadDirectory } from '#storage/upload-paths';
import { HealthController } from './health.controller.ts';
import { MetricsController } from './metrics.controller.ts';

/** The objects that are created before the Nest application, and that every module can inject. */
export interface AppDependencies {
  readonly settings: Settings;
  readonly log: Logger;
  readonly database: DatabaseAddress;
  readonly cipher: SecretCipher;
  readonly metrics: Metrics;
  readonly tracing: Tracing;
}

@Module({
  imports: [
    TerminusModule.forRoot({ logger: false }),
    AuthModule,
    SagaModule,
    QueryModule,
    FilesModule,
    ResourcesModule,
    AssistantModule,
  ],
  controllers: [HealthController, MetricsController],
  providers: [
    KeyRotation,
    {
      provide: QueryEngine,
      inject: [StepQueryService],
      useFactory: (service: StepQueryService): QueryEngine => service,
    },
  ],
  exports: [QueryEngine],
})
export class AppModule {
  static forRoot({ settings, log, database, cipher, metrics, tracing }: AppDependencies): DynamicModule {
    const uploadDirectory = new UploadDirectory(settings.dataDir);
    const sharedUploads = new SharedUploads(settings);
    const { maxUnpackedBytes, conversionTimeoutMs } = settings;
    const fileStore = { uploadDirectory, sharedBucket: sharedUploads.bucket, maxUnpackedBytes, conversionTimeoutMs };
    const catalogModule = CatalogModule.forRoot({
      drivers: [...DRIVERS, ...createFileDrivers(fileStore)],
      usageChecks: [findUnfinishedSagaUsing],
      sourceHooks: [recordFileUse],
      sourceAccessChecks: [assertUploadVisible],
    });
    const providers = [
      { provide: UploadDirectory, useValue: uploadDirectory },
      { provide: SharedUploads, useValue: sharedUploads },
      { provide: Settings, useValue: settings },
      { provide: Logger, useValue: log },
      { provide: DatabaseAddress, useValue: database },
      { provide: SecretCipher, useValue: cipher },
      { provide: Metrics, useValue: metrics },
      { provide: Tracing, useValue: tracing },
    ];
    const ormModule = TypeOrmModule.forRoot({
      type: 'postgres',
      autoLoadEntities: true,
      applicationName: 'kiwi-fabric',
      installExtensions: false,
      extra: { ...database.poolOptions, ...(!database.isEmbedded && { query_timeout: 60_000 }) },
    });
    return { module: AppModule, global: true, imports: [ormModule, catalogModule], providers, exports: providers };
  }
}
