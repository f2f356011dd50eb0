import { APPLIED_OUTCOME, matchFailure, createStepRunner } from '../../drivers/postgres/target.ts';
import type { Api } from '../../support/api.ts';
import { DECREMENT } from '../cases/writes.ts';
import { STOCK } from '../fixtures.ts';
import type { TestEnvironment } from '../adapter.ts';
import { registerSource } from '../register.ts';
import type { RedisFixture } from './redis.ts';

/** Defines the tests specific to Redis. */
export function defineRedisCases(
  { open, load, connect, adapter }: TestEnvironment<RedisFixture>,
  getApi: () => Promise<Api>,
) {
  it('discovers hashes by their prefix, and ignores keys of other types', async () => {
    const { redis, source } = await load([]);
    await redis.hset('user:ann', { id: 5, zip: '01220', score: 1.5 });
    await redis.hset('user:b:o*b', { score: 2 });
    await redis.set('user:count', 2);
    const { query } = await registerSource(await getApi(), adapter.driver, source);

    expect((await query('SELECT * FROM #user ORDER BY _key')).rows).toEqual([
      { _key: 'ann', id: 5, score: 1.5, zip: '01220' },
      { _key: 'b:o*b', id: null, score: 2, zip: null },
    ]);
    expect(await query("SELECT score FROM #user WHERE _key IN ('count', 'b:o*b', 'b*')")).toMatchObject({
      rows: [{ score: 2 }],
      sourceSummaries: [{ executedSql: '3 of user:{_key}; HMGET score' }],
    });
  });

  it('restores bytes that are not text, and the time at which a key expires', async () => {
    const db = await open(STOCK);
    const { redis } = db.sourceFixture;
    await redis.hset('stock:1', Buffer.of(0xff, 0), Buffer.of(0xc3, 0x22, 0x5c, 0, 0x7f));
    await redis.pexpire('stock:1', 3_600_000);
    const readState = async () => [
      await db.dump(),
      await redis.pexpiretime('stock:1'),
      await redis.hgetBuffer('stock:1', Buffer.of(0xff, 0)),
    ];
    const stateBefore = await readState();

    const steps = [await db.update(db.table, DECREMENT, { id: 1 }), await db.delete(db.table, { id: 1 })];

    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await readState()).toEqual(stateBefore);
  });

  it('keeps a row of NULLs, and does not overwrite receipts or a key of another type', async () => {
    const sourceFixture = await load([]);
    await sourceFixture.redis.set('taken', 'theirs');
    const connector = await connect(sourceFixture);
    const db = createStepRunner(connector);
    const table = (await connector.describeTable('{name}', 'Table', { columns: [{ name: 'n', type: 'int' }] }))!;

    await db.insert(table, { name: 'a', n: 1 });
    const updateStep = await db.update(table, { n: null }, { name: 'a' });

    expect(await db.insert(table, { name: 'taken' })).toMatchObject(matchFailure(/duplicate key/));
    expect(await db.insert(table, { name: 'kiwi_saga_receipts:a' })).toMatchObject(
      matchFailure(/reserved for receipts/),
    );
    expect(await db.insert(table, { n: 1 })).toMatchObject(matchFailure(/needs "name"/));
    const deleteStep = await db.delete(table, { n: null });
    expect(deleteStep.output.rows).toEqual([{ name: 'a', n: null }]);
    expect([await deleteStep.undo(), await updateStep.undo()]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await sourceFixture.redis.hgetall('a')).toEqual({ n: '1' });
  });

  it('changes nothing when the user lacks permission for a command of the write', async () => {
    const db = await open(STOCK);
    const connectAsUser = async (username: string, ...rules: string[]) => {
      await db.sourceFixture.redis.call('ACL', 'SETUSER', username, 'on', '>a secret', '+@all', ...rules);
      return createStepRunner(
        await connect({ source: { ...db.sourceFixture.source, username, password: 'a secret' } }),
      );
    };

    await expect((await connectAsUser('narrow', '~stock:*')).writer.prepare()).rejects.toMatchObject({
      code: 'RECEIPTS_UNAVAILABLE',
    });
    expect(
      await (await connectAsUser('no-hdel', '~*', '-hdel')).update(db.table, { ...DECREMENT, note: null }, { id: 2 }),
    ).toMatchObject(matchFailure(/may not run HDEL/));

    const minimalUser = await connectAsUser(
      'minimal',
      '~*',
      '-@all',
      '+@read',
      '+@write',
      '+@scripting',
      '+@connection',
    );
    expect(await (await minimalUser.update(db.table, DECREMENT, { id: 2 })).undo()).toEqual(APPLIED_OUTCOME);

    expect(await db.readQuantities()).toEqual([10, 20]);
  });

  it('reports the cause of a connection failure without the password, and never falls back to database 0', async () => {
    const { url } = await load([]);
    const testConnection = async (connectionStringTemplate: string) =>
      (await connect({ source: { connectionStringTemplate } })).testConnection();

    await expect(testConnection(url.replace(/3$/, '99'))).rejects.toThrow(
      /"shop" is unavailable.*DB index is out of range/,
    );
    await expect(testConnection(url.replace('//', '//nobody:hunter2hunter2@'))).rejects.toThrow(
      /^(?!.*hunter2).*WRONGPASS/,
    );
  });

  it('stops scanning keys when the fetch is cancelled', async () => {
    const db = await open(STOCK);
    await db.sourceFixture.redis.eval("for n = 3, 5000 do redis.call('HSET', 'stock:' .. n, 'quantity', n) end", 0);
    const controller = new AbortController();
    const writeRows = async (rows: readonly unknown[]) => (
      batchSizes.push(rows.length),
      controller.abort(new Error('Cancelled.'))
    );
    const batchSizes: number[] = [];
    const request = {
      name: 'stock',
      table: db.table,
      kind: 'Table',
      options: {},
      columns: db.table.columns,
      filters: [],
      parameters: {},
    } as const;

    const fetchPromise = db.connector
      .reader!.planScan(request)
      .fetch({ signal: controller.signal, deadline: performance.now() + 30_000, writeRows } as any);

    await expect(fetchPromise).rejects.toThrow('Cancelled.');
    expect(batchSizes).toHaveLength(1);
  });
}
