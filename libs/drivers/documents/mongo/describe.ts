import { type CollationOptions, type CollectionInfo, type Db, UUID } from 'mongodb';
import type { Column, ColumnType, TableDeclaration, TableSchema } from '#connector';
import { addDeclaredColumns, findCommonType, MAX_COLUMN_COUNT, SAMPLE_ROWS } from '../columns.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import { toSourceCollation } from './collation.ts';
import { COLLATED, type MongoDefinition } from './storage-format.ts';
import { listUniqueIndexes } from './unique-indexes.ts';

const COLUMN_TYPE_BY_BSON_TYPE: Record<string, ColumnType> = {
  string: 'string',
  symbol: 'string',
  objectId: 'string',
  int: 'long',
  long: 'long',
  double: 'double',
  decimal: 'decimal',
  bool: 'bool',
  date: 'DateTime',
  binData: 'Binary',
};

interface SampledField {
  readonly _id: string;
  readonly types: string[];
  readonly binary: unknown;
}

const SAMPLE_FIELDS_PIPELINE = [
  { $limit: SAMPLE_ROWS },
  { $project: { field: { $objectToArray: '$$ROOT' } } },
  { $unwind: { path: '$field', includeArrayIndex: 'fieldIndex' } },
  { $addFields: { type: { $type: '$field.v' } } },
  {
    $group: {
      _id: '$field.k',
      types: { $addToSet: '$type' },
      binary: { $max: { $cond: [{ $eq: ['$type', 'binData'] }, '$field.v', null] } },
      fieldIndex: { $max: '$fieldIndex' },
    },
  },
  { $sort: { fieldIndex: 1, _id: 1 } },
  { $limit: MAX_COLUMN_COUNT },
];

export async function listUserCollections(db: Db, name?: string): Promise<CollectionInfo[]> {
  const collections = await db.listCollections(name === undefined ? {} : { name }, { nameOnly: false }).toArray();
  return collections
    .filter((info) => isUserCollectionName(info.name))
    .sort((left, right) => (left.name < right.name ? -1 : 1));
}

export function isUserCollectionName(name: string): boolean {
  return name !== RECEIPTS_TABLE && !/^system\.|^\.|\.$|\.\.|[$\0]/.test(name);
}

export async function describeCollection(
  db: Db,
  info: CollectionInfo,
  maxTimeMS: number,
  declaration?: TableDeclaration,
): Promise<TableSchema> {
  const { name, type = 'collection', options } = info;
  const isWritable = type === 'collection';
  // Under the collection's default collation, `name` and `Name` could be grouped as one field.
  const collation = isWritable ? { locale: 'simple' } : undefined;
  const fields = await db
    .collection(name)
    .aggregate<SampledField>(SAMPLE_FIELDS_PIPELINE, { maxTimeMS, collation })
    .toArray();
  const sampledColumns = fields.filter(({ _id }) => _id !== '').map(toColumn);
  if (isWritable && fields.length === 0) sampledColumns.push({ name: '_id', type: 'string', isNullable: true });
  const isCollated = !isWritable && options?.collation !== undefined;
  const textCollation = toSourceCollation(options?.collation as CollationOptions | undefined);
  const columns = addDeclaredColumns(sampledColumns, declaration).map((column) => {
    if (column.type !== 'string') return column;
    const collatedColumn =
      textCollation && column.nativeType !== 'objectId' ? { ...column, collation: textCollation } : column;
    return isCollated ? { ...collatedColumn, nativeType: COLLATED } : collatedColumn;
  });
  const uniqueIndexes = isWritable && (await listUniqueIndexes(db, name, maxTimeMS));
  const definition = textCollation && ({ collation: options!.collation as CollationOptions } satisfies MongoDefinition);
  return {
    sourceName: name,
    name,
    columns,
    key: isWritable ? ['_id'] : [],
    ...(uniqueIndexes && { uniqueKeys: uniqueIndexes.map((index) => index.columns) }),
    isWritable,
    ...(definition && { definition }),
    ...(options?.capped && { isCapped: true }),
  };
}

function toColumn({ _id: name, types: sampledTypes, binary }: SampledField): Column {
  const types = sampledTypes.filter((type) => type !== 'null' && type !== 'undefined');
  const type = findCommonType(types.map((bsonType) => COLUMN_TYPE_BY_BSON_TYPE[bsonType] ?? 'Json'));
  const nativeType = types.length === 1 ? types[0] : undefined;
  return { name, type: type === 'Binary' && binary instanceof UUID ? 'Guid' : type, isNullable: true, nativeType };
}
