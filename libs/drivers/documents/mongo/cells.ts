import { BSON, type Document } from 'mongodb';
import type { RowImage } from '../change-format.ts';
import { createStepFailure } from '../../base/errors.ts';

// A cell is a value's BSON type and bytes, in base64. A parsed document would be lossy: JavaScript reorders fields with
// numeric names, and has one type for all of BSON's numeric types.

const FIELD_NAME = Buffer.from('v\0');
const LOSSLESS_OPTIONS = { promoteValues: false, bsonRegExp: true };
const LOSSLESS_TYPES: number[] = (['string', 'objectId', 'bool', 'null', 'int', 'long'] as const).map(
  (name) => BSON.BSONType[name],
);
const EMPTY_TIMESTAMP = encodeBsonCell(new BSON.Timestamp({ t: 0, i: 0 }));

export function toRowImage(document: Uint8Array): Map<string, string> {
  const bytes = Buffer.from(document.buffer, document.byteOffset, document.length);
  const image = new Map<string, string>();
  for (const [type, nameOffset, nameLength, valueOffset, length] of BSON.onDemand.parseToElements(bytes)) {
    // The type byte temporarily replaces the name's terminating NUL, which avoids a copy of every value.
    bytes[valueOffset - 1] = type;
    image.set(
      bytes.toString('utf8', nameOffset, nameOffset + nameLength),
      bytes.toString('base64', valueOffset - 1, valueOffset + length),
    );
    bytes[valueOffset - 1] = 0;
  }
  return image;
}

export function encodeBsonCell(value: unknown): string {
  return toRowImage(BSON.serialize({ v: value }, { ignoreUndefined: false })).get('v')!;
}

/** Returns the BSON type number of `cell`. */
export function getBsonType(cell: string): number {
  return Buffer.from(cell.slice(0, 4), 'base64')[0]!;
}

export function decodeBsonCell(cell: string, options: BSON.DeserializeOptions): unknown {
  const bytes = Buffer.from(cell, 'base64');
  const document = Buffer.concat([Buffer.alloc(4), bytes.subarray(0, 1), FIELD_NAME, bytes.subarray(1), Buffer.of(0)]);
  document.writeInt32LE(document.length);
  return BSON.deserialize(document, options).v;
}

/** Returns a value that the MongoDB driver serializes to exactly the bytes of `cell`. */
export function toWritableValue(cell: string): unknown {
  const type = getBsonType(cell);
  if (type !== BSON.BSONType.object && type !== BSON.BSONType.array) return decodeBsonCell(cell, LOSSLESS_OPTIONS);
  const members = [...toRowImage(Buffer.from(cell, 'base64').subarray(1))];
  if (type === BSON.BSONType.array) return members.map(([, member]) => toWritableValue(member));
  return new Map(members.map(([name, member]) => [name, toWritableValue(member)]));
}

export function toDocument(image: RowImage): Document {
  const document = new Map<string, unknown>();
  for (const [field, cell] of image) {
    if (cell === EMPTY_TIMESTAMP) {
      throw createStepFailure(
        `The field "${field}" holds Timestamp(0, 0), which MongoDB replaces when the document is written.`,
      );
    }
    document.set(field, toWritableValue(cell));
    if (LOSSLESS_TYPES.includes(getBsonType(cell)) || encodeBsonCell(document.get(field)) === cell) continue;
    throw createStepFailure(
      `The field "${field}" holds a deprecated kind of BSON value, which could not be written back.`,
    );
  }
  return document;
}
