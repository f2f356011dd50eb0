import { crc32 } from 'node:zlib';
import roaring from 'roaring-wasm';
import { createPathOutsideTableError } from '../errors.ts';
import type { TableDirectory } from './table-directory.ts';

export interface DeletionVector {
  readonly storageType: 'u' | 'i' | 'p';
  readonly pathOrInlineDv: string;
  readonly offset?: number | null;
  readonly sizeInBytes: number;
  readonly cardinality: number;
}

const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#';
const PORTABLE_MAGIC = 1681511377;
const ENCODED_UUID_LENGTH = 20;

/** Returns the positions of the rows that `vector` deletes from its data file. */
export async function readDeletedPositions(directory: TableDirectory, vector: DeletionVector): Promise<Uint32Array> {
  const bytes = await readVectorBytes(directory, vector);
  if (bytes.readUInt32LE() !== PORTABLE_MAGIC) throw new Error('a deletion vector has an unknown form');
  if (vector.cardinality === 0) return new Uint32Array();
  // Skips the magic number, the bitmap count and the first bitmap's key. Only rows past 2^32 need a second bitmap.
  const bitmap = roaring.RoaringBitmap32.deserialize(bytes.subarray(16), 'portable');
  const positions = bitmap.toUint32Array();
  bitmap.dispose();
  if (positions.length !== vector.cardinality)
    throw new Error("a deletion vector's cardinality does not match its bitmap");
  return positions;
}

async function readVectorBytes(
  directory: TableDirectory,
  { storageType, pathOrInlineDv, offset, sizeInBytes }: DeletionVector,
): Promise<Buffer> {
  if (storageType === 'i') return decodeZ85(pathOrInlineDv).subarray(0, sizeInBytes);
  if (storageType !== 'u') throw createPathOutsideTableError(pathOrInlineDv);
  const prefix = pathOrInlineDv.slice(0, -ENCODED_UUID_LENGTH) || '.';
  const id = decodeZ85(pathOrInlineDv.slice(-ENCODED_UUID_LENGTH)).toString('hex');
  const name = `deletion_vector_${id.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}.bin`;
  // Each vector in the file has its size before it and its checksum after it.
  const start = (offset ?? 1) + 4;
  const framedBytes = await directory.readRange(`${prefix}/${name}`, start, sizeInBytes + 4);
  const bytes = framedBytes.subarray(0, sizeInBytes);
  if (crc32(bytes) !== framedBytes.readUInt32BE(sizeInBytes)) throw new Error('a deletion vector fails its checksum');
  return bytes;
}

function decodeZ85(text: string): Buffer {
  const groups = text.match(/.{5}/g) ?? [];
  const bytes = Buffer.alloc(4 * groups.length);
  for (const [index, group] of groups.entries()) {
    bytes.writeUInt32BE(
      group.split('').reduce((value, digit) => value * 85 + Z85.indexOf(digit), 0),
      4 * index,
    );
  }
  return bytes;
}
