import { open } from 'node:fs/promises';
import duckdb from '@duckdb/node-bindings';
import * as arrow from '@uwdata/flechette';
import { toDuckDbType, toSqlType } from '#tsql';
import type { ResultColumn } from '../core/result-columns.ts';
import { getValueName } from './staging.ts';
import { buildFiniteCheckSql } from './strict-casts.ts';
import type { QueryWorkspace } from './workspace.ts';

// DuckDB has the same layout as Arrow for validity masks and fixed-width values, so those buffers are used unchanged.

interface ColumnLayout {
  readonly type: arrow.DataType;
  /** The DuckDB type that the column is cast to. */
  readonly castType: string;
  readonly readBuffers: (vector: duckdb.Vector, length: number, validity?: Uint8Array) => Buffers;
}

interface Buffers {
  readonly values: Uint8Array;
  readonly offsets?: Int32Array;
}

const MESSAGE_PREFIX_BYTES = 8;
const END_OF_STREAM_BYTES = 8;
/** DuckDB's `string_t`: a length, and then either the bytes themselves or their first four and a pointer. */
const STRING_BYTES = 16;
const MAX_INLINE_BYTES = 12;

/**
 * Encodes the schema message that starts a stream. It is sent before the file of `writeArrow`, once the query's
 * `metadata` is known.
 */
export function encodeArrowSchema(metadata: { readonly columns: readonly ResultColumn[] }): Uint8Array {
  const fields = metadata.columns.map((column) => arrow.field(column.name, getColumnLayout(column).type));
  const schema = { fields, metadata: new Map([['kiwi', JSON.stringify(metadata)]]) };
  return arrow.tableToIPC(new arrow.Table(schema, []), { format: 'stream' })!.subarray(0, -END_OF_STREAM_BYTES);
}

/** Writes the rows of `relationSql` to `path` as an Arrow stream without its schema message. Returns the row count. */
export async function writeArrow(
  workspace: QueryWorkspace,
  relationSql: string,
  columns: readonly ResultColumn[],
  path: string,
): Promise<number> {
  const layouts = columns.map(getColumnLayout);
  const encodeStream = (getBatches: (layout: ColumnLayout, index: number) => arrow.Batch<unknown>[]): Uint8Array => {
    const namedColumns = layouts.map((layout, index): [string, arrow.Column<unknown>] => [
      columns[index]!.name,
      new arrow.Column(getBatches(layout, index), layout.type),
    ]);
    return arrow.tableToIPC(arrow.tableFromColumns(namedColumns), { format: 'stream' })!;
  };
  const emptyStream = encodeStream(() => []);
  const schemaBytes = MESSAGE_PREFIX_BYTES + Buffer.from(emptyStream).readInt32LE(4);
  const items = layouts.map(({ castType }, index) => {
    const value = `CAST(${getValueName(index)} AS ${castType})`;
    return ['float', 'double'].includes(columns[index]!.type) ? buildFiniteCheckSql(value) : value;
  });

  return workspace.useConnection(async (connection) => {
    const result = await connection.stream(`SELECT ${items.join(', ')} FROM ${relationSql}`);
    const file = await open(path, 'ax', 0o600);
    try {
      let rowCount = 0;
      for await (const chunk of result) {
        const stream = encodeStream((layout, index) => [
          toArrowBatch(duckdb.data_chunk_get_vector(chunk.chunk, index), chunk.rowCount, layout),
        ]);
        rowCount += chunk.rowCount;
        await file.appendFile(stream.subarray(schemaBytes, -END_OF_STREAM_BYTES));
        workspace.signal.throwIfAborted();
      }
      await file.appendFile(emptyStream.subarray(-END_OF_STREAM_BYTES));
      return rowCount;
    } finally {
      result.closeSync();
      await file.close();
    }
  });
}

