import { isJsonObject, type Json, type JsonObject } from '#json';

/**
 * Returns the rows of a document that stores a table other than as an array of objects: as `columns` and `data`, as an
 * array or an object for each column, or as an object for each key. Undefined for any other document.
 */
export function extractTableRows(document: JsonObject): Json[] | undefined {
  return extractSplitRows(document) ?? transposeArrays(document) ?? extractKeyedRows(document);
}

/** `{"columns": ["a"], "data": [[1], [2]]}` */
function extractSplitRows({ columns, data, index }: JsonObject): Json[] | undefined {
  if (!Array.isArray(columns) || !Array.isArray(data)) return undefined;
  if (!columns.every((name) => typeof name === 'string') || new Set(columns).size < columns.length) return undefined;
  if (!data.every((row) => Array.isArray(row) && row.length === columns.length)) return undefined;
  const rows = data.map((row) =>
    Object.fromEntries(columns.map((name, columnIndex) => [name, (row as Json[])[columnIndex]!])),
  );
  return Array.isArray(index) ? withKeyColumn(rows, index) : rows;
}

/** `{"a": [1, 2], "b": [3, 4]}` */
function transposeArrays(document: JsonObject): Json[] | undefined {
  const columns = Object.values(document);
  const [firstColumn] = columns;
  if (columns.length < 2 || !Array.isArray(firstColumn)) return undefined;
  if (!columns.every((values) => Array.isArray(values) && values.length === firstColumn.length)) return undefined;
  return Array.from(firstColumn.keys(), (rowIndex) => buildRow(document, rowIndex));
}

/** `{"a": {"0": 1, "1": 2}}`, which is the default of pandas, or `{"first": {"a": 1}, "second": {"a": 2}}`. */
function extractKeyedRows(document: JsonObject): Json[] | undefined {
  const members = Object.values(document);
  if (members.length === 0 || !members.every(isJsonObject)) return undefined;
  const innerKeys = Object.keys(members[0]!);
  const hasSameKeys = (member: JsonObject): boolean =>
    Object.keys(member).length === innerKeys.length && innerKeys.every((key) => Object.hasOwn(member, key));
  if (innerKeys.length === 0 || !members.every(hasSameKeys)) return undefined;
  if (innerKeys.every((key) => /^\d+$/.test(key))) {
    return withKeyColumn(
      innerKeys.map((key) => buildRow(document, key)),
      innerKeys,
    );
  }
  return members.length > 1 ? withKeyColumn(members, Object.keys(document)) : undefined;
}

function buildRow(columns: JsonObject, key: string | number): JsonObject {
  return Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, (values as JsonObject)[key]!]));
}

/** Adds each row's key as a column, unless the keys are only the row indexes. */
function withKeyColumn(rows: JsonObject[], keys: readonly Json[]): JsonObject[] {
  if (keys.every((key, index) => key === index || key === String(index))) return rows;
  let name = 'key';
  while (Object.hasOwn(rows[0] ?? {}, name)) name = `_${name}`;
  return rows.map((row, index) => ({ [name]: keys[index] ?? null, ...row }));
}
