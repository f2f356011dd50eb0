import { BSON, BSONRegExp, Decimal128, Double, Int32, Long, MinKey, ObjectId, Timestamp, UUID } from 'mongodb';
import { parseJsonNumber } from '#json';
import {
  APPLIED_OUTCOME,
  matchFailure,
  createAttemptContext,
  createStepRunner,
} from '../../drivers/postgres/target.ts';
import type { Api } from '../../support/api.ts';
import { compareRandomQueries, RUNS, SEED } from '../cases/reads.ts';
import { DECREMENT } from '../cases/writes.ts';
import { createTableFixture, generateThingsFixture, STOCK } from '../fixtures.ts';
import type { TestEnvironment } from '../adapter.ts';
import { registerFixture, registerSource } from '../register.ts';
import type { MongoFixture } from './mongo.ts';

const HEX = '65f1a2b3c4d5e6f708192a3b';

/** Defines the tests specific to MongoDB. */
export function defineMongoCases(environment: TestEnvironment<MongoFixture>, getApi: () => Promise<Api>) {
  const { open, load, connect, adapter } = environment;

  it('treats an absent field as NULL, and pushes down two predicates on one field', async () => {
    const { db, source } = await load([]);
    await db
      .collection<any>('t')
      .insertMany([{ _id: 1 }, { _id: 2, x: null }, ...[1, 2, 3].map((x) => ({ _id: x + 2, x }))]);
    const { query } = await registerSource(await getApi(), adapter.driver, source);

    const [isNullResult, twoPredicateResult] = [
      await query('SELECT _id FROM #t WHERE x IS NULL ORDER BY _id'),
      await query('SELECT _id FROM #t WHERE x <> 1 AND x <> 2'),
    ];

    expect([isNullResult.rows, twoPredicateResult.rows]).toEqual([[{ _id: 1 }, { _id: 2 }], [{ _id: 5 }]]);
    expect(twoPredicateResult.sourceSummaries).toMatchObject([
      { rowsFetched: 1, executedSql: expect.stringMatching(/\$nin.*\$nin/) },
    ]);
  });

  it('gives the same rows with pushdown on and off when a field has values of several BSON types', async () => {
    const things = await generateThingsFixture(SEED);
    const { sourceFixture, query } = await registerFixture(environment, await getApi(), things);
    const convertersByField: Record<string, ((value: any) => unknown)[]> = {
      n: [String, (n) => new Double(n), (n) => Long.fromNumber(n), (n) => Decimal128.fromString(`${n}.0`)],
      big: [String],
      price: [String, (n) => new Double(n)],
      ratio: [String, (n) => Decimal128.fromString(String(n))],
      name: [() => new ObjectId(HEX), () => 7, () => ['bob'], () => true],
      loose: [() => [null], () => ({ bob: 1 })],
      day: [String],
      seen: [String],
      flag: [Number, String],
    };
    for (const [index, row] of things.rows.entries()) {
      const fields = Object.entries(convertersByField).flatMap(([name, converters]) => {
        const convertValue = converters[(index + name.length) % (converters.length + 1)];
        return convertValue && name in row ? [[name, convertValue(row[name])]] : [];
      });
      await sourceFixture.updateRow('things', index, Object.fromEntries(fields));
    }

    expect((await compareRandomQueries(query, RUNS / 2)).rows).toBeGreaterThan(1 / 4);
  });

  it('discovers types, finds an ObjectId by its text, and reads paths and collated views', async () => {
    const { db, source } = await load([]);
    const commonFields = { tags: ['a'], at: new Date(0), uuid: new UUID(), address: { city: 'Oslo' } };
    await db.collection('people').insertMany([
      { _id: new ObjectId(HEX), name: 'Bob', n: 1, price: Decimal128.fromString('0.10'), ...commonFields },
      { name: 'bob', n: 1.5, price: 2 },
    ]);
    await db.createCollection('loose', { viewOn: 'people', pipeline: [], collation: { locale: 'en', strength: 1 } });
    const { name, query } = await registerSource(await getApi(), adapter.driver, source);
    const { requestOk } = await getApi();
    const columns = [{ name: 'address.city', type: 'string' }];
    await requestOk('POST', '/api/capabilities', {
      dataSourceName: name,
      tableName: `${name}_on_cities`,
      sourceName: 'people',
      columns,
      predicateCapabilities: 'Full',
    });

    const people = await requestOk('GET', `/api/capabilities/${name}_on_people`);

    expect(people.identityColumn).toBe('_id');
    expect(people.columns.map((column: any) => `${column.name} ${column.type}`).join()).toBe(
      '_id string,name string,n double,price decimal,tags Json,at DateTime,uuid Guid,address Json',
    );
    expect((await query(`SELECT name, price FROM #people WHERE _id = '${HEX}'`)).rows).toEqual([
      { name: 'Bob', price: 0.1 },
    ]);
    expect(
      (await query(`SELECT TOP 1 name FROM #people WHERE uuid = '${commonFields.uuid.toHexString()}' ORDER BY _id`))
        .rows,
    ).toEqual([{ name: 'Bob' }]);
    expect((await query("SELECT name FROM #loose WHERE name = 'BOB'")).rowCount).toBe(2);
    expect((await query("SELECT name FROM #loose WHERE name COLLATE Latin1_General_BIN2 <> 'bob'")).rows).toEqual([
      { name: 'Bob' },
    ]);
    expect(await query("SELECT TOP 5 * FROM #cities WHERE [address.city] = 'Oslo'")).toMatchObject({
      rowCount: 1,
      sourceSummaries: [{ predicatePushdown: false, pagingPushdown: false, rowsFetched: 2 }],
    });
  });

  it('reports a type mismatch with its value and column, also in a paged query', async () => {
    const { sourceFixture, expandTableNames } = await registerFixture(environment, await getApi(), STOCK);
    await sourceFixture.updateRow('stock', 2, { quantity: 'many' });

    const { body } = await (
      await getApi()
    ).post('/api/query', { sql: expandTableNames('SELECT TOP 1 quantity FROM #stock ORDER BY quantity') });

    expect(body).toMatchObject({
      code: 'VALUE_DOES_NOT_FIT',
      detail: expect.stringMatching(/"many" in column "quantity"/),
    });
  });

  it('restores the exact bytes of fields that no column exposes', async () => {
    const db = await open(STOCK);
    const edgeCaseFields = new Map<string, unknown>([
      [
        'b',
        new Map<string, unknown>([
          ['2', new Double(1)],
          ['1', Long.fromNumber(1)],
          ['$ref', 'a.b'],
        ]),
      ],
      [
        '10',
        [new Double(-0), new Double(NaN), Decimal128.fromString('1.500'), new Timestamp({ t: 1, i: 2 }), new MinKey()],
      ],
      ['1', new BSONRegExp('a', 'imx')],
      ['quantity', new Double(10)],
    ]);
    await db.sourceFixture.db.collection('stock').updateOne({ id: 1 }, { $set: edgeCaseFields });
    const dumpBefore = await db.dump();

    const steps = [
      await db.update(db.table, { ...DECREMENT, note: 'new' }, { id: 1 }),
      await db.delete(db.table, { id: 1 }),
    ];

    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(dumpBefore);
  });

  it('preserves the BSON type and precision of numbers, and rejects values that do not fit the column type', async () => {
    const db = await open(createTableFixture('t', { count: 'long', price: 'decimal', extra: 'int' }));
    const collection = db.sourceFixture.db.collection('t');
    await collection.insertOne({ id: 1, count: new Int32(2147483646), price: Decimal128.fromString('0.1') });
    const readRow = () => collection.findOne({}, { promoteValues: false, projection: { _id: 0, id: 0 } });
    const increments = {
      count: { $increment: 1 },
      price: { $increment: parseJsonNumber('0.20000000000000000001') },
      extra: { $increment: 1 },
    };

    await db.update(db.table, increments, { id: 1 });
    expect(BSON.EJSON.serialize(await readRow(), { relaxed: false })).toEqual({
      count: { $numberInt: '2147483647' },
      price: { $numberDecimal: '0.30000000000000000001' },
      extra: { $numberInt: '1' },
    });
    await db.update(db.table, increments, { id: 1 });
    expect((await readRow())!.count).toEqual(Long.fromNumber(2147483648));

    for (const count of [1.5, 'many', { a: 1 }, parseJsonNumber('9223372036854775808')]) {
      expect(await db.update(db.table, { count }, { id: 1 })).toMatchObject(
        matchFailure(/does not fit its type, long/),
      );
    }
    expect(await db.update(db.table, { price: parseJsonNumber(`0.${'1'.repeat(35)}`) }, { id: 1 })).toMatchObject(
      matchFailure(/cannot be stored/),
    );
  });

  it('generates an ObjectId, and rejects updates that change it or violate a validator', async () => {
    const sourceFixture = await load([]);
    await sourceFixture.db.createCollection('t', { validator: { n: { $gte: 0 } } });
    await sourceFixture.db.collection('t').insertOne({ n: 1 });
    const db = createStepRunner(await connect(sourceFixture));

    const [{ _id }] = (await db.insert('t', { n: 2 })).output.rows;

    expect(await sourceFixture.db.collection('t').findOne({ _id: new ObjectId(_id) })).toMatchObject({ n: 2 });
    expect(await db.update('t', { _id: HEX }, { _id })).toMatchObject(matchFailure(/changes the key/));
    expect(await db.update('t', { n: { $increment: -2 } }, { n: { $gt: 0 } })).toMatchObject(
      matchFailure(/validation/),
    );
    expect(await sourceFixture.db.collection('t').distinct('n')).toEqual([1, 2]);
  });

  it('undoes a delete whose receipt is larger than a document', async () => {
    const db = await open(STOCK);
    await db.sourceFixture.db.collection('stock').updateMany({}, { $set: { blob: 'é'.repeat(3_500_000) } });
    const dumpBefore = await db.dump();

    expect(await (await db.delete(db.table, { id: { $gt: 0 } })).undo()).toEqual(APPLIED_OUTCOME);

    expect(String(await db.dump()) === String(dumpBefore)).toBe(true);
  });

  it('examines each document a bounded number of times under a collation, and batches deletes', async () => {
    const sourceFixture = await load([]);
    await sourceFixture.db.createCollection('t', { collation: { locale: 'en', strength: 1 } });
    await sourceFixture.db.collection<any>('t').insertOne({ _id: 'Key', n: 0 });
    const db = createStepRunner(await connect(sourceFixture));
    const rows = Array.from({ length: 200 }, (_, n) => ({ _id: `key${n}`, n: 1 }));
    const readCounters = async () => {
      const { metrics, opcounters } = await sourceFixture.db.admin().serverStatus();
      return [metrics.queryExecutor.scannedObjects, opcounters.delete];
    };
    const countersBefore = await readCounters();

    const steps = [await db.insert('t', rows), await db.update('t', { n: { $increment: 1 } }, { n: 1 })];
    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);

    const [examinedCount, deleteCount] = (await readCounters()).map((count, index) => count - countersBefore[index]);
    // The count includes the history record of each row.
    expect(examinedCount).toBeLessThan(20 * rows.length);
    // One delete for the rows, and one for their history records.
    expect(deleteCount).toBe(2);
    expect(await db.delete('t', { _id: 'key' })).toMatchObject(matchFailure(/matched 0 rows/));
    expect(await sourceFixture.db.collection('t').find().toArray()).toEqual([{ _id: 'Key', n: 0 }]);
  });

  it('times out while another transaction locks the document, and never commits', async () => {
    const db = await open(STOCK);
    const session = db.sourceFixture.db.client.startSession();
    session.startTransaction();
    await db.sourceFixture.db.collection('stock').updateOne({ id: 1 }, { $set: { quantity: 11 } }, { session });
    const key = createAttemptContext(300);

    expect(await db.run(await db.commands.update(db.table, DECREMENT, { id: 1 }), key)).toMatchObject({
      kind: 'not_applied',
    });
    await session.commitTransaction().finally(() => session.endSession());

    expect(await db.writer.resolveInDoubtWrite({ ...key, timeoutMs: 10_000 })).toMatchObject(
      matchFailure(/never happened/),
    );
    expect(await db.readQuantities()).toEqual([11, 20]);
  });
}

