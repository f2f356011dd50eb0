import { Binary, type Db, Decimal128, Double, Long, UUID } from 'mongodb';
import { ExactNumber } from '#json';
import { mongoDriver } from '../../../libs/drivers/documents/mongo/driver.ts';
import { startMongo } from '../../support/mongo-server.ts';
import { startProxy } from '../../support/proxy.ts';
import { type TableFixture, SAMPLES } from '../fixtures.ts';
import type { Adapter, SourceFixture } from '../adapter.ts';

export type MongoFixture = SourceFixture & { db: Db; url: string };

const convertExactNumbers = (value: any): any =>
  value instanceof ExactNumber
    ? Long.fromString(value.text)
    : Array.isArray(value)
      ? value.map(convertExactNumbers)
      : value && typeof value === 'object'
        ? Object.fromEntries(Object.entries(value).map(([name, member]) => [name, convertExactNumbers(member)]))
        : value;
const parseUtcDate = (text: string) =>
  new Date(text.length === 10 || text.endsWith('Z') ? text : `${text.replace(' ', 'T')}Z`);
const BSON_CONVERTERS: Record<string, (value: any) => unknown> = {
  long: (value) => Long.fromString(String(value)),
  decimal: (value) => Decimal128.fromString(String(value)),
  double: (value) => new Double(value),
  Date: parseUtcDate,
  DateTime: parseUtcDate,
  Guid: (value) => new UUID(value),
  Binary: (value) => Binary.createFromBase64(value),
};

async function loadCollection(db: Db, { name, columns, rows }: TableFixture) {
  if (name === 'slow') {
    // The first documents are returned without delay, so sampling the view for its schema is fast.
    await db.collection('many').insertMany(Array.from({ length: 3000 }, (_, id) => ({ id })));
    const sleepExpression = { $function: { body: 'function () { sleep(50); return false; }', args: [], lang: 'js' } };
    const pipeline = [{ $match: { $expr: { $cond: [{ $lt: ['$id', 1500] }, true, sleepExpression] } } }];
    await db.createCollection(name, { viewOn: 'many', pipeline });
    return;
  }
  // This collation compares "bob", "Bob" and "böb" as equal.
  const collection = await db.createCollection(name, { collation: { locale: 'en', strength: 1 } });
  await collection.createIndex({ id: 1 }, { unique: true });
  const toBsonEntries = (row: object) =>
    Object.entries(row).map(([field, value]) => [
      field,
      (BSON_CONVERTERS[columns.find((column) => column.name === field)!.type] ?? convertExactNumbers)(value),
    ]);
  if (rows.length > 0) await collection.insertMany(rows.map((row) => Object.fromEntries(toBsonEntries(row))));
}

function createMongoAdapter(name: string, isStandalone: boolean): Adapter<MongoFixture> {
  return {
    name,
    driver: mongoDriver,
    unsupportedFeatures: isStandalone ? ['receipts'] : [],
    samples: SAMPLES,
    async start() {
      const server = await startMongo({ isStandalone });
      const proxy = await startProxy(server.createDatabase().url);
      return {
        async load(tables) {
          const { db, url } = server.createDatabase();
          for (const table of tables) await loadCollection(db, table);
          const directUrl = `${url.split('?')[0]}?directConnection=true`;
          return {
            db,
            url: directUrl,
            source: {
              connectionStringTemplate: `${proxy.toProxyUrl(directUrl)}&serverSelectionTimeoutMS=1500${isStandalone ? '' : '&replicaSet=kiwi'}`,
            },
            getCapabilityFields: ({ columns }) => ({ columns, identityColumn: 'id' }),
            dump: async (table) =>
              (await db.collection(table).find({}, { raw: true }).toArray()).map((bytes: any) =>
                Buffer.from(bytes).toString('hex'),
              ),
            readNumbers: async (table, column) =>
              (await db.collection(table).find().sort('id').toArray()).map((row) => row[column]),
            insertRow: (table, row) => db.collection(table).insertOne({ ...row }),
            updateRow: (table, id, fields) => db.collection(table).updateOne({ id }, { $set: fields }),
            deleteRow: (table, id) => db.collection(table).deleteOne({ id }),
            isReading: () => isReading(db),
            makeUnreachable: proxy.makeUnreachable,
          };
        },
        destroy: async () => (await proxy.close(), server.destroy()),
      };
    },
  };
}

async function isReading(db: Db) {
  const { inprog } = await db.admin().command({ currentOp: 1, active: true, 'command.find': 'slow' });
  return inprog.length > 0;
}

export const mongo = createMongoAdapter('MongoDB', false);
export const standaloneMongo = createMongoAdapter('MongoDB without transactions', true);
