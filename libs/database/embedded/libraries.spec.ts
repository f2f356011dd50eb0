import { createPostgresBackend, Queue, QueueEvents, setDefaultBackendFactory, Worker } from 'bullmq';
import pg from 'pg';
import { DataSource, type QueryRunner } from 'typeorm';
import { startEmbeddedDatabase, type EmbeddedDatabase } from '../../../test/support/embedded-database.ts';

let database: EmbeddedDatabase;

beforeAll(async () => {
  database = await startEmbeddedDatabase();
});
afterAll(() => database.destroy());

class Results1700000000000 {
  up = (runner: QueryRunner) => runner.query('CREATE TABLE results (queue text, n int, PRIMARY KEY (queue, n))');
  down = (runner: QueryRunner) => runner.query('DROP TABLE results');
}

it('serves TypeORM and several BullMQ queues and workers at once', async () => {
  const orm = new DataSource({ type: 'postgres', driver: pg, url: database.url, migrations: [Results1700000000000] });
  await (await orm.initialize()).runMigrations();
  setDefaultBackendFactory(createPostgresBackend);
  const options = { connection: { connectionString: database.url, migrate: true } };
  const queues = ['a', 'b'].map((name) => ({
    queue: new Queue(name, options).setMaxListeners(0),
    events: new QueueEvents(name, options),
  }));
  // `drainDelay` exceeds the test's timeout, so only a notification can wake a worker in time.
  const workers = ['a', 'a', 'b'].map(
    (name) =>
      new Worker(
        name,
        (job) => orm.transaction((manager) => manager.query('INSERT INTO results VALUES ($1, $2)', [name, job.data])),
        {
          ...options,
          concurrency: 5,
          drainDelay: 600,
        },
      ),
  );
  const connections = [...workers, ...queues.flatMap(({ queue, events }) => [queue, events])];
  await Promise.all(connections.map((connection) => connection.waitUntilReady()));

  await Promise.all(
    queues.flatMap(({ queue, events }) =>
      Array.from({ length: 30 }, async (_, n) => (await queue.add('job', n + 1)).waitUntilFinished(events)),
    ),
  );

  expect(await orm.query('SELECT queue, count(*)::int FROM public.results GROUP BY 1 ORDER BY 1')).toEqual([
    { queue: 'a', count: 30 },
    { queue: 'b', count: 30 },
  ]);
  await Promise.all([...connections.map((connection) => connection.close()), orm.destroy()]);
});
