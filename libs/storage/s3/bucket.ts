import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { pipeline } from 'node:stream';
import type { S3 } from '@aws-sdk/client-s3';
import { FabricError } from '#errors';
import { createDecompressionStreams } from '#http/client';
import type { BucketAddress } from './address.ts';

export interface StoredObject {
  readonly key: string;
  readonly size: number;
  /** If present, a read fails when the object has changed since. */
  readonly etag?: string;
  /** Seconds since the epoch. Needed to detect changes, because some gateways give every object the same ETag. */
  readonly modifiedAt?: number;
}

interface ObjectListing {
  readonly objects: StoredObject[];
  /** Common prefixes, each with a trailing slash. */
  readonly directories: string[];
}

interface ClientError extends NodeJS.ErrnoException {
  readonly $metadata?: { readonly httpStatusCode?: number };
}

const MIN_PART_BYTES = 8 * 1024 * 1024;
const MAX_PART_COUNT = 10_000;

/** Accesses a bucket through the AWS client, which the first call imports. Errors name `label`, never the address. */
export class Bucket {
  private clientPromise?: Promise<S3>;

  constructor(
    readonly address: BucketAddress,
    readonly label: string,
  ) {}

  /**
   * Returns undefined on 404 and also on 403, which S3 returns for a missing key unless the caller may list the bucket.
   */
  async findObject(key: string, abortSignal?: AbortSignal): Promise<StoredObject | undefined> {
    try {
      const response = await (await this.getClient()).headObject(this.toObjectParams(key), { abortSignal });
      return {
        key,
        size: response.ContentLength ?? 0,
        etag: response.ETag,
        modifiedAt: toEpochSeconds(response.LastModified),
      };
    } catch (error) {
      if (getHttpStatus(error) === 404 || getHttpStatus(error) === 403) return undefined;
      throw this.toSourceError(error, abortSignal);
    }
  }

  /**
   * Yields the listing of `prefix` page by page. With `isShallow`, objects in subdirectories appear only as
   * `directories`.
   */
  async *list(prefix: string, isShallow: boolean, abortSignal?: AbortSignal): AsyncGenerator<ObjectListing> {
    const request = { Bucket: this.address.bucket, Prefix: prefix, Delimiter: isShallow ? '/' : undefined };
    const client = await this.getClient();
    for (let token: string | undefined; ;) {
      const page = await client
        .listObjectsV2({ ...request, ContinuationToken: token }, { abortSignal })
        .catch((error: unknown) => Promise.reject(this.toSourceError(error, abortSignal)));
      yield {
        objects: (page.Contents ?? []).map(({ Key, Size = 0, ETag, LastModified }) => ({
          key: Key!,
          size: Size,
          etag: ETag,
          modifiedAt: toEpochSeconds(LastModified),
        })),
        directories: (page.CommonPrefixes ?? []).map(({ Prefix }) => Prefix!),
      };
      if (!page.IsTruncated) return;
      if ([undefined, token].includes(page.NextContinuationToken))
        throw this.createUnavailableError('returned a truncated listing');
      token = page.NextContinuationToken;
    }
  }

  /** With `decompress`, an object that has a `Content-Encoding` is decoded, so the caller must limit its size. */
  async *read(
    { key, etag }: Omit<StoredObject, 'size'>,
    abortSignal?: AbortSignal,
    { decompress = false } = {},
  ): AsyncGenerator<Buffer> {
    try {
      const { Body, ContentEncoding } = await (
        await this.getClient()
      ).getObject({ ...this.toObjectParams(key), IfMatch: etag }, { abortSignal });
      const body = Body as IncomingMessage;
      // The client's socket timeout may stop applying once the headers have arrived.
      body.setTimeout((await import('./client.ts')).SOCKET_TIMEOUT_MS, () => body.destroy(new Error('silence')));
      const decoders = decompress ? createDecompressionStreams(ContentEncoding) : [];
      // An error destroys the last stream, whose iterator then throws it.
      if (decoders.length > 0) pipeline([body, ...decoders], () => {});
      yield* decoders.at(-1) ?? body;
    } catch (error) {
      throw this.toSourceError(error, abortSignal);
    }
  }

  /** Uploads the file at `path` atomically. Only a few parts are in memory at a time. */
  async write(key: string, path: string, onProgress: () => void): Promise<void> {
    const { Upload } = await import('@aws-sdk/lib-storage');
    const partSize = Math.max(MIN_PART_BYTES, Math.ceil((await stat(path)).size / MAX_PART_COUNT));
    const params = { ...this.toObjectParams(key), Body: createReadStream(path) };
    try {
      await new Upload({ client: await this.getClient(), params, partSize })
        .on('httpUploadProgress', onProgress)
        .done();
    } catch (error) {
      throw this.toSourceError(error);
    } finally {
      params.Body.destroy();
    }
  }

  async remove(key: string): Promise<void> {
    try {
      await (await this.getClient()).deleteObject(this.toObjectParams(key));
    } catch (error) {
      if (getHttpStatus(error) !== 404) throw this.toSourceError(error);
    }
  }

  private getClient(): Promise<S3> {
    return (this.clientPromise ??= import('./client.ts').then(({ createS3Client }) => createS3Client(this.address)));
  }

  private toObjectParams(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.address.bucket, Key: key };
  }

  /** Converts a client error. Only its code is kept, because messages contain hosts, buckets and access keys. */
  private toSourceError(error: unknown, signal?: AbortSignal): unknown {
    if (signal?.aborted) return signal.reason;
    const { name, code } = error as ClientError;
    const status = getHttpStatus(error);
    const cause = [code, name].find((text) => text && /^\w+$/.test(text) && !/^(Unknown|Error|\d+)/.test(text));
    if (name === 'CredentialsProviderError')
      return this.createUnavailableError('was not called, because no ambient credentials were found');
    return this.createUnavailableError(
      `${status ? `returned status ${status}` : 'sent no complete response'}${cause ? ` (${cause})` : ''}`,
    );
  }

  private createUnavailableError(problem: string): FabricError {
    return new FabricError('SOURCE_UNAVAILABLE', `${this.label} cannot be used: its object store ${problem}.`);
  }
}

function getHttpStatus(error: unknown): number | undefined {
  return (error as ClientError).$metadata?.httpStatusCode;
}

function toEpochSeconds(time?: Date): number | undefined {
  return time && Math.floor(time.getTime() / 1000);
}
