import { parseBucketAddress, joinKeyWithinPrefix, maskS3Secrets } from './address.ts';

it.each([
  ['s3://data', {}, { bucket: 'data', path: '', forcePathStyle: false, credentials: undefined }],
  ['s3://data/a%20b/ann@example.com/', {}, { path: 'a%20b/ann@example.com', credentials: undefined }],
  [
    's3://id:1/a+b%40@data/x?endpoint=http://store:9000&sessionToken=a+b=',
    {},
    { forcePathStyle: true, credentials: { accessKeyId: 'id', secretAccessKey: '1/a+b@', sessionToken: 'a+b=' } },
  ],
  [
    's3://{username}:{password}@data?region=a',
    { username: 'id', password: '%40', region: 'b' },
    { region: 'b', credentials: { accessKeyId: 'id', secretAccessKey: '%40' } },
  ],
  ['s3://data?credentials=ambient', {}, { credentials: 'ambient' }],
])('parses %s', (url, overrides, expectedAddress) => {
  expect(parseBucketAddress(url, '', overrides)).toMatchObject(expectedAddress);
});

it.each([
  'https://hidden.example.com/data',
  's3://id:hidden@hidden@data',
  's3://hidden@data',
  's3://id:@hidden',
  's3://data?hidden=1',
  's3://data?endpoint=http://id:hidden@store',
  's3://data?region=hidden.example.com/',
  's3://id:hidden@data?credentials=ambient',
])('rejects %s without quoting it in the error', (url) => {
  expect(() => parseBucketAddress(url, '')).toThrow(/^(?!.*hidden)/);
});

it('masks the secrets in a URL', () => {
  expect(maskS3Secrets('s3://id:a/b?c@data/x@y?sessionToken=t&region=r')).toBe(
    's3://id:********@data/x@y?sessionToken=********&region=r',
  );
});

it('rejects a path that leaves its prefix', () => {
  expect(['a//b/../c/', '.', './'].map((path) => joinKeyWithinPrefix('p', path, ''))).toEqual(['p/a/c', 'p', 'p']);
  for (const path of ['..', 'a/../../p2/x', '/x', '..\\x'])
    expect(() => joinKeyWithinPrefix('p', path, '')).toThrow('outside');
});
