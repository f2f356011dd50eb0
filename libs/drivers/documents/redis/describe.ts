import { isUtf8 } from 'node:buffer';
import type { Column, ColumnType, TableDeclaration, TableSchema } from '#connector';
import { addDeclaredColumns, findCommonType, MAX_COLUMN_COUNT, SAMPLE_ROWS } from '../columns.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import { KEY_AND_FIELD_TYPE } from './storage-format.ts';
import { KeyPattern, toBuffer } from './keys.ts';
import { scanHashKeys } from './reader.ts';
import type { RedisCommand, RedisServer } from './server.ts';

const MAX_TABLE_COUNT = 100;

/** Returns one table for each key prefix up to the first colon. */
export async function discoverTables(server: RedisServer, deadline: number): Promise<TableSchema[]> {
  const samples = new Map<string, Buffer[]>();
  for await (const keys of scanHashKeys(server, '*:*', { deadline })) {
    for (const key of keys) {
      const name = /^([\w.-]+):/.exec(key.toString('latin1'))?.[1];
      if (name === undefined || name === RECEIPTS_TABLE) continue;
      if (!samples.has(name) && samples.size < MAX_TABLE_COUNT) samples.set(name, []);
      if ((samples.get(name)?.length ?? Infinity) < SAMPLE_ROWS) samples.get(name)!.push(key);
    }
  }
  const tables: TableSchema[] = [];
  for (const name of [...samples.keys()].sort()) {
    tables.push(await inferSchema(server, name, samples.get(name)!, deadline));
  }
  return tables;
}

/**
 * Returns the table for the key pattern `name`. If no key matches, the table exists only if it has declared columns.
 */
export async function describeTable(
  server: RedisServer,
  name: string,
  deadline: number,
  declaration?: TableDeclaration,
): Promise<TableSchema | undefined> {
  const pattern = KeyPattern.from(name, 'id');
  if (!pattern.buildKey('')) return undefined;
  const sample: Buffer[] = [];
  for await (const keys of scanHashKeys(server, pattern.glob, { deadline })) {
    if (sample.push(...keys.filter((key) => pattern.buildKey(pattern.extractId(key)))) >= SAMPLE_ROWS) break;
  }
  if (sample.length === 0 && !declaration?.columns?.length) return undefined;
  const schema = await inferSchema(server, name, sample, deadline, declaration?.identityColumn);
  return { ...schema, columns: addDeclaredColumns(schema.columns, declaration) };
}

async function inferSchema(
  server: RedisServer,
  table: string,
  keys: Buffer[],
  deadline: number,
  identity?: string,
): Promise<TableSchema> {
  const defaultPattern = KeyPattern.from(table, 'id');
  const ids = keys.map((key) => toBuffer(defaultPattern.extractId(key)));
  const types = new Map<string, Set<ColumnType>>();
  const nonIdFields = new Set<string>();
  const hashes = await server.sendCommands(
    deadline,
    keys.map((key): RedisCommand => ['HGETALL', key]),
  );
  for (const [rowIndex, fieldsAndValues = []] of (hashes as (Buffer[] | undefined)[]).entries()) {
    for (let index = 0; index < fieldsAndValues.length; index += 2) {
      const [name, value] = [fieldsAndValues[index]!.toString(), fieldsAndValues[index + 1]!];
      if (name !== '' && isUtf8(fieldsAndValues[index]!)) types.getOrInsert(name, new Set()).add(inferType(value));
      if (!value.equals(ids[rowIndex]!)) nonIdFields.add(name);
    }
  }
  // The key column must not shadow a field whose value differs from the id.
  const pattern = KeyPattern.from(
    table,
    [identity, 'id', '_key'].find((name) => name && !nonIdFields.has(name)) ?? '_key',
  );
  const idTypes = ids.map((id) => (inferType(id) === 'long' ? 'long' : 'string'));
  const nativeType = types.delete(pattern.column) && !nonIdFields.has(pattern.column) ? KEY_AND_FIELD_TYPE : undefined;
  const fields = [...types.keys()]
    .sort()
    .slice(0, MAX_COLUMN_COUNT)
    .map((name): Column => {
      const sampledTypes = types.get(name)!;
      return { name, type: sampledTypes.has('Binary') ? 'Binary' : findCommonType(sampledTypes), isNullable: true };
    });
  return {
    sourceName: pattern.sourceName,
    name: pattern.sourceName.replace(/:?\{[^{}]+\}(?=[^{}]*$)/, '') || pattern.column,
    columns: [{ name: pattern.column, type: findCommonType(idTypes), isNullable: false, nativeType }, ...fields],
    key: [pattern.column],
    uniqueKeys: [[pattern.column]],
    isWritable: true,
  };
}

/** Text counts as a number only if it round-trips, so a value with leading zeros stays a string. */
function inferType(bytes: Buffer): ColumnType {
  if (!isUtf8(bytes)) return 'Binary';
  const [, integerPart, fraction] = /^(0|-?[1-9]\d{0,17}|-0(?=\.))(\.\d{1,10})?$/.exec(bytes.toString()) ?? [];
  return integerPart === undefined ? 'string' : fraction ? 'decimal' : 'long';
}
