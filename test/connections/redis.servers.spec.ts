import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { type AddressInfo, connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { Redis } from 'ioredis';
import { buildCrashStep } from '../crash/steps.ts';
import { createCertificate } from '../support/certificate.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { findFreePort } from '../support/free-port.ts';
import { startRedis } from '../support/redis-server.ts';

const SLOT_COUNT = 16_384;

const cluster = useCluster();
const cleanups: (() => unknown)[] = [];
afterAll(async () => {
  for (const cleanUp of cleanups.reverse()) await cleanUp();
});

function openClient(url: string) {
  const client = new Redis(url).on('error', () => {});
  cleanups.push(() => client.disconnect());
  return client;
}

/** Starts a Redis Cluster of three primaries, and returns the URL of the first. */
async function startRedisCluster() {
  const members = [];
  for (const index of [0, 1, 2]) {
    const busPort = String(await findFreePort());
    const server = await startRedis(['--cluster-enabled', 'yes', '--cluster-port', busPort]);
    cleanups.push(() => server.destroy());
    const client = openClient(server.url);
    const [firstSlot, endSlot] = [index, index + 1].map((boundaryIndex) =>
      Math.floor((boundaryIndex * SLOT_COUNT) / 3),
    );
    await client.call('CLUSTER', 'ADDSLOTSRANGE', firstSlot!, endSlot! - 1);
    for (const member of members) await client.call('CLUSTER', 'MEET', '127.0.0.1', member.port, member.busPort);
    members.push({ client, url: server.url, port: new URL(server.url).port, busPort });
  }
  for (const { client } of members) {
    await waitUntil(async () => expect(await client.cluster('INFO')).toContain('cluster_state:ok'));
  }
  return members[0]!.url;
}

it('rejects a Redis Cluster as REDIS_URL and as a source, and names the cause', async () => {
  const [url, { api }] = await Promise.all([startRedisCluster(), cluster.addNode('api')]);
  await api.requestOk('POST', '/api/datasources', { name: 'carts', type: 'NoSql', connectionStringTemplate: url });

  const discovery = await api.post('/api/datasources/carts/discover', {});

  expect(discovery.body).toMatchObject({
    code: 'SOURCE_UNAVAILABLE',
    detail: expect.stringContaining('Redis Cluster node, which is not supported'),
  });
  await expect(cluster.addNode('all', { REDIS_URL: url })).rejects.toThrow(
    /code 2:[^]*REDIS_URL points to a Redis Cluster node/,
  );
});

it('names the command that the user of REDIS_URL lacks', async () => {
  await openClient(cluster.redis.url).acl('SETUSER', 'limited', 'on', '>pencil', '~*', '+@all', '-@dangerous');

  const startup = cluster.addNode('all', { REDIS_URL: cluster.redis.url.replace('//', '//limited:pencil@') });

  await expect(startup).rejects.toThrow(
    /code 2:[^]*The user of REDIS_URL may not run INFO.*"~bull:\* \+@all -@dangerous \+info"/,
  );
});

it('runs steps through a rediss:// URL that needs SNI, with the documented ACL', async () => {
  const rules = '~bull:* +@all -@dangerous +info'.split(' ');
  await openClient(cluster.redis.url).acl('SETUSER', 'kiwi', 'on', '>pencil', ...rules);
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-tls-'));
  cleanups.push(() => rm(directory, { recursive: true }));
  const { keyPath, certificatePath } = createCertificate(directory, 'localhost');
  const serverNames = new Set();
  const gateway = createServer({ key: await readFile(keyPath), cert: await readFile(certificatePath) }, (socket) => {
    serverNames.add(socket.servername);
    pipeline(socket, connect(Number(new URL(cluster.redis.url).port), '127.0.0.1'), socket, () => {});
  });
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => gateway.close());
  const { port } = gateway.address() as AddressInfo;

  const node = await cluster.addNode('all', {
    REDIS_URL: `rediss://kiwi:pencil@localhost:${port}?family=4&sslrootcert=${certificatePath}`,
  });

  await node.api.addService('service', cluster.service.url);
  expect(await node.api.run({ steps: [buildCrashStep('left'), buildCrashStep('right')] })).toMatchObject({
    status: 'succeeded',
  });
  expect([...serverNames]).toEqual(['localhost']);
  expect(node.getOutput()).not.toContain('NOPERM');
});
