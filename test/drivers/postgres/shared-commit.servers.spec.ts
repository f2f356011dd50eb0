import { setTimeout as sleep } from 'node:timers/promises';
import { startRelay } from './relay.ts';
import {
  APPLIED_OUTCOME,
  buildSqlCommand,
  connect,
  createAttemptContext,
  createStepRunner,
  type Target,
  usePostgres,
} from './target.ts';

const postgres = usePostgres();
let shop: Target;
const buildDecrement = (id: number) => shop.commands.update('stock', { quantity: { $increment: -1 } }, { id });
const startConcurrently = async (commands: Promise<any>[]) =>
  (await Promise.all(commands)).map((command) => shop.run(command, createAttemptContext()));

beforeEach(async () => {
  shop = await postgres.createTarget(`
    CREATE TABLE stock (id int PRIMARY KEY, quantity int CHECK (quantity >= 0));
    CREATE TABLE holds (id int PRIMARY KEY, item int REFERENCES stock ON DELETE CASCADE);
    INSERT INTO stock VALUES (1, 10), (2, 10), (3, 10), (4, 0), (5, 10)`);
  await shop.run(await buildDecrement(5), createAttemptContext());
});

it('commits concurrent writes in one transaction, and undoes each separately', async () => {
  const writes = await Promise.all(await startConcurrently([buildDecrement(1), buildDecrement(2), buildDecrement(1)]));

  expect(writes.map(({ output }) => output.rows[0])).toEqual([
    { id: 1, quantity: 9 },
    { id: 2, quantity: 9 },
    { id: 1, quantity: 8 },
  ]);
  expect(writes[2]!.order).toBeGreaterThan(writes[0]!.order);
  expect(await shop.query('SELECT DISTINCT xmin::text FROM stock WHERE id < 3')).toHaveLength(1);
  await writes[0]!.undo();
  expect(await shop.query('SELECT quantity FROM stock WHERE id < 3')).toEqual([{ quantity: 9 }, { quantity: 9 }]);
});

it('fails only the write that violates a constraint', async () => {
  const writes = await Promise.all(await startConcurrently([buildDecrement(1), buildDecrement(4), buildDecrement(2)]));

  expect(writes.map(({ kind }) => kind)).toEqual(['applied', 'failed', 'applied']);
  expect(await shop.query('SELECT quantity FROM stock WHERE id < 3')).toEqual([{ quantity: 9 }, { quantity: 9 }]);
});

it('does not block the other writes while one waits for a row lock', async () => {
  const runInOtherSession = await shop.openSession();
  await runInOtherSession('BEGIN; SELECT FROM stock WHERE id = 2 FOR UPDATE');

  const [firstWrite, lockedWrite, lastWrite] = await startConcurrently([
    buildDecrement(1),
    buildDecrement(2),
    buildDecrement(3),
  ]);

  expect(await Promise.all([firstWrite, lastWrite])).toMatchObject([{ kind: 'applied' }, { kind: 'applied' }]);
  await runInOtherSession('COMMIT');
  expect(await lockedWrite).toMatchObject({ kind: 'applied', output: { rows: [{ quantity: 9 }] } });
});

it("reports an undo conflict for another saga's row that was inserted in the same transaction", async () => {
  await shop.run(await shop.commands.insert('holds', { id: 0, item: 5 }), createAttemptContext());

  const [item] = await Promise.all(
    await startConcurrently([
      shop.commands.insert('stock', { id: 9, quantity: 1 }),
      shop.commands.insert('holds', { id: 1, item: 9 }),
    ]),
  );

  expect(await shop.query('SELECT FROM stock, holds WHERE stock.id = 9 AND stock.xmin = holds.xmin')).toHaveLength(1);
  expect(await item!.undo()).toMatchObject({ kind: 'conflict' });
});

