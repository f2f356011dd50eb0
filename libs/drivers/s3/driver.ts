import type { Driver } from '#connector';
import type { FileStore } from '../file/store.ts';

export function createS3Driver(store: FileStore): Driver {
  return {
    type: 'Cloud',
    subType: 'S3',
    defaultConcurrency: 20,
    acceptsConnectionString: () => true,
    open: async (config) => new (await import('./s3-connector.ts')).S3Connector(config, store),
  };
}
