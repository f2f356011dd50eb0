import type { Column, ColumnType } from '#connector';
import { isJsonNumber, type Json, type JsonObject } from '#json';
import { findCommonType, MAX_COLUMN_COUNT } from '../documents/columns.ts';

/** Returns a column for each member name in `rows`, without regard to case. */
export function inferColumns(rows: readonly JsonObject[]): Column[] {
  const columnsByName = new Map<string, { name: string; types: Set<ColumnType> }>();
  for (const [name, value] of rows.flatMap((row) => Object.entries(row))) {
    const column = columnsByName.get(name.toLowerCase()) ?? { name, types: new Set() };
    columnsByName.set(name.toLowerCase(), column);
    if (value !== null) column.types.add(inferType(value));
  }
  return [...columnsByName.values()].slice(0, MAX_COLUMN_COUNT).map(({ name, types }) => {
    // An inferred decimal has a scale of 10, which cannot hold every double, so `double` takes precedence.
    const type = findCommonType([...types].filter((sampledType) => sampledType !== 'decimal' || !types.has('double')));
    return { name, type, isNullable: true };
  });
}

function inferType(value: Json): ColumnType {
  if (!isJsonNumber(value)) return typeof value === 'string' ? 'string' : typeof value === 'boolean' ? 'bool' : 'Json';
  const text = String(value);
  if (/^-?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)) return 'long';
  return /^-?\d{1,28}(\.\d{1,10})?$/.test(text) ? 'decimal' : 'double';
}
