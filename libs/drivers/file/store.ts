import type { Bucket } from '#storage/s3';
import type { UploadDirectory } from '#storage/upload-paths';

/** A node's file storage locations and conversion limits. */
export interface FileStore {
  readonly uploadDirectory: UploadDirectory;
  /** Holds the uploads that nodes share. */
  readonly sharedBucket?: Bucket;
  readonly maxUnpackedBytes: number;
  readonly conversionTimeoutMs: number;
}
