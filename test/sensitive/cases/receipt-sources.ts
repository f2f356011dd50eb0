import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { Redis } from 'ioredis';
import { BSON } from 'mongodb';
import mysql from 'mysql2/promise';
import { startMariaDb } from '../../support/mariadb-server.ts';
import { startMongo } from '../../support/mongo-server.ts';
import { dumpDatabase, runSql } from '../../support/sql.ts';
import type { Fixture } from './fixture.ts';

type Dumper = () => Promise<string>;

const CREATE_TABLE_SQL = 'CREATE TABLE people (id int PRIMARY KEY, email varchar(100))';

/**
 * Registers a source of each driver that keeps receipts, with the table `<source>_people`. Returns a function for each
 * source that dumps its receipts. SQL Server shares the code of SQLite and MariaDB for this. `cleanups` receives what must be closed afterwards.
 */
export async function addReceiptSources({ api, cluster }: Fixture, cleanups: AsyncDisposableStack) {
  async function addDocumentSource(name: string, connectionStringTemplate: string, sourceName: string) {
    await api.requestOk('POST', '/api/datasources', { name, type: 'NoSql', connectionStringTemplate });
    await api.requestOk('POST', '/api/capabilities', { dataSourceName: name, tableName: `${name}_people`, sourceName });
  }

  const addSourceByName: Record<string, () => Promise<Dumper>> = {
    async postgres() {
      const url = await cluster.postgres.createDatabase();
      await runSql(url, CREATE_TABLE_SQL);
      await api.addDatabase('postgres', url, { prefix: 'postgres_' });
      return () => dumpDatabase(url);
    },
    async sqlite() {
      const directory = await mkdtemp(join(tmpdir(), 'kiwi-people-'));
      cleanups.defer(() => rm(directory, { recursive: true }));
      const database = cleanups.adopt(new DatabaseSync(join(directory, 'people.db')), (value) => value.close());
      database.exec(CREATE_TABLE_SQL);
      await api.addDatabase('sqlite', `Data Source=${join(directory, 'people.db')}`, { prefix: 'sqlite_' });
      return async () => JSON.stringify(database.prepare('SELECT * FROM kiwi_saga_receipts').all());
    },
    async mariadb() {
      const url = await cleanups.adopt(await startMariaDb(), (value) => value.destroy()).createDatabase();
      const client = cleanups.adopt(await mysql.createConnection(url), (value) => value.end());
      await client.query(CREATE_TABLE_SQL);
      await api.addDatabase('mariadb', url, { prefix: 'mariadb_' });
      return async () => JSON.stringify((await client.query('SELECT * FROM kiwi_saga_receipts'))[0]);
    },
    async mongo() {
      const { db, url } = cleanups.adopt(await startMongo(), (value) => value.destroy()).createDatabase();
      await db.collection('people').insertOne({ id: 1, email: 'other' });
      await addDocumentSource('mongo', url, 'people');
      return async () => {
        const receipts = await db.collection('kiwi_saga_receipts').find().toArray();
        return Buffer.concat(receipts.map((receipt) => BSON.serialize(receipt))).toString();
      };
    },
    async redis() {
      const url = `${cluster.redis.url}/1`;
      const client = cleanups.adopt(new Redis(url), (value) => value.disconnect());
      await client.hset('people:1', { email: 'other' });
      await addDocumentSource('redis', url, 'people:{id}');
      const dumpKey = async (key: string) =>
        (await client.type(key)) === 'hash' ? client.hgetall(key) : client.get(key);
      return async () => JSON.stringify(await Promise.all((await client.keys('*')).map(dumpKey)));
    },
  };
  return Promise.all(
    Object.entries(addSourceByName).map(async ([name, addSource]) => ({ name, dumpReceipts: await addSource() })),
  );
}
