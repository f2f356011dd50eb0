import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { FileContentStore } from './file-content-store.ts';
import { CopySweeper } from './copy-sweeper.ts';
import { FileEntity, FileUseEntity, StorageEntity } from './entities.ts';
import { FilesController } from './files.controller.ts';
import { FileService } from './file.service.ts';
import { StagedUploadService } from './staged-upload.service.ts';
import { UploadService } from './upload.service.ts';
import { StoragesController } from './storages.controller.ts';
import { StorageRepository } from './storage.repository.ts';
import { StorageService } from './storage.service.ts';

@Module({
  imports: [TypeOrmModule.forFeature([FileEntity, FileUseEntity, StorageEntity])],
  controllers: [FilesController, StoragesController],
  providers: [
    FileContentStore,
    CopySweeper,
    FileService,
    UploadService,
    StorageService,
    StorageRepository,
    StagedUploadService,
  ],
  exports: [StagedUploadService],
})
export class FilesModule {}
