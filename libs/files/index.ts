export { assertUploadVisible, recordFileUse } from './file.service.ts';
export { FilesModule } from './files.module.ts';
export { registerMultipartParser } from './multipart.ts';
export { SharedUploads } from './shared-uploads.ts';
export { StagedUploadService } from './staged-upload.service.ts';
