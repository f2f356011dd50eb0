import { waitUntil } from '../../support/wait-until.ts';
import { findFreePort } from '../../support/free-port.ts';
import { startRelay } from './relay.ts';
import {
  APPLIED_OUTCOME,
  connect,
  matchFailure,
  createAttemptContext,
  buildSqlCommand,
  createStepRunner,
  usePostgres,
} from './target.ts';

const postgres = usePostgres();
const STOCK_SQL = `CREATE TABLE stock (id serial PRIMARY KEY, quantity int CHECK (quantity >= 0));
  INSERT INTO stock (quantity) VALUES (500), (500)`;
const DECREMENT = { quantity: { $increment: -1 } };

async function createShop(settings?: Parameters<typeof postgres.createTarget>[1]) {
  const db = await postgres.createTarget(STOCK_SQL, settings);
  await db.writer.prepare();
  return {
    ...db,
    getQuantity: async () => (await db.query('SELECT quantity FROM stock WHERE id = 1'))[0].quantity,
    decrement: {
      update: await db.commands.update('stock', DECREMENT, { id: 1 }),
      rawsql: buildSqlCommand('UPDATE stock SET quantity = quantity - 1 WHERE id = 1 RETURNING *'),
    },
    /** Opens another connector to the same database, through a relay that can drop responses. */
    async connectThroughRelay() {
      const relay = await startRelay(db.url);
      const connector = postgres.closeAfterTest(await connect(relay.url, settings));
      return { relay: postgres.closeAfterTest(relay), ...createStepRunner(connector) };
    },
  };
}