it('notices a trigger that is created after its statements were prepared', async () => {
  await Promise.all(await startConcurrently([buildDecrement(1), buildDecrement(2)]));
  await shop.query(`CREATE TABLE sales (item int); CREATE FUNCTION record_sale() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO sales SELECT NEW.id WHERE NEW.quantity < OLD.quantity; RETURN NULL; END';
    CREATE TRIGGER record_sale AFTER UPDATE ON stock FOR EACH ROW EXECUTE FUNCTION record_sale()`);

  for (const write of await Promise.all(await startConcurrently([buildDecrement(1), buildDecrement(2)]))) {
    expect(await write.undo()).toMatchObject({ unrestored: { details: { tables: ['public.sales'] } } });
  }
});

it.each([1, 2])(
  'notices the trigger of a table that replaces the prepared one, with %i inserts',
  async (writeCount) => {
    const insertHolds = async (firstId: number) =>
      Promise.all(
        await startConcurrently(
          Array.from({ length: writeCount }, (_, index) => shop.commands.insert('holds', { id: firstId + index })),
        ),
      );
    for (const firstId of [10, 20]) await insertHolds(firstId);
    await shop.query(`ALTER TABLE holds RENAME TO old_holds; CREATE TABLE holds (LIKE old_holds INCLUDING ALL);
    CREATE TABLE sales (hold int); CREATE FUNCTION record_sale() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO sales SELECT NEW.id; RETURN NULL; END';
    CREATE TRIGGER record_sale AFTER INSERT ON holds FOR EACH ROW EXECUTE FUNCTION record_sale()`);

    for (const write of await insertHolds(30)) {
      expect(await write.undo()).toMatchObject({ unrestored: { details: { tables: ['public.sales'] } } });
    }
  },
);

it('runs a write whose filter matches no row separately, and commits the others in one statement', async () => {
  const writes = await Promise.all(await startConcurrently([buildDecrement(1), buildDecrement(9), buildDecrement(2)]));

  expect(writes.map(({ kind }) => kind)).toEqual(['applied', 'failed', 'applied']);
  expect(await shop.query('SELECT DISTINCT xmin::text, cmin::text FROM stock WHERE id < 3')).toHaveLength(1);
});

it('does not let a row refer to one that is inserted after it, whose undo would come first', async () => {
  await shop.query('CREATE TABLE parts (id int PRIMARY KEY, parent int REFERENCES parts)');
  await shop.insert('parts', { id: 0, parent: null });

  const writes = await Promise.all(
    await startConcurrently([
      shop.commands.insert('parts', { id: 1, parent: 2 }),
      shop.commands.insert('parts', { id: 2, parent: 1 }),
    ]),
  );

  expect(writes.map(({ kind }) => kind)).toEqual(['failed', 'failed']);
});

it('does not let one row take over a referenced value that another row releases', async () => {
  await shop.query(`CREATE TABLE shelves (id int PRIMARY KEY, code text UNIQUE);
    CREATE TABLE boxes (shelf text REFERENCES shelves (code));
    INSERT INTO shelves VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO boxes VALUES ('a')`);
  await shop.update('shelves', { code: 'd' }, { id: 3 });

  const writes = await Promise.all(
    await startConcurrently([
      shop.commands.update('shelves', { code: 'z' }, { id: 1 }),
      shop.commands.update('shelves', { code: 'a' }, { id: 2 }),
    ]),
  );

  expect(writes.map(({ kind }) => kind)).toEqual(['failed', 'failed']);
});

