export { parseBucketAddress, type BucketAddress, isS3Url, joinKeyWithinPrefix, maskS3Secrets } from './address.ts';
export { Bucket, type StoredObject } from './bucket.ts';
