import { type CollationOptions, type Db, MongoServerError } from 'mongodb';

const UNAUTHORIZED = 13;
const NAMESPACE_NOT_FOUND = 26;

export interface UniqueIndex {
  readonly columns: readonly string[];
  /** Undefined for the collection's default collation. */
  readonly collation?: CollationOptions;
}

export const ID_INDEX: UniqueIndex = { columns: ['_id'] };

/** Lists the unique indexes that cover every document that has their fields. */
export async function listUniqueIndexes(db: Db, collection: string, maxTimeMS: number): Promise<UniqueIndex[]> {
  try {
    const indexes = await db.collection(collection).indexes({ maxTimeMS, readPreference: 'primary' });
    const uniqueIndexes = indexes.filter(({ unique, partialFilterExpression }) => unique && !partialFilterExpression);
    return [
      ID_INDEX,
      ...uniqueIndexes.map(({ key, collation }) => ({
        columns: Object.keys(key),
        collation: collation ?? { locale: 'simple' },
      })),
    ];
  } catch (error) {
    // The collection does not exist before its first insert, and a user may lack the `listIndexes` privilege.
    if (error instanceof MongoServerError && [UNAUTHORIZED, NAMESPACE_NOT_FOUND].includes(Number(error.code)))
      return [ID_INDEX];
    throw error;
  }
}