describe('concurrent lookups by key', () => {
  const readRow = async (tableName: string, id: number) => {
    const table = await shop.getTableSchema(tableName);
    const filter = { kind: 'compare', operator: '=', column: table.columns[0]!, value: String(id) } as const;
    const request = { name: tableName, table, options: {}, columns: table.columns, filters: [filter], parameters: {} };
    let csv = '';
    const { rowCount } = await shop.connector.reader!.planScan({ ...request, kind: 'Table' }).fetch({
      signal: new AbortController().signal,
      deadline: performance.now() + 30_000,
      writeRows: () => Promise.reject(new Error('Expected CSV.')),
      writeCsv: async (bytes) => void (csv += bytes.toString()),
    });
    return { rowCount, csv };
  };

  it('gives each its own rows', async () => {
    await shop.query('ALTER TABLE holds ADD note text; INSERT INTO holds VALUES (1, 1, E\'a,\\n"b"\')');
    await shop.getTableSchema('holds');

    const results = await Promise.all([
      readRow('stock', 5),
      readRow('stock', 9),
      readRow('holds', 1),
      readRow('stock', 4),
    ]);

    expect(results).toEqual([
      { rowCount: 1, csv: '5,9\n' },
      { rowCount: 0, csv: '' },
      { rowCount: 1, csv: '1,1,"a,\n""b"""\n' },
      { rowCount: 1, csv: '4,0\n' },
    ]);
  });

  it('does not block the others while one waits for a table lock', async () => {
    await shop.getTableSchema('holds');
    await shop.query('INSERT INTO holds VALUES (1, 2)');
    const runInOtherSession = await shop.openSession();
    await runInOtherSession('BEGIN; LOCK holds');

    const [lockedLookup, otherLookup] = [readRow('holds', 1), readRow('stock', 1)];

    expect(await otherLookup).toEqual({ rowCount: 1, csv: '1,10\n' });
    await runInOtherSession('COMMIT');
    expect(await lockedLookup).toEqual({ rowCount: 1, csv: '1,2\n' });
  });

  it('fails only the lookup whose table was dropped', async () => {
    await shop.getTableSchema('holds');
    await shop.query('DROP TABLE holds');

    const results = await Promise.allSettled([readRow('stock', 1), readRow('holds', 1), readRow('stock', 2)]);

    expect(results).toMatchObject([{ value: { csv: '1,10\n' } }, { status: 'rejected' }, { value: { csv: '2,10\n' } }]);
  });
});

it('applies each write once when two nodes lock the same rows in opposite orders', async () => {
  const otherNode = createStepRunner(postgres.closeAfterTest(await connect(shop.url)));
  await otherNode.run(await buildDecrement(5), createAttemptContext());
  const commands = await Promise.all([1, 2, 3].map(buildDecrement));

  for (let roundIndex = 0; roundIndex < 5; roundIndex++) {
    await Promise.all([
      ...commands.map((command) => shop.run(command, createAttemptContext())),
      ...commands.toReversed().map((command) => otherNode.run(command, createAttemptContext())),
    ]);
  }

  expect(await shop.query('SELECT DISTINCT quantity FROM stock WHERE id <= 3')).toEqual([{ quantity: 0 }]);
});

describe('when the response to a shared commit is lost', () => {
  async function connectThroughRelay() {
    const relay = postgres.closeAfterTest(await startRelay(shop.url));
    const node = createStepRunner(postgres.closeAfterTest(await connect(relay.url)));
    await node.run(await buildDecrement(5), createAttemptContext());
    const commands = await Promise.all([1, 2].map(buildDecrement));
    return {
      relay,
      decrementBoth: () => Promise.all(commands.map((command) => node.run(command, createAttemptContext()))),
    };
  }
  const selectQuantities = async () =>
    (await shop.query('SELECT quantity FROM stock WHERE id < 3')).map(({ quantity }) => quantity);

  it('applies each write and each undo once', async () => {
    const { relay, decrementBoth } = await connectThroughRelay();
    const earlierWrites = await decrementBoth();

    relay.dropReplyTo(/ AS is_restored/, 'reset');
    const undoOutcomes = await Promise.all(earlierWrites.map((write) => write.undo()));
    expect(undoOutcomes).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await selectQuantities()).toEqual([10, 10]);

    relay.dropReplyTo(/ AS is_valid/, 'reset');
    const writes = await decrementBoth();
    expect(writes.map(({ output }) => output.rows)).toEqual([[{ id: 1, quantity: 9 }], [{ id: 2, quantity: 9 }]]);
    expect(await selectQuantities()).toEqual([9, 9]);
  });

  it('reports unknown outcomes if the database stays unreachable, which the receipts then resolve', async () => {
    const { relay, decrementBoth } = await connectThroughRelay();

    relay.dropReplyTo(/ AS is_valid/, 'reset', { stopsListening: true });
    const writes = await decrementBoth();

    expect(writes.map(({ kind }) => kind)).toEqual(['unknown', 'unknown']);
    const outcomes = await Promise.all(writes.map(({ key }) => shop.writer.resolveInDoubtWrite(key)));
    expect(outcomes).toMatchObject([1, 2].map((id) => ({ kind: 'applied', output: { rows: [{ id, quantity: 9 }] } })));
    expect(await selectQuantities()).toEqual([9, 9]);
  });
});

