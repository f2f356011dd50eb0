import { Redis } from 'ioredis';
import { startPostgres } from './postgres-server.ts';
import { startRedis } from './redis-server.ts';
import { runSql } from './sql.ts';

it('starts PostgreSQL with the given settings, and retains commits after a crash', async () => {
  const postgres = await startPostgres({ work_mem: '7MB' });
  try {
    const url = await postgres.createDatabase();
    await runSql(
      url,
      `CREATE TABLE kept AS SELECT current_setting('work_mem') AS work_mem, current_setting('fsync') AS fsync`,
    );
    await postgres.restart('immediate');

    expect(await runSql(url, 'TABLE kept')).toEqual([{ work_mem: '7MB', fsync: 'on' }]);
  } finally {
    await postgres.destroy();
  }
});

it.each(['flush', 'restart'] as const)(
  'starts Redis without persistence, so it is empty after a %s',
  async (action) => {
    const server = await startRedis();
    const redis = new Redis(server.url).on('error', () => {});
    try {
      await redis.set('key', 'value');
      await server[action]();

      expect(await redis.get('key')).toBeNull();
    } finally {
      redis.disconnect();
      await server.destroy();
    }
  },
);
