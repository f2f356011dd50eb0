import type { DocumentScan } from '#connector';
import type { JsonObject } from '#json';
import { listUserCollections } from './describe.ts';
import { readBatches } from './reader.ts';
import type { MongoServer } from './server.ts';
import { DESERIALIZE_OPTIONS, toJson } from './values.ts';

/** Reads every collection of the database, except views, from the primary. */
export async function readAllDocuments(server: MongoServer, scan: DocumentScan): Promise<void> {
  for (const { name, type } of await server.runOperation(scan.deadline, (db) => listUserCollections(db))) {
    if (type === 'view' || !scan.includesTable(name)) continue;
    const table = { sourceName: name, name, columns: [], key: [], isWritable: false };
    const query = { filter: {}, readPreference: 'primary', ...DESERIALIZE_OPTIONS } as const;
    for await (const batch of readBatches(server, table, query, scan)) {
      const documents = batch.map((document) => toJson(document) as JsonObject);
      await scan.writeDocuments(
        name,
        documents.map((fields) => ({ key: { _id: fields._id ?? null }, fields })),
      );
    }
  }
}
