import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { S3 } from '@aws-sdk/client-s3';
import pLimit from 'p-limit';
import { waitUntil } from './wait-until.ts';
import { findFreePort } from './free-port.ts';
import type { Entries } from './file-builders.ts';
import { findProgram } from './programs.ts';
import { stopProcess, spawnUntilReady } from './server-process.ts';

export type S3Server = Awaited<ReturnType<typeof startS3>>;

export const BUCKET = 'private-bucket';
export const ACCESS_KEY = 'KIWIACCESSKEY';
export const SECRET = 'planted/secret+key';

/**
 * Starts SeaweedFS with the bucket `BUCKET`, which requires `ACCESS_KEY`. A bucket named "open" is readable
 * anonymously.
 */
export async function startS3() {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-s3-'));
  const identities = [
    { name: 'kiwi', credentials: [{ accessKey: ACCESS_KEY, secretKey: SECRET }], actions: ['Admin'] },
    { name: 'anonymous', actions: ['Read:open', 'List:open'] },
  ];
  await writeFile(join(directory, 's3.json'), JSON.stringify({ identities }));
  const ports: Record<string, number> = {};
  for (const component of ['master', 'volume', 'filer', 's3', 'admin']) {
    for (const flag of [`${component}.port`, `${component}.port.grpc`]) ports[flag] = await findFreePort();
  }
  const flags = {
    ...ports,
    dir: directory,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    webdav: false,
    'admin.ui': false,
    'master.telemetry': false,
    's3.port.iceberg': 0,
    's3.config': join(directory, 's3.json'),
    's3.localSocket': join(directory, 's3.sock'),
    'filer.localSocket': join(directory, 'filer.sock'),
  };
  const args = ['mini', ...Object.entries(flags).map(([flag, value]) => `-${flag}=${value}`)];
  const options = { cwd: directory, env: { PATH: process.env.PATH, HOME: directory, TMPDIR: directory } };
  const child = await spawnUntilReady(/S3 API Server/, findProgram('seaweedfs', 'weed'), args, options);

  const endpoint = `http://127.0.0.1:${ports['s3.port']}`;
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new S3({
    endpoint,
    region: 'us-east-1',
    defaultsMode: 'standard',
    forcePathStyle: true,
    credentials: { accessKeyId: ACCESS_KEY, secretAccessKey: SECRET },
  });
  await waitUntil(() => client.createBucket({ Bucket: BUCKET }));
  return {
    endpoint,
    client,
    /** Returns the S3 URL of `path`, including the credentials and the endpoint. */
    buildUrl: (path: string, endpointUrl = endpoint) =>
      `s3://${ACCESS_KEY}:${SECRET}@${BUCKET}/${path}?endpoint=${endpointUrl}`,
    put: (entries: Entries, prefix = '') =>
      pLimit(16).map(Object.entries(entries), ([key, body]) =>
        client.putObject({
          Bucket: BUCKET,
          Key: prefix + key,
          Body: Buffer.from(body),
          ContentLength: Buffer.byteLength(body),
        }),
      ),
    remove: (Key: string) => client.deleteObject({ Bucket: BUCKET, Key }),
    listKeys: async (Prefix: string) =>
      ((await client.listObjectsV2({ Bucket: BUCKET, Prefix })).Contents ?? []).map(({ Key }) => Key!),
    async destroy() {
      client.destroy();
      await stopProcess(child, 'SIGKILL');
      await rm(directory, { recursive: true, force: true });
    },
  };
}
