import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { waitUntil } from './wait-until.ts';
import { findFreePort } from './free-port.ts';
import { findProgram } from './programs.ts';
import { stopProcess, spawnUntilReady } from './server-process.ts';

/** Starts MongoDB as a single-member replica set or, with `isStandalone`, as a server without transactions. */
export async function startMongo({ isStandalone = false } = {}) {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-mongo-'));
  const port = await findFreePort();
  const host = `127.0.0.1:${port}`;
  const args = ['--dbpath', directory, '--bind_ip', '127.0.0.1', '--port', String(port), '--nounixsocket'];
  args.push('--wiredTigerCacheSizeGB', '0.25', ...(isStandalone ? [] : ['--replSet', 'kiwi']));
  const child = await spawnUntilReady(/Waiting for connections/, findProgram('mongodb', 'mongod'), args);
  const client = new MongoClient(`mongodb://${host}`, { directConnection: true });
  const admin = client.db('admin');
  if (!isStandalone) {
    await admin.command({ replSetInitiate: { _id: 'kiwi', members: [{ _id: 0, host }] } });
    await waitUntil(async () => {
      if (!(await admin.command({ hello: 1 })).isWritablePrimary) throw new Error('MongoDB has no primary yet.');
    });
  }
  return {
    client,
    /** Returns an empty database and its URL. */
    createDatabase(name = `test_${randomBytes(6).toString('hex')}`) {
      return { db: client.db(name), url: `mongodb://${host}/${name}${isStandalone ? '' : '?replicaSet=kiwi'}` };
    },
    async destroy() {
      await client.close();
      await stopProcess(child, 'SIGKILL');
      await rm(directory, { recursive: true, force: true });
    },
  };
}
