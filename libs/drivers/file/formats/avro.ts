import { createReadStream } from 'node:fs';
import avro from 'avsc';
import { isJsonObject, stringifyJson } from '#json';
import type { Row, Workspace } from '../convert/workspace.ts';
import type { Cells, LayoutOptions, UploadedFile } from '../tables.ts';
import { openAvro } from './avro-container.ts';
import { getAvroDuckType, unwrapUnion } from './avro-types.ts';
import { writeTypedCells } from './parquet.ts';

export async function readAvro(workspace: Workspace, file: UploadedFile, { isLegacy }: LayoutOptions): Promise<Cells> {
  const { type, blocks } = await openAvro<Record<string, unknown>>(createReadStream(file.path), file.maxUnpackedBytes);
  const isRecord = type instanceof avro.types.RecordType;
  const columns = (isRecord ? type.fields : [{ name: 'value', type }]).map((field) => ({
    name: field.name,
    duckType: getAvroDuckType(field.type, isLegacy),
  }));
  const unwrap = isLegacy ? (value: unknown): unknown => value : unwrapUnion;
  async function* readRows(): AsyncIterable<Row[]> {
    for await (const records of blocks) {
      yield records.map((record) =>
        columns.map(({ name, duckType }) => {
          const value = unwrap(isRecord ? record[name] : record);
          return value !== null && duckType === 'JSON'
            ? stringifyJson(toJsonValue(value, unwrap))
            : formatAvroValue(value);
        }),
      );
    }
  }
  const { relation } = await workspace.loadRows(readRows(), columns.length);
  const items = columns.map(({ duckType = 'VARCHAR' }, index) => `CAST(c${index} AS ${duckType}) AS c${index}`);
  const names = columns.map(({ name }) => name);
  const { fields } = await writeTypedCells(workspace, `SELECT ${items.join(', ')} FROM ${relation}`, names);
  return {
    fields: fields.map((field, index) =>
      columns[index]!.duckType ? field : { ...field, duckType: undefined, hasFractions: true },
    ),
  };
}

/** Returns the text that DuckDB casts to `value`. */
export function formatAvroValue(value: unknown): string | null {
  if (value === null) return null;
  return Buffer.isBuffer(value) ? value.toString('hex').replace(/../g, '\\x$&') : (value as number).toString();
}

function toJsonValue(value: unknown, unwrap: (value: unknown) => unknown): unknown {
  const convertItem = (item: unknown): unknown => toJsonValue(unwrap(item), unwrap);
  if (Buffer.isBuffer(value)) return value.toString('base64');
  if (Array.isArray(value)) return value.map(convertItem);
  if (isJsonObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, convertItem(item)]));
  return typeof value === 'number' && !Number.isFinite(value) ? String(value) : value;
}
