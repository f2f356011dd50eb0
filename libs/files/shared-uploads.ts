import { getErrorMessage } from '#errors';
import { SettingError, type Settings } from '#runtime';
import { parseBucketAddress, Bucket } from '#storage/s3';

/** The bucket of `KIWI_FILES_URL`, in which nodes share their uploads. */
export class SharedUploads {
  readonly bucket?: Bucket;

  constructor({ filesUrl }: Settings) {
    try {
      this.bucket = filesUrl ? new Bucket(parseBucketAddress(filesUrl, ''), 'The upload storage') : undefined;
    } catch (error) {
      throw new SettingError(`KIWI_FILES_URL takes an S3 URL. ${getErrorMessage(error)}`);
    }
  }
}
