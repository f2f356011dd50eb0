import { hash } from 'node:crypto';
import { isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from '#json';

/** Returns a digest of the rows in a conflict's `details`. It depends on neither key order nor number formatting. */
export function computeConflictDigest({ table, rowCount, rows, otherTables }: JsonObject = {}): string {
  const normalizedRows = sortKeys(parseJson(stringifyJson({ table, rowCount, rows, otherTables })));
  return hash('sha256', stringifyJson(normalizedRows), 'base64url');
}

function sortKeys(value: Json): Json {
  if (Array.isArray(value)) return value.map(sortKeys);
  if (!isJsonObject(value)) return value;
  return Object.keys(value)
    .sort()
    .map((key) => ({ [key]: sortKeys(value[key]!) }));
}
