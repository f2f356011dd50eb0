import { type Assignment, findByName, isUniqueKey } from '#connector';
import { appendPointer, suggestClosestName } from '#errors';
import { isJsonObject, type Json, type JsonObject, stringifyJson } from '#json';
import type { Table } from '../../model/catalog-view.ts';
import type { UpsertStep } from '../../model/request.ts';
import { isIndirect } from '../../references/reference.ts';
import { type ReferenceResolver, UNRESOLVED } from '../../references/resolver.ts';
import { resolveAssignments } from '../database/assignments.ts';
import { resolveRows } from '../database/payload.ts';
import { createTableWriteOperation, isUndoneAutomatically } from '../database/table-write.ts';
import type { WriteTarget } from '../database/write-target.ts';

export const upsertOperation = createTableWriteOperation<UpsertStep>({
  tableWriteKind: 'upsert',
  actionFields: ['payload', 'conflictColumns', 'setClauses'],
  buildActionCommand(step, resolver, target) {
    const table = target.table!;
    const isSupported = checkSource(resolver, target);
    const conflictColumns = isSupported ? resolveConflictColumns(resolver, table, step.conflictColumns) : [];
    const rows = resolveRows(resolver, table, step.payload);
    if (conflictColumns.length > 0) checkConflictValues(resolver, step.payload, rows, conflictColumns);
    const set = step.setClauses && resolveAssignments(resolver, table, step.setClauses, { mayBeEmpty: true });
    checkAssignments(resolver, step, set ?? [], [...conflictColumns, ...table.schema.key]);
    const undoable = isUndoneAutomatically(step);
    return { kind: 'upsert', table: table.schema, undoable, rows: rows.map((row) => row ?? {}), conflictColumns, set };
  },
});

function checkSource(resolver: ReferenceResolver, { source, writer }: WriteTarget): boolean {
  if (writer.supportsUpsert) return true;
  const detail = `Source "${source.name}" does not write in transactions, so an upsert on it would not be atomic.`;
  const hint = 'MongoDB and Redis need "receipts": true. Elsewhere, use an "update" and an "insert" with "when".';
  resolver.addIssue('READ_ONLY_TABLE', '/operation', detail, hint);
  return false;
}

/** Returns the columns in the catalog's letter case, or none after it has reported an issue. */
function resolveConflictColumns(
  resolver: ReferenceResolver,
  { name: tableName, schema }: Table,
  names: readonly string[] | undefined,
): readonly string[] {
  const priorIssueCount = resolver.issues.length;
  const columns = (names ?? schema.key).map((name, index) => {
    const column = findByName(schema.columns, name);
    if (column) return column.name;
    const pointer = names ? `/conflictColumns/${index}` : '/table';
    resolver.addIssue('UNKNOWN_COLUMN', pointer, `Table "${tableName}" has no column "${name}".`, () =>
      suggestClosestName(name, schema.columns),
    );
    return name;
  });
  if (resolver.issues.length > priorIssueCount) return [];
  const { uniqueKeys } = schema;
  const isDistinct = columns.length > 0 && new Set(columns).size === columns.length;
  // The writer checks the constraint again, also for a table that was registered without its unique keys.
  if (isDistinct && (!uniqueKeys || isUniqueKey(uniqueKeys, columns))) return columns;

  const keyList = [...new Set(uniqueKeys?.map((key) => `(${key.join(', ')})`))].join(', ');
  const hint =
    (keyList ? `Set "conflictColumns" to one of ${keyList}. Or create` : 'Create') +
    ` a unique constraint, and PUT /api/capabilities/${tableName} to record it.`;
  const detail = isDistinct
    ? `Table "${tableName}" has no unique constraint on (${columns.join(', ')}), so the upsert would not be atomic.`
    : '"conflictColumns", by default the key, must name at least one column, and each only once.';
  resolver.addIssue('INVALID_FIELD', '/conflictColumns', detail, hint);
  return [];
}

/** Reports rows that `conflictColumns` do not identify. Only the source can tell which texts its collation equates. */
function checkConflictValues(
  resolver: ReferenceResolver,
  payload: Json,
  rows: readonly (JsonObject | undefined)[],
  conflictColumns: readonly string[],
): void {
  const indexesByValues = new Map<string, number>();
  for (const [index, row] of rows.entries()) {
    if (!row) continue;
    const pointer = Array.isArray(payload) ? `/payload/${index}` : '/payload';
    const values = conflictColumns.map((column) => (Object.hasOwn(row, column) ? row[column]! : null));
    const invalidIndex = values.findIndex((value) => value === null || Array.isArray(value) || isJsonObject(value));
    if (invalidIndex >= 0) {
      const detail = `Row ${index} of the payload needs a non-null scalar in the conflict column "${conflictColumns[invalidIndex]}".`;
      const hint = 'NULL matches no row. Give a value, or name other "conflictColumns".';
      resolver.addIssue('INVALID_FIELD', pointer, detail, hint);
    } else if (!values.includes(UNRESOLVED)) {
      const firstIndex = indexesByValues.getOrInsert(stringifyJson(values), index);
      if (firstIndex === index) continue;
      const detail = `Rows ${firstIndex} and ${index} of the payload have the same (${conflictColumns.join(', ')}).`;
      resolver.addIssue('INVALID_FIELD', pointer, detail, 'Merge the rows, or upsert them one by one with "forEach".');
    }
  }
}

function checkAssignments(
  resolver: ReferenceResolver,
  { setClauses = {} }: UpsertStep,
  set: readonly Assignment[],
  identifyingColumns: readonly string[],
): void {
  for (const [index, { column }] of set.entries()) {
    if (!identifyingColumns.includes(column)) continue;
    const pointer = isIndirect(setClauses)
      ? '/setClauses'
      : appendPointer('/setClauses', Object.keys(setClauses)[index]!);
    const detail = `An upsert cannot set "${column}", which identifies the row.`;
    resolver.addIssue('INVALID_FIELD', pointer, detail, 'Change it in an "update" step.');
  }
}
