import { posix, win32 } from 'node:path';
import { unescape } from 'node:querystring';
import { MASK } from '#connector';
import { FabricError } from '#errors';
import { isBlockedHost } from '#http/client';

const SETTING_NAMES = ['endpoint', 'region', 'forcePathStyle', 'credentials', 'sessionToken'] as const;
type AddressOverrides = Partial<Record<(typeof SETTING_NAMES)[number] | 'username' | 'password', string | boolean>>;

/** A key or prefix in a bucket, with the connection settings. */
export interface BucketAddress {
  readonly bucket: string;
  /** A key or a prefix, with no slash at either end. */
  readonly path: string;
  readonly endpoint?: string;
  readonly region?: string;
  readonly forcePathStyle: boolean;
  /** `ambient` uses the AWS client's default credential chain. Without credentials, requests are not signed. */
  readonly credentials?: 'ambient' | { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
}

// `URL` cannot parse this: secret keys contain slashes, and the path of an S3 URL is not percent-encoded.
const S3_URL = /^s3:\/\/(?:([^:/@?]*):([^@]*)@)?([a-z\d][\w.-]{1,254})(\/[^?]*)?(?:\?(.*))?$/is;

export function isS3Url(text: string): boolean {
  return /^s3:\/\//i.test(text);
}

/** Parses an S3 `url`. Values in `overrides` take precedence over the URL. No error quotes either argument. */
export function parseBucketAddress(url: string, pointer: string, overrides: AddressOverrides = {}): BucketAddress {
  const createInvalidUrlError = (detail: string): FabricError => new FabricError('INVALID_FIELD', detail, { pointer });
  const [, user, secret, bucket, path = '', query] = S3_URL.exec(url) ?? [];
  if (!bucket) throw createInvalidUrlError('An S3 URL has the form s3://[KEY:SECRET@]BUCKET[/PATH][?SETTINGS].');
  // A session token contains plus signs, which must not be decoded as spaces.
  const queryParameters = new URLSearchParams(query?.replaceAll('+', '%2B'));
  if ([...queryParameters.keys()].some((name) => !(SETTING_NAMES as readonly string[]).includes(name))) {
    throw createInvalidUrlError(`The settings of an S3 URL are ${SETTING_NAMES.join(', ')}.`);
  }
  const getSetting = (name: keyof AddressOverrides): string | undefined =>
    overrides[name]?.toString() ?? queryParameters.get(name) ?? undefined;

  const [endpoint, region, credentialsMode] = [getSetting('endpoint'), getSetting('region'), getSetting('credentials')];
  const pathStyle = getSetting('forcePathStyle') ?? String(endpoint !== undefined);
  if (endpoint !== undefined) validateEndpoint(endpoint, pointer);
  if (region !== undefined && !/^[a-z\d-]{1,63}$/i.test(region))
    throw createInvalidUrlError('"region" is a name such as eu-west-1.');
  if (pathStyle !== 'true' && pathStyle !== 'false') throw createInvalidUrlError('"forcePathStyle" is true or false.');
  if (credentialsMode !== undefined && credentialsMode !== 'ambient')
    throw createInvalidUrlError('"credentials" can only be "ambient".');

  const decodeCredential = (text = ''): string => (/^\{(username|password)\}$/.test(text) ? '' : unescape(text));
  const accessKeyId = getSetting('username') ?? decodeCredential(user);
  const secretAccessKey = getSetting('password') ?? decodeCredential(secret);
  if (!accessKeyId !== !secretAccessKey) throw createInvalidUrlError('An access key needs both its id and its secret.');
  if (accessKeyId && credentialsMode)
    throw createInvalidUrlError('Specify an access key or ambient credentials, not both.');
  return {
    bucket,
    path: path.replace(/^\/+|\/+$/g, ''),
    endpoint,
    region,
    forcePathStyle: pathStyle === 'true',
    credentials: accessKeyId
      ? { accessKeyId, secretAccessKey, sessionToken: getSetting('sessionToken') }
      : credentialsMode,
  };
}

export function maskS3Secrets(url: string): string {
  return url
    .replace(/^(s3:\/\/[^:/@?]*:)(?!\{password\}@)[^@]+@/i, `$1${MASK}@`)
    .replace(/([?&]sessionToken=)[^&]*/g, `$1${MASK}`);
}

/**
 * Joins `path` to `prefix`, and throws if the result is outside `prefix`. Some stores resolve `..` in a key, so it is
 * never sent.
 */
export function joinKeyWithinPrefix(prefix: string, path: string, pointer: string): string {
  const normalizedPath = posix.normalize(path).replace(/^\.(\/|$)|\/$/g, '');
  if (win32.isAbsolute(path) || normalizedPath.split(/[/\\]/).includes('..')) {
    throw new FabricError('PATH_OUTSIDE_ROOT', 'The path resolves outside its root prefix.', {
      pointer,
      hint: 'Use a relative path that is inside the prefix.',
    });
  }
  return [prefix, normalizedPath].filter(Boolean).join('/');
}

function validateEndpoint(endpoint: string, pointer: string): void {
  const url = URL.parse(endpoint);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
    const detail = '"endpoint" is an http:// or https:// URL, with no credentials or query.';
    throw new FabricError('INVALID_FIELD', detail, { pointer });
  }
  if (isBlockedHost(url.hostname)) {
    throw new FabricError('URL_NOT_ALLOWED', '"endpoint" is a link-local address, which is never called.', { pointer });
  }
}