function toArrowBatch(
  vector: duckdb.Vector,
  length: number,
  { type, readBuffers }: ColumnLayout,
): arrow.Batch<unknown> {
  const validity = (duckdb.vector_get_validity(vector, Math.ceil(length / 8)) as Uint8Array | null) ?? undefined;
  let nullCount = 0;
  for (let rowIndex = 0; validity && rowIndex < length; rowIndex++) if (!isBitSet(validity, rowIndex)) nullCount++;
  const buffers = readBuffers(vector, length, validity);
  return new arrow.Batch({ length, nullCount, type, validity: validity ?? new Uint8Array(), ...buffers });
}

function getColumnLayout(column: ResultColumn): ColumnLayout {
  const { MICROSECOND } = arrow.TimeUnit;
  const createFixedWidthLayout = (
    type: arrow.DataType,
    width: number,
    castType = toDuckDbType(toSqlType(column)),
  ): ColumnLayout => ({
    type,
    castType,
    readBuffers: (vector, length) => ({ values: duckdb.vector_get_data(vector, length * width) }),
  });
  switch (column.type) {
    case 'int':
      return createFixedWidthLayout(arrow.int32(), 4);
    case 'long':
      return createFixedWidthLayout(arrow.int64(), 8);
    case 'float':
      return createFixedWidthLayout(arrow.float32(), 4);
    case 'double':
      return createFixedWidthLayout(arrow.float64(), 8);
    case 'decimal':
      return createFixedWidthLayout(
        arrow.decimal128(column.precision!, column.scale!),
        16,
        `DECIMAL(38, ${column.scale})`,
      );
    case 'DateTime':
      return createFixedWidthLayout(arrow.timestamp(MICROSECOND, 'UTC'), 8);
    case 'Date':
      return createFixedWidthLayout(arrow.dateDay(), 4);
    case 'Time':
      return createFixedWidthLayout(arrow.timeMicrosecond(), 8);
    case 'bool':
      return { type: arrow.bool(), castType: 'BOOLEAN', readBuffers: readBooleanBuffers };
    case 'Binary':
      return { type: arrow.binary(), castType: 'BLOB', readBuffers: readStringBuffers };
    default:
      return { type: arrow.utf8(), castType: 'VARCHAR', readBuffers: readStringBuffers };
  }
}

function readBooleanBuffers(vector: duckdb.Vector, length: number): Buffers {
  const bytes = duckdb.vector_get_data(vector, length);
  const values = new Uint8Array(Math.ceil(length / 8));
  for (let rowIndex = 0; rowIndex < length; rowIndex++)
    if (bytes[rowIndex]) values[rowIndex >> 3]! |= 1 << (rowIndex & 7);
  return { values };
}

function readStringBuffers(vector: duckdb.Vector, length: number, validity?: Uint8Array): Buffers {
  const data = duckdb.vector_get_data(vector, length * STRING_BYTES);
  const view = new DataView(data.buffer, data.byteOffset, data.byteLength);
  const offsets = new Int32Array(length + 1);
  for (let rowIndex = 0; rowIndex < length; rowIndex++) {
    const size = !validity || isBitSet(validity, rowIndex) ? view.getUint32(rowIndex * STRING_BYTES, true) : 0;
    offsets[rowIndex + 1] = offsets[rowIndex]! + size;
  }
  const values = new Uint8Array(offsets[length]!);
  for (let rowIndex = 0; rowIndex < length; rowIndex++) {
    const start = offsets[rowIndex]!;
    const size = offsets[rowIndex + 1]! - start;
    const byteOffset = rowIndex * STRING_BYTES;
    if (size > MAX_INLINE_BYTES) {
      values.set(duckdb.vector_get_string_data(vector, rowIndex)!, start);
    } else {
      for (let byte = 0; byte < size; byte++) values[start + byte] = data[byteOffset + 4 + byte]!;
    }
  }
  return { values, offsets };
}

function isBitSet(bits: Uint8Array, index: number): boolean {
  return (bits[index >> 3]! & (1 << (index & 7))) !== 0;
}
