// Runs the same random writes and undos in two databases: concurrently in one, where they share statements, and one at
// a time in the other. Outcomes, rows, receipts and row history must be equal.
import type { AttemptContext, Command } from '#connector';
import { startPgBouncer } from '../../support/pgbouncer-server.ts';
import { createSeededRandom, type SeededRandom } from '../../support/seeded-random.ts';
import { connect, createAttemptContext, createStepRunner, type Target, usePostgres } from './target.ts';

const postgres = usePostgres();
const ROUND_COUNT = 4;
const WRITES_PER_ROUND = 30;
/** An attempt with a timeout under 5 s never shares a transaction. */
const SEPARATE_TIMEOUT_MS = 4999;
const TABLES = ['orders', 'stock', 'coupons', 'events'];
const SCHEMA = `
  CREATE TYPE size AS ENUM ('small', 'large');
  CREATE DOMAIN code AS varchar(4) CHECK (VALUE <> 'bad');
  CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, ordinal text DEFAULT 'none', total numeric(6, 2),
    saga jsonb, tags text[], size size, code code, padded char(3), bytes bytea, at timestamptz, ratio float4,
    doubled numeric GENERATED ALWAYS AS (total * 2) STORED);
  CREATE TABLE stock (shop text, id int, quantity int NOT NULL, price float8, patch text, is_listed boolean DEFAULT true,
    PRIMARY KEY (shop, id));
  CREATE TABLE coupons (id int PRIMARY KEY, value0 text);
  CREATE TABLE events (id int PRIMARY KEY, note text) PARTITION BY HASH (id);
  CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
  CREATE TABLE events_1 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
  INSERT INTO stock SELECT 'a', id, 100, 0.1, NULL, id <> 3 FROM generate_series(0, 19) id;
  INSERT INTO coupons SELECT id, 'old' FROM generate_series(1, 500) id`;
const RESTRICTIONS = `
  CREATE TABLE kiwi_saga_receipts (saga uuid NOT NULL, step integer NOT NULL, state text NOT NULL, write_order bigint,
    content text, created_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (saga, step));
  GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO clerk;
  REVOKE UPDATE ON stock FROM clerk;
  GRANT UPDATE (quantity, price, patch) ON stock TO clerk;
  ALTER TABLE stock ENABLE ROW LEVEL SECURITY;
  CREATE POLICY visible ON stock USING (id % 5 <> 0)`;
const TEXTS = ['', 'NULL', 'a"b\\c', "it's {1,2}", ' é😀\n', null];
const ORDER_VALUES = {
  ordinal: TEXTS,
  total: [19.999, -0.5, 7, null],
  saga: [{ b: [1, null], a: '"' }, 'text', [], null],
  tags: [['a,b', null, '"'], [], null],
  size: ['small', 'large'],
  code: ['ok', 'four  '],
  padded: ['a', 'abc'],
  bytes: ['AP8=', ''],
  at: ['2026-01-02T03:04:05.678901+02:00'],
  ratio: [0.1, 1e10],
};

interface RandomWrite {
  /** Names the row, so that concurrent undos can be chosen whose order does not matter. */
  readonly rowName: string;
  readonly attempt: AttemptContext;
  readonly build: (commands: Target['commands']) => Promise<Command>;
}

function createRandomWrite(random: SeededRandom, writeIndex: number, columnNames: string[]): RandomWrite {
  const attempt = createAttemptContext(30_000);
  const onOwnRow = (build: RandomWrite['build']) => ({ rowName: `write ${writeIndex}`, attempt, build });
  const text = random.pickItem(TEXTS);
  const choice = random.nextInt(10);
  if (choice < 4) {
    const row = Object.fromEntries(columnNames.map((name) => [name, random.pickItem(ORDER_VALUES[name])]));
    return onOwnRow((commands) => commands.insert('orders', row));
  }
  if (choice === 4) {
    const [table, row] = random.pickItem([
      ['events', { id: writeIndex, note: text }],
      ['coupons', { id: -writeIndex, value0: text }],
    ] as const);
    return onOwnRow((commands) => commands.insert(table, row));
  }
  if (choice === 5) return onOwnRow((commands) => commands.delete('coupons', { id: writeIndex + 1 }));
  // Ids from 20 match no row. The text of an id names the same row as its number.
  const id = random.nextInt(22);
  const filter = { shop: 'a', id: random.pickItem([id, id, `0${id}`]), is_listed: { $in: [true, null] } };
  const set = random.pickItem([
    { quantity: { $increment: -1 } },
    { price: { $increment: 0.2 }, patch: text },
    { patch: 'same' },
  ]);
  const expectRows = { min: random.pickItem([0, 1, 1]) };
  return {
    rowName: `stock ${id}`,
    attempt,
    build: (commands) => commands.update('stock', set, filter, { expectRows }),
  };
}

/** Returns the rows and receipts. Only a write that has its own transaction records that transaction's ID. */
async function dumpDatabase(target: Target) {
  const receipts =
    await target.query(`SELECT saga, step, state, regexp_replace(content, ',"inserted":{[^}]*}', '') AS content
    FROM kiwi_saga_receipts ORDER BY saga, step`);
  return { rows: await target.dump(...TABLES), receipts };
}