describe('a shared undo', () => {
  it.each([
    [
      'a foreign key that cascades',
      'CREATE TABLE notes (hold int REFERENCES holds ON DELETE CASCADE); INSERT INTO notes VALUES (2)',
    ],
    ['a foreign key that restricts', 'CREATE TABLE notes (hold int REFERENCES holds); INSERT INTO notes VALUES (2)'],
    ['a column with a value', `ALTER TABLE holds ADD note text; UPDATE holds SET note = 'external'`],
    ['a second row with the key', 'ALTER TABLE holds DROP CONSTRAINT holds_pkey; INSERT INTO holds VALUES (2, 2)'],
    [
      'a replacement table with a foreign key that cascades',
      `ALTER TABLE holds RENAME TO old_holds; CREATE TABLE holds (LIKE old_holds INCLUDING ALL);
      INSERT INTO holds TABLE old_holds;
      CREATE TABLE notes (hold int REFERENCES holds ON DELETE CASCADE); INSERT INTO notes VALUES (2)`,
    ],
    ['a rule', 'CREATE RULE keep AS ON DELETE TO holds DO INSTEAD NOTHING'],
    [
      'a trigger',
      `CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO holds SELECT OLD.*; RETURN NULL; END';
      CREATE TRIGGER keep AFTER DELETE ON holds FOR EACH ROW EXECUTE FUNCTION keep()`,
    ],
  ])('reports a conflict for %s that is added after its statement was prepared', async (_name, ddl) => {
    await (await shop.insert('holds', { id: 1, item: 1 })).undo();
    const write = await shop.insert('holds', { id: 2, item: 1 });
    await shop.query(ddl);
    const rows = await shop.dump('holds');

    expect(await write.undo()).toMatchObject({ kind: 'conflict' });
    expect(await shop.dump('holds')).toEqual(rows);
  });

  it("never reverts another saga's concurrent write of an equal value", async () => {
    const command = await shop.commands.update('stock', { quantity: 5 }, { id: 1 });
    for (let roundIndex = 0; roundIndex < 30; roundIndex++) {
      await shop.query('UPDATE stock SET quantity = 10 WHERE id = 1');
      const write = await shop.run(command, createAttemptContext());

      const writeLater = () => shop.run(command, createAttemptContext());
      const [outcome] = await Promise.all([write.undo(), roundIndex % 2 ? writeLater() : sleep(1).then(writeLater)]);

      expect(outcome.kind).toMatch(/^(?:applied|conflict)$/);
      expect(await shop.query('SELECT quantity FROM stock WHERE id = 1')).toEqual([{ quantity: 5 }]);
    }
  });
});

it('does not count the wait for a connection against timeoutMs, and keeps a connection for the catalog', async () => {
  const runInOtherSession = await shop.openSession();
  await runInOtherSession('SELECT pg_advisory_lock(1)');
  const blockedCommand = buildSqlCommand('SELECT pg_advisory_xact_lock_shared(1)');
  const blockedWrites = Array.from({ length: 20 }, () => shop.run(blockedCommand, createAttemptContext(60_000)));
  await shop.waitUntilBlocked(20);
  const timeoutMs = 1500;

  const waitingWrite = shop.run(await buildDecrement(1), createAttemptContext(timeoutMs));
  await sleep(timeoutMs);

  expect(await shop.connector.describeTable('holds', 'Table')).toMatchObject({ key: ['id'] });
  expect(await shop.query('SELECT quantity FROM stock WHERE id = 1')).toEqual([{ quantity: 10 }]);
  await runInOtherSession('SELECT pg_advisory_unlock(1)');
  expect(await waitingWrite).toMatchObject({ kind: 'applied', output: { rows: [{ id: 1, quantity: 9 }] } });
  expect(new Set((await Promise.all(blockedWrites)).map(({ kind }) => kind))).toEqual(new Set(['applied']));
});