export function defineStandaloneCases({ open, load, connect }: TestEnvironment<MongoFixture>) {
  it('rejects the receipts option on a standalone server', async () => {
    const connector = await connect(await load([]), { options: { receipts: true } });

    await expect(connector.writer!.prepare()).rejects.toMatchObject({
      code: 'RECEIPTS_UNAVAILABLE',
      message: expect.stringMatching(/standalone/),
    });
  });

  it('examines a bounded number of documents under a collation, and few for a key lookup', async () => {
    const sourceFixture = await load([]);
    await sourceFixture.db.createCollection('t', { collation: { locale: 'en', strength: 1 } });
    await sourceFixture.db
      .collection<any>('t')
      .insertMany(Array.from({ length: 100 }, (_, n) => ({ _id: `key${n}`, n: 1 })));
    const db = createStepRunner(await connect(sourceFixture));
    await db.getTableSchema('t');
    const countExamined = async () => {
      const { scanned, scannedObjects } = (await sourceFixture.db.admin().serverStatus()).metrics.queryExecutor;
      return scanned + scannedObjects;
    };
    const countExaminedByUpdate = async (filter: object) => {
      const examinedCountBefore = await countExamined();
      expect(await db.update('t', { n: 2 }, filter)).toMatchObject(APPLIED_OUTCOME);
      return (await countExamined()) - examinedCountBefore;
    };

    expect(await countExaminedByUpdate({ n: 1 })).toBeLessThan(1000);
    expect(await countExaminedByUpdate({ _id: 'key99' })).toBeLessThan(20);
    await sourceFixture.db.collection<any>('t').insertOne({ _id: '{like JSON}' });
    expect(await db.delete('t', { _id: '{like JSON}' })).toMatchObject(APPLIED_OUTCOME);
  });

  it('detects a change of letter case between its read and its write, regardless of collation', async () => {
    const db = await open(STOCK);
    const key = createAttemptContext();
    let callCount = 0;
    // The driver calls `nextOrder` between its read and its write.
    const nextOrder = async () => {
      if (callCount++ === 0) await db.sourceFixture.updateRow('stock', 2, { note: 'X' });
      return key.allocateCommitOrder();
    };

    const step = await db.run(await db.commands.update(db.table, DECREMENT, { id: 2 }), {
      ...key,
      allocateCommitOrder: nextOrder,
    });

    expect(step.output.rows).toMatchObject([{ quantity: 17, note: 'X' }]);
  });

  it('authenticates with an unescaped password, and omits the password from errors', async () => {
    const { db, url } = await load([]);
    const password = 'p@ss/word:%41?';
    await db.command({ createUser: 'kiwi', pwd: password, roles: ['readWrite'] });
    const connectWithPassword = (secret: string) =>
      connect({ source: { connectionStringTemplate: url, username: 'kiwi', password: secret } });

    await (await connectWithPassword(password)).testConnection();

    await expect((await connectWithPassword('not the password')).testConnection()).rejects.toThrow(
      'Source "shop" is unavailable. Authentication failed.',
    );
  });
}