async function countSharedReceipts(target: Target, state: string): Promise<number> {
  const [{ count }] = await target.query(
    `SELECT count(*) - count(DISTINCT xmin::text) AS count FROM kiwi_saga_receipts WHERE state = '${state}'`,
  );
  return Number(count);
}

/** Opens a target, and a step runner that connects through `toDriverUrl`. */
async function openDatabase(schema: string, toDriverUrl: (url: string) => string) {
  const target = await postgres.createTarget(schema);
  return { target, runner: createStepRunner(postgres.closeAfterTest(await connect(toDriverUrl(target.url)))) };
}

async function expectEqualToSeparateSteps(seed: number, schema: string, toDriverUrl: (url: string) => string) {
  const random = createSeededRandom(seed);
  const [shared, separate] = [await openDatabase(schema, toDriverUrl), await openDatabase(schema, toDriverUrl)];
  let undoable: { rowName: string; sharedWrite: any; separateWrite: any }[] = [];
  const outcomeKinds = new Set<string>();
  let sharedWriteCount = 0;

  for (let roundIndex = 0; roundIndex < ROUND_COUNT; roundIndex++) {
    const columnNames = Object.keys(ORDER_VALUES).filter(() => roundIndex !== 1 && random.nextBoolean(0.8));
    const writes = Array.from({ length: WRITES_PER_ROUND }, (_, index) =>
      createRandomWrite(random, roundIndex * WRITES_PER_ROUND + index, columnNames),
    );
    // An invalid value aborts its whole group.
    if (roundIndex === ROUND_COUNT - 1) {
      const build: RandomWrite['build'] = (commands) => commands.insert('orders', { code: 'too long' });
      writes.push({ rowName: 'none', attempt: createAttemptContext(30_000), build });
    }
    const commands: Command[] = [];
    for (const { build } of writes) commands.push(await build(shared.runner.commands));
    const results = await Promise.all(
      writes.map(async (write, index) => ({
        ...write,
        sharedWrite: await shared.runner.run(commands[index]!, write.attempt),
      })),
    );
    sharedWriteCount += await countSharedReceipts(shared.target, 'applied');

    results.sort((a, b) => (a.sharedWrite.order ?? 0) - (b.sharedWrite.order ?? 0));
    for (const { rowName, attempt, build, sharedWrite } of results) {
      const command = await build(separate.runner.commands);
      if (command.kind === 'insert' && command.table.sourceName.endsWith('orders') && sharedWrite.output)
        await separate.target.query(`SELECT setval('orders_id_seq', ${sharedWrite.output.rows[0].id}, false)`);
      const separateWrite = await separate.runner.run(command, { ...attempt, timeoutMs: SEPARATE_TIMEOUT_MS });
      const { kind, output, message } = separateWrite;
      expect({ kind: sharedWrite.kind, output: sharedWrite.output, message: sharedWrite.message }).toEqual({
        kind,
        output,
        message,
      });
      outcomeKinds.add(`write ${kind}`);
      if (kind === 'applied') undoable.push({ rowName, sharedWrite, separateWrite });
    }
    expect(await dumpDatabase(shared.target)).toEqual(await dumpDatabase(separate.target));

    const externalSql = `UPDATE stock SET quantity = 50, patch = 'external' WHERE id = ${random.nextInt(20)};
      UPDATE orders SET total = 1 WHERE id % 9 = ${random.nextInt(9)}; DELETE FROM orders WHERE id % 11 = ${random.nextInt(11)}`;
    for (const { target } of [shared, separate]) await target.query(externalSql);
    const candidates = undoable.filter(() => random.nextBoolean(0.6));
    const undos = [...new Map(candidates.map((write) => [write.rowName, write])).values()];
    const outcomes = await Promise.all(undos.map(({ sharedWrite }) => sharedWrite.undo()));
    for (const [index, { separateWrite }] of undos.entries()) {
      expect(outcomes[index]).toEqual(await separateWrite.undo());
      outcomeKinds.add(`undo ${outcomes[index].kind}`);
    }
    expect(await dumpDatabase(shared.target)).toEqual(await dumpDatabase(separate.target));
    undoable = undoable.filter((write) => !undos.includes(write));
  }

  expect([...outcomeKinds].sort()).toEqual(['undo applied', 'undo conflict', 'write applied', 'write failed']);
  expect(sharedWriteCount).toBeGreaterThan(0);
  expect(await countSharedReceipts(shared.target, 'undone')).toBeGreaterThan(0);
  expect(await countSharedReceipts(separate.target, 'undone')).toBe(0);
}

it('gives shared writes and undos the results of separate ones', () =>
  expectEqualToSeparateSteps(1, SCHEMA, (url) => url));

it('does so with row-level security, column grants and no grant on sequences', async () => {
  await (await postgres.createTarget('')).query(`CREATE ROLE clerk LOGIN PASSWORD 'secret'`);

  await expectEqualToSeparateSteps(2, `${SCHEMA}; ${RESTRICTIONS}`, (url) =>
    url.replace(/postgres:\w+@/, 'clerk:secret@'),
  );
});

it('does so behind PgBouncer in transaction mode', async () => {
  const pooler = await startPgBouncer(postgres.getServer().getUrl());
  postgres.closeAfterTest({ close: () => pooler.destroy() });

  await expectEqualToSeparateSteps(3, SCHEMA, pooler.toProxyUrl);
});
