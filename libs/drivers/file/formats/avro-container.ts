import { constants, crc32, inflateRawSync, zstdDecompressSync } from 'node:zlib';
import avro from 'avsc';
import snappy from 'snappyjs';
import { assertUnpackedSize, createUnsupportedFeatureError, quoteExcerpt } from '../errors.ts';
import { createAvroType } from './avro-types.ts';

// avsc's container decoder is not used, because it accepts a truncated file without an error.

const SYNC_MARKER_TYPE = { type: 'fixed', name: 'Sync', size: 16 } as const;
const HEADER_TYPE = createRecordType({
  magic: { type: 'fixed', name: 'Magic', size: 4 },
  meta: { type: 'map', values: 'bytes' },
  sync: SYNC_MARKER_TYPE,
});
const BLOCK_TYPE = createRecordType({ count: 'long', data: 'bytes', sync: SYNC_MARKER_TYPE });
const MAX_BLOCK_BYTES = 1 << 30;
/** By default, zlib rejects Zstandard data that was compressed with a window of over 128 MiB. */
const LONG_WINDOW = { [constants.ZSTD_d_windowLogMax]: Math.log2(MAX_BLOCK_BYTES) };

type Codec = (data: Buffer, maxOutputLength: number) => Uint8Array;

const CODECS = new Map<string, Codec>([
  ['null', (data) => data],
  ['deflate', (data, maxOutputLength) => inflateRawSync(data, { maxOutputLength })],
  ['zstandard', (data, maxOutputLength) => zstdDecompressSync(data, { maxOutputLength, params: LONG_WINDOW })],
  [
    'snappy',
    (data) => {
      const decompressedData = snappy.uncompress(data.subarray(0, -4), MAX_BLOCK_BYTES);
      if (crc32(decompressedData) !== data.readUInt32BE(data.length - 4)) throw new Error('a block fails its checksum');
      return decompressedData;
    },
  ],
]);

interface AvroFile<T> {
  readonly type: avro.Type;
  readonly blocks: AsyncIterable<T[]>;
}

/** Reads the header of an Avro object container file, and returns its type and an iterator over its blocks. */
export async function openAvro<T>(chunks: AsyncIterable<Buffer>, maxUnpackedBytes: number): Promise<AvroFile<T>> {
  const input = new AvroInput(chunks[Symbol.asyncIterator]());
  const header = await input.readValue<{ magic: Buffer; meta: Record<string, Buffer>; sync: Buffer }>(HEADER_TYPE);
  if (header?.magic.toString() !== 'Obj\x01') throw new Error('it has no Avro header');
  const codec = String(header.meta['avro.codec'] ?? 'null');
  const decompress = CODECS.get(codec);
  if (!decompress) throw createUnsupportedFeatureError(`the Avro codec ${quoteExcerpt(codec)}`);
  const type = createAvroType(JSON.parse(String(header.meta['avro.schema'])) as avro.Schema);

  async function* readBlocks(): AsyncIterable<T[]> {
    let unpackedBytes = 0;
    for (let block; (block = await input.readValue<{ count: number; data: Buffer; sync: Buffer }>(BLOCK_TYPE));) {
      if (!block.sync.equals(header!.sync)) throw new Error('a block does not end in the sync marker');
      const { buffer, byteOffset, length } = decompressBlock(block.data, decompress!, maxUnpackedBytes);
      // A record of only nulls has no bytes, so each record counts as at least one.
      assertUnpackedSize(maxUnpackedBytes, (unpackedBytes += Math.max(length, block.count)));
      yield decodeRecords(Buffer.from(buffer, byteOffset, length), block.count, type);
    }
  }
  return { type, blocks: readBlocks() };
}

/** Decompresses `data` with a bounded output size, because four bytes of Zstandard can expand to 128 KiB. */
function decompressBlock(data: Buffer, decompress: Codec, maxUnpackedBytes: number): Uint8Array {
  const maxOutputBytes = Math.min(maxUnpackedBytes, MAX_BLOCK_BYTES);
  try {
    return decompress(data, maxOutputBytes);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE') throw error;
    assertUnpackedSize(maxUnpackedBytes, maxOutputBytes + 1);
    throw new Error(`a block unpacks to more than ${MAX_BLOCK_BYTES} bytes`, { cause: error });
  }
}

function decodeRecords<T>(data: Buffer, count: number, type: avro.Type): T[] {
  const records: T[] = [];
  let position = 0;
  while (records.length < count && position >= 0) {
    const { value, offset } = type.decode(data, position);
    records.push(value as T);
    position = offset;
  }
  if (position !== data.length) throw new Error("a block's record count does not match its data");
  return records;
}

class AvroInput {
  private pendingBytes = Buffer.alloc(0);

  constructor(private readonly chunks: AsyncIterator<Buffer>) {}

  /** Decodes the next value of `type`. Returns undefined at the end of the file. */
  async readValue<T>(type: avro.Type): Promise<T | undefined> {
    for (;;) {
      const { value, offset } =
        this.pendingBytes.length > 0 ? type.decode(this.pendingBytes) : { value: undefined, offset: -1 };
      if (offset >= 0) {
        this.pendingBytes = this.pendingBytes.subarray(offset);
        return value as T;
      }
      if (await this.growBuffer()) continue;
      if (this.pendingBytes.length > 0) throw new Error('it is truncated');
      return undefined;
    }
  }

  /** Doubles the buffer, which keeps copying linear in a block's size. Returns false at the end of the file. */
  private async growBuffer(): Promise<boolean> {
    const newChunks: Buffer[] = [];
    for (let size = 0; size <= this.pendingBytes.length; size += newChunks.at(-1)!.length) {
      const chunk = await this.chunks.next();
      if (chunk.done) break;
      newChunks.push(chunk.value);
    }
    this.pendingBytes = Buffer.concat([this.pendingBytes, ...newChunks]);
    return newChunks.length > 0;
  }
}

function createRecordType(fields: Record<string, avro.Schema>): avro.Type {
  return avro.Type.forSchema({
    type: 'record',
    name: 'Part',
    fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
  });
}
