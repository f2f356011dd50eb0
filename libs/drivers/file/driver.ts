import type { Driver } from '#connector';
import { FILE_FORMATS, parseUploadPath } from '#storage/upload-paths';
import { createS3Driver } from '../s3/driver.ts';
import type { FileStore } from './store.ts';

/** Creates one driver for each upload format, and one for files in S3 buckets. */
export function createFileDrivers(store: FileStore): Driver[] {
  const uploadDrivers = FILE_FORMATS.map((format): Driver => ({
    type: 'File',
    subType: format === 'Csv' || format === 'Tsv' ? format.toUpperCase() : format,
    defaultConcurrency: 20,
    acceptsConnectionString: (relativePath) => parseUploadPath(relativePath).format === format,
    open: async (config) => new (await import('./file-connector.ts')).FileConnector(config, format, store),
  }));
  return [...uploadDrivers, createS3Driver(store)];
}
