import {
  type TableChange,
  type EncodedColumn,
  type RowImage,
  projectRows,
  type TableDiff,
} from '../receipt-content.ts';
import type { ObservedTable } from './catalog.ts';
import { type IndirectWrite, isInsertOnly } from './write-graph.ts';

type RowsByKey = ReadonlyMap<string, RowImage>;

/**
 * Compares two snapshots of a table, excluding the rows of the step's own `changes` and database-maintained columns.
 */
export function diffTable(
  table: ObservedTable,
  writes: readonly IndirectWrite[],
  changes: readonly TableChange[],
  beforeRows: RowsByKey,
  afterRows: RowsByKey,
): TableDiff {
  const names = table.columns.map(({ name }) => name);
  const columns = listComparedColumns(table, writes).map(({ name, codec }): EncodedColumn => ({
    name,
    codec,
  }));
  const indexes = columns.map(({ name }) => names.indexOf(name));
  const narrowImage = (image?: RowImage): RowImage | null =>
    image ? indexes.map((index) => image[index] ?? null) : null;
  const isOwnRow = createOwnRowTest(table, changes);
  const isEventTime = columns.map(({ name }) =>
    writes.some(({ assignments }) => assignments?.get(name.toLowerCase()) === 'eventTime'),
  );
  // An event time counts as changed only where it becomes, or stops being, null.
  const keepEventTimes = (before: RowImage | null, after: RowImage | null): RowImage | null =>
    after && after.map((cell, index) => (isEventTime[index] && cell !== null ? (before?.[index] ?? cell) : cell));

  // A table without a key that has one row, such as a table of totals, still has that row after an update.
  const isSingleRow = table.key.length === 0 && beforeRows.size === 1 && afterRows.size === 1;
  const pairs = isSingleRow
    ? [[...beforeRows.values(), ...afterRows.values()]]
    : [...new Set([...beforeRows.keys(), ...afterRows.keys()])].map((key) => [beforeRows.get(key), afterRows.get(key)]);
  const rows = pairs
    .filter(([before, after]) => !isOwnRow((before ?? after)!))
    .map(([before, after]) => ({ before: narrowImage(before), after: narrowImage(after) }))
    .map(({ before, after }) => ({ before, after: keepEventTimes(before, after) }))
    .filter(({ before, after }) => JSON.stringify(before) !== JSON.stringify(after));
  return { table: table.sql, key: table.key, columns, rows };
}

/**
 * Lists the columns to compare. A column that no statement assigns changes only through the table's own triggers, so it
 * counts as database-maintained.
 */
function listComparedColumns(table: ObservedTable, writes: readonly IndirectWrite[]): ObservedTable['columns'] {
  const comparesAll = table.key.length === 0 || writes.some((write) => isInsertOnly(write) || !write.assignments);
  return table.columns.filter(({ name, isGenerated, isAutoUpdated }) => {
    if (table.key.includes(name)) return true;
    const kinds = writes.flatMap(({ assignments }) => assignments?.get(name.toLowerCase()) ?? []);
    if (kinds.length > 0) return kinds.some((kind) => kind !== 'timestamp');
    return comparesAll && !isGenerated && !isAutoUpdated;
  });
}

function createOwnRowTest(table: ObservedTable, changes: readonly TableChange[]): (image: RowImage) => boolean {
  const names = table.columns.map(({ name }) => name);
  const tests = changes
    .filter((change) => change.table === table.sql && change.key.length > 0)
    .map(({ key, columns, rows, before = [] }) => {
      const keys = new Set(projectRows([...rows, ...before], columns, key).map((values) => JSON.stringify(values)));
      const indexes = key.map((name) => names.indexOf(name));
      return (image: RowImage): boolean => keys.has(JSON.stringify(indexes.map((index) => image[index])));
    });
  return (image) => tests.some((isOwnRow) => isOwnRow(image));
}
