import type { ObjectId } from 'mongodb';
import { APPLIED_OUTCOME, createStepRunner, matchFailure } from '../../drivers/postgres/target.ts';
import type { TestEnvironment } from '../adapter.ts';
import type { MongoFixture } from './mongo.ts';

const BY_EMAIL = { conflictColumns: ['email'] };
const INCREMENT = { visits: { $increment: 1 } };

export function defineMongoUpsertCases({ load, connect }: TestEnvironment<MongoFixture>) {
  async function createCustomers(indexOptions: object) {
    const fixture = await load([]);
    const collection = fixture.db.collection('customers');
    await collection.createIndex({ email: 1 }, { unique: true, ...indexOptions });
    const { insertedId } = await collection.insertOne({ email: 'ada@example.com', visits: 1 });
    const readCustomers = () => collection.find({}, { projection: { _id: 0 } }).toArray();
    return { ...createStepRunner(await connect(fixture)), collection, insertedId, readCustomers };
  }

  it("finds a document under the unique index's collation", async () => {
    const db = await createCustomers({ collation: { locale: 'en', strength: 2 } });

    expect(await db.upsert('customers', { email: 'ADA@example.com' }, INCREMENT, BY_EMAIL)).toMatchObject(
      APPLIED_OUTCOME,
    );
    expect(await db.upsert('customers', [{ email: 'b' }, { email: 'B' }], INCREMENT, BY_EMAIL)).toMatchObject(
      matchFailure(/duplicate key/),
    );
    expect(await db.readCustomers()).toEqual([{ email: 'ada@example.com', visits: 2 }]);
  });

  it('does not accept a partial unique index', async () => {
    const db = await createCustomers({ partialFilterExpression: { visits: { $gt: 5 } } });

    expect((await db.getTableSchema('customers')).uniqueKeys).toEqual([['_id']]);
    expect(await db.upsert('customers', { email: 'b' }, INCREMENT, BY_EMAIL)).toMatchObject(
      matchFailure(/no unique constraint on \(email\)/),
    );
  });

  it('finds an ObjectId by its text, also where other ids are strings', async () => {
    const db = await createCustomers({});
    await db.collection.insertOne({ _id: 'text' as unknown as ObjectId, email: 'b', visits: 1 });

    await db.upsert('customers', { _id: db.insertedId.toHexString() }, INCREMENT);

    expect((await db.readCustomers()).map(({ visits }) => visits)).toEqual([2, 1]);
  });
}
