import { startFabric } from '../support/fabric.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { startRedis } from '../support/redis-server.ts';
import { defineConcurrentSagaCases } from './cases/concurrent-sagas.ts';
import { defineConformanceCases, defineWriterCases } from './cases/index.ts';
import { useAdapter } from './adapter.ts';
import { s3, createUploadAdapter } from './adapters/files.ts';
import { defineHistoryStorageCases } from './adapters/history-storage-cases.ts';
import { defineMongoCases, defineStandaloneCases } from './adapters/mongo-cases.ts';
import { defineMongoUndoCases } from './adapters/mongo-undo-cases.ts';
import { defineMongoUpsertCases } from './adapters/mongo-upsert-cases.ts';
import { mongo, standaloneMongo } from './adapters/mongo.ts';
import { defineQdrantCases } from './adapters/qdrant-cases.ts';
import { qdrant } from './adapters/qdrant.ts';
import { defineRedisCases } from './adapters/redis-cases.ts';
import { redis } from './adapters/redis.ts';
import { defineRelayCases } from './adapters/relay-cases.ts';
import { rest } from './adapters/rest.ts';
import { soap } from './adapters/soap.ts';
import { createSqlEnvironment } from './adapters/sql.ts';
import { defineMysqlCases } from './mysql-cases.ts';
import { mariaDb } from './mysql.ts';
import { definePgVectorCases } from './pgvector-cases.ts';
import { pgVector } from './pgvector.ts';
import { definePostgresCases } from './postgres-cases.ts';
import { postgres } from './postgres.ts';
import { defineQueryCases } from './queries.ts';
import { defineSqliteCases } from './sqlite-cases.ts';
import { sqlite } from './sqlite.ts';
import { SQL_SERVER_URL, sqlServer } from './sqlserver.ts';
import { useSqlSuite } from './sql-adapter.ts';
import { defineUndoCases } from './undo.ts';
import { defineSqlUpsertCases } from './upserts.ts';
import { defineWriteCases } from './writes.ts';

async function startServers() {
  const [store, queues] = await Promise.all([startPostgres(), startRedis()]);
  return { store, queues, fabric: await startFabric({ DATABASE_URL: store.getUrl(), REDIS_URL: queues.url }) };
}

// The servers start with the first test that needs them.
let serversPromise: ReturnType<typeof startServers> | undefined;
const getApi = async () => (await (serversPromise ??= startServers())).fabric.api;
afterAll(async () => {
  await (await serversPromise)?.fabric.destroy();
  await (await serversPromise)?.store.destroy();
  await (await serversPromise)?.queues.destroy();
});

describe.each([
  { ...postgres, defineSpecificCases: definePostgresCases },
  { ...mariaDb, defineSpecificCases: defineMysqlCases },
  { ...sqlite, defineSpecificCases: defineSqliteCases },
  { ...pgVector, defineSpecificCases: definePgVectorCases },
  ...(SQL_SERVER_URL ? [{ ...sqlServer, defineSpecificCases: undefined }] : []),
])('$name', ({ defineSpecificCases, ...adapter }) => {
  const suite = useSqlSuite(adapter);

  defineConformanceCases(createSqlEnvironment(suite), getApi);
  describe('without receipts', () => {
    defineConcurrentSagaCases(createSqlEnvironment(suite), { options: { receipts: false } });
  });
  defineWriteCases(suite);
  describe('an upsert', () => {
    defineSqlUpsertCases(suite);
  });
  describe('an undo', () => {
    defineUndoCases(suite);
  });
  describe('a queried table', () => {
    defineQueryCases(suite, getApi);
  });
  defineSpecificCases?.(suite, getApi);
});

describe('MongoDB', () => {
  const environment = useAdapter(mongo);
  defineConformanceCases(environment, getApi);
  defineMongoCases(environment, getApi);
  describe('an upsert', () => {
    defineMongoUpsertCases(environment);
  });
  defineMongoUndoCases(environment);
  defineHistoryStorageCases(environment, ({ db }) =>
    db
      .collection('kiwi_saga_receipts')
      .find({ history: { $exists: true } })
      .map(({ history }) => history)
      .toArray(),
  );
  defineRelayCases(environment, { commit: /commitTransaction/, directWrite: /updates/ });
});

describe('Redis', () => {
  const environment = useAdapter(redis);
  defineConformanceCases(environment, getApi);
  defineRedisCases(environment, getApi);
  describe('without receipts', () => {
    defineConcurrentSagaCases(environment, { options: { receipts: false } });
  });
  defineHistoryStorageCases(environment, (sourceFixture) => sourceFixture.redis.hvals('kiwi_saga_receipts:history'));
  defineRelayCases(environment, { commit: /#!lua/, directWrite: /#!lua/ });
});

describe.each([qdrant])('$name', (adapter) => {
  const environment = useAdapter(adapter);
  defineConformanceCases(environment, getApi);
  defineQdrantCases(environment, getApi);
});

describe.each([{ adapter: rest }])('$adapter.name', ({ adapter }) => {
  const environment = useAdapter<any>(adapter);
  defineConformanceCases(environment, getApi);
});

describe('MongoDB without transactions', () => {
  const environment = useAdapter(standaloneMongo);
  defineWriterCases(environment, getApi);
  defineStandaloneCases(environment);
  defineMongoUndoCases(environment);
});

describe.each([soap, createUploadAdapter(getApi), s3])('$name', (adapter) => {
  defineConformanceCases(useAdapter(adapter), getApi);
});