describe.each(['update', 'rawsql'] as const)('a step of %s', (kind) => {
  it('is applied once when it is delivered repeatedly', async () => {
    const db = await createShop();
    const key = createAttemptContext();

    const outcomes = await Promise.all([1, 2, 3, 4].map(() => db.writer.write(db.decrement[kind], key)));
    outcomes.push(await db.writer.write(db.decrement[kind], key), await db.writer.resolveInDoubtWrite(key));

    expect(outcomes[0]).toMatchObject({ kind: 'applied', output: { rows: [{ quantity: 499 }] } });
    expect(outcomes).toEqual(outcomes.map(() => outcomes[0]));
    expect(await db.getQuantity()).toBe(499);
  });

  it('has its receipt pruned, or reduced to a tombstone that blocks a late write', async () => {
    const db = await createShop();
    const [removedAttempt, tombstonedAttempt, retainedAttempt] = [
      createAttemptContext(),
      createAttemptContext(),
      createAttemptContext(),
    ];
    for (const key of [removedAttempt, tombstonedAttempt, retainedAttempt])
      await db.writer.write(db.decrement[kind], key);

    await db.writer.pruneReceipts!([removedAttempt.saga, createAttemptContext().saga], 'remove');
    await db.writer.pruneReceipts!([tombstonedAttempt.saga], 'tombstone');

    expect(
      await db.query('SELECT saga, content IS NULL AS empty FROM kiwi_saga_receipts WHERE step >= 0 ORDER BY 2'),
    ).toEqual([
      { saga: retainedAttempt.saga, empty: false },
      { saga: tombstonedAttempt.saga, empty: true },
    ]);
    expect(await db.writer.write(db.decrement[kind], tombstonedAttempt)).toMatchObject({ kind: 'failed' });
    expect(await db.getQuantity()).toBe(497);
  });

  it('cannot commit after an in-doubt resolution or an undo', async () => {
    const db = await createShop();
    const [resolvedAttempt, undoneAttempt] = [createAttemptContext(), createAttemptContext()];

    expect(await db.writer.resolveInDoubtWrite(resolvedAttempt)).toMatchObject(matchFailure(/never happened/));
    expect(await db.writer.undo({ force: false, command: db.decrement.rawsql }, undoneAttempt)).toMatchObject(
      matchFailure(/receipt .* is missing/),
    );
    for (const key of [resolvedAttempt, undoneAttempt])
      expect(await db.writer.write(db.decrement[kind], key)).toMatchObject(
        matchFailure(/tombstone now prevents it from committing/),
      );
    expect(await db.getQuantity()).toBe(500);
  });

  it('has the same outcome as an in-doubt resolution that starts while its transaction is open', async () => {
    const db = await createShop();
    const [key, runInOtherSession] = [createAttemptContext(), await db.openSession()];
    await runInOtherSession('BEGIN; SELECT FROM stock FOR UPDATE');
    const pendingWrite = db.writer.write(db.decrement[kind], key);
    await db.waitUntilBlocked();

    const pendingResolution = db.writer.resolveInDoubtWrite(key);
    // Raw SQL inserts its receipt first, so the resolution waits. An update inserts its receipt last, so the resolution
    // wins.
    await (kind === 'rawsql' ? db.waitUntilBlocked(2) : pendingResolution);
    await runInOtherSession('COMMIT');

    expect(await pendingWrite).toEqual(await pendingResolution);
    expect(await db.getQuantity()).toBe(kind === 'rawsql' ? 499 : 500);
  });

  it('times out behind a lock, with no effect', async () => {
    const db = await createShop();
    const runInOtherSession = await db.openSession();
    await runInOtherSession('BEGIN; SELECT FROM stock FOR UPDATE');

    expect(await db.writer.write(db.decrement[kind], createAttemptContext(300))).toMatchObject({
      kind: 'not_applied',
      message: expect.stringMatching(/timeout/),
    });
    await runInOtherSession('COMMIT');
    expect(await db.getQuantity()).toBe(500);
  });

  it('recovers its outcome after a lost response, or reports unknown if the database is unreachable', async () => {
    const db = await createShop();
    const { relay, writer } = await db.connectThroughRelay();
    await writer.write(db.decrement[kind], createAttemptContext());
    const [firstAttempt, secondAttempt, thirdAttempt] = [
      createAttemptContext(),
      createAttemptContext(300),
      createAttemptContext(),
    ];
    const getCommitPattern = ({ saga }: typeof firstAttempt) => new RegExp(kind === 'update' ? saga : 'COMMIT\0');

    relay.dropReplyTo(getCommitPattern(firstAttempt), 'reset');
    expect(await writer.write(db.decrement[kind], firstAttempt)).toMatchObject({
      output: { rows: [{ quantity: 498 }] },
    });
    relay.dropReplyTo(getCommitPattern(secondAttempt), 'hang');
    expect(await writer.write(db.decrement[kind], secondAttempt)).toMatchObject({ kind: 'unknown' });
    relay.dropReplyTo(getCommitPattern(thirdAttempt), 'reset', { stopsListening: true });
    expect(await writer.write(db.decrement[kind], thirdAttempt)).toMatchObject({ kind: 'unknown' });

    expect([
      await db.writer.resolveInDoubtWrite(secondAttempt),
      await db.writer.resolveInDoubtWrite(thirdAttempt),
    ]).toMatchObject([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.getQuantity()).toBe(496);
  });

  it.each([{}, { receipts: false }])('loses no attempt to dead pooled connections with options %j', async (options) => {
    const db = await createShop({ options });
    const { relay, writer } = await db.connectThroughRelay();
    await Promise.all(
      [1, 2, 3, 4, 5].map(() => writer.write(buildSqlCommand('SELECT pg_sleep(0.05)'), createAttemptContext())),
    );

    relay.makeConnectionsHalfOpen();

    expect(await writer.write(db.decrement[kind], createAttemptContext())).toMatchObject(APPLIED_OUTCOME);
    expect(await db.getQuantity()).toBe(499);
  });
});

it('returns the stored output for a repeated write, and ignores a repeated undo', async () => {
  const db = await createShop();
  for (const command of [
    await db.commands.insert('stock', { id: 7 }),
    await db.commands.delete('stock', { id: 1 }),
    db.decrement.update,
  ]) {
    const step = await db.run(command);

    expect((await db.run(command, step.key)).output).toEqual(step.output);
    expect(await Promise.all([step.undo(), step.undo()])).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect((await db.run(command, step.key)).output).toEqual(step.output);
  }
  expect(await db.dump('stock')).toEqual(['stock(1,500)', 'stock(2,500)']);
});

it.each([{}, { default_transaction_isolation: 'serializable' }])(
  'leaves 400 of 500 after 200 concurrent decrements of which 100 are undone, under %j',
  async (defaults) => {
    const db = await createShop({ defaults });

    const commitOrders = await Promise.all(
      Array.from({ length: 200 }, async (_, index) => {
        const step = await db.run(db.decrement.update, createAttemptContext(30_000));
        expect(index % 2 === 0 ? step : await step.undo()).toMatchObject(APPLIED_OUTCOME);
        return step.order;
      }),
    );

    expect(await db.getQuantity()).toBe(400);
    expect(new Set(commitOrders).size).toBe(200);
  },
);

it('numbers the writes to one row in commit order', async () => {
  const db = await createShop();

  const steps = await Promise.all(
    Array.from({ length: 40 }, (_, index) =>
      db.run(index % 2 ? db.decrement.update : db.decrement.rawsql, createAttemptContext()),
    ),
  );

  const quantities = steps.sort((a, b) => a.order - b.order).map(({ output }) => output.rows[0].quantity);
  expect(quantities).toEqual(steps.map((_step, index) => 499 - index));
});

it('retries after a deadlock within one attempt', async () => {
  const db = await createShop();
  const updateBothRowsSql =
    'UPDATE stock SET quantity = quantity - 1 WHERE id = @a; SELECT pg_sleep(0.1); UPDATE stock SET quantity = quantity - 1 WHERE id = @b';

  const steps = await Promise.all([
    db.sql(updateBothRowsSql, { a: 1, b: 2 }),
    db.sql(updateBothRowsSql, { a: 2, b: 1 }),
  ]);

  expect(steps).toMatchObject([APPLIED_OUTCOME, APPLIED_OUTCOME]);
  expect(await db.getQuantity()).toBe(498);
});

it('releases the row locks of an unresponsive worker after ten seconds', async () => {
  const db = await createShop();
  const { relay, writer } = await db.connectThroughRelay();
  await writer.prepare();
  relay.dropReplyTo(/TRANSFER/, 'hang');
  const stalledWrite = writer.write(
    buildSqlCommand('UPDATE stock SET quantity = length(@note)', { note: 'TRANSFER' }),
    createAttemptContext(12_000),
  );
  await waitUntil(async () => expect(await db.query('SELECT FROM stock FOR UPDATE SKIP LOCKED')).toEqual([]));

  expect(await db.writer.write(db.decrement.update, createAttemptContext(11_000))).toMatchObject({
    output: { rows: [{ quantity: 499 }] },
  });
  await stalledWrite;
});

it('never repeats a write in doubt without receipts', async () => {
  const db = await createShop({ options: { receipts: false } });
  const { relay, writer } = await db.connectThroughRelay();
  const key = createAttemptContext();
  relay.dropReplyTo(/COMMIT\0/, 'reset');

  expect([await writer.write(db.decrement.update, key), await writer.resolveInDoubtWrite(key)]).toMatchObject([
    { kind: 'unknown' },
    { kind: 'unknown' },
  ]);
  expect(writer.guarantee).toBe('at_most_once');
  expect(await db.getQuantity()).toBe(499);
  expect(await db.query(`SELECT FROM pg_class WHERE relname = 'kiwi_saga_receipts'`)).toEqual([]);
});

it('reports not_applied for an unreachable database, and reconnects after a restart', async () => {
  const db = await createShop();
  const step = await db.run(db.decrement.update);
  const unreachableWriter = postgres.closeAfterTest(
    await connect(`postgres://u:secret@127.0.0.1:${await findFreePort()}/db`),
  ).writer!;

  await unreachableWriter.prepare();
  expect(await unreachableWriter.write(db.decrement.update, createAttemptContext())).toMatchObject({
    kind: 'not_applied',
  });
  await postgres.getServer().restart('immediate');
  expect(await step.undo()).toEqual(APPLIED_OUTCOME);
});

it('rejects a result over 200 MiB and rolls back', async () => {
  const db = await createShop();

  expect(await db.sql(`UPDATE stock SET quantity = 0; SELECT repeat(repeat('x', 1000), 220000)`)).toMatchObject(
    matchFailure(/200 MiB/),
  );
  expect(await db.getQuantity()).toBe(500);
});

describe('the receipts table', () => {
  it('is created once by concurrent nodes, and recreated after it is dropped', async () => {
    const db = await postgres.createTarget(STOCK_SQL);
    const nodes = await Promise.all([1, 2, 3, 4, 5, 6].map(async () => postgres.closeAfterTest(await connect(db.url))));
    await Promise.all(nodes.map((node) => node.testConnection()));

    await Promise.all(nodes.map((node) => node.writer!.prepare()));
    const step = await db.insert('stock', {});
    await db.query('DROP TABLE kiwi_saga_receipts');

    expect(await db.insert('stock', {})).toMatchObject(APPLIED_OUTCOME);
    expect(await step.undo()).toMatchObject(matchFailure(/receipt .* is missing/));
  });

  it('can be created by a DBA from the SQL in the error message', async () => {
    const db =
      await postgres.createTarget(`${STOCK_SQL}; CREATE USER app_user PASSWORD 'x'; GRANT ALL ON stock TO app_user;
      REVOKE CREATE ON SCHEMA public FROM PUBLIC;
      CREATE TABLE holds (id int REFERENCES stock ON DELETE CASCADE); INSERT INTO holds VALUES (1);
      GRANT ALL ON holds TO app_user; ALTER TABLE holds ENABLE ROW LEVEL SECURITY`);
    const restrictedUser = createStepRunner(
      postgres.closeAfterTest(await connect(db.url.replace(/\/\/.*@/, '//app_user:x@'))),
    );

    const error = await restrictedUser.writer.prepare().catch((caughtError) => caughtError);
    expect(error).toMatchObject({ code: 'RECEIPTS_UNAVAILABLE' });
    expect(await restrictedUser.update('stock', DECREMENT, { id: 1 })).toMatchObject(matchFailure(/CREATE TABLE/));
    await db.query(error.message.slice(error.message.indexOf('CREATE TABLE')));

    await restrictedUser.writer.prepare();
    expect(await (await restrictedUser.update('stock', DECREMENT, { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await restrictedUser.delete('stock', { id: 1 })).toMatchObject(matchFailure(/a policy hides/));
  });
});
