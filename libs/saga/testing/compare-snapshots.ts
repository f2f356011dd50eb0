import type { KeyedDocument } from '#connector';
import { stringifyJson } from '#json';
import type { RowDifferenceDto } from '../api/dto/saga-tests.dto.ts';
import type { DataSnapshot } from './data-snapshot.ts';
import { BUCKET_COUNT } from './row-hashes.ts';

const MAX_DIFFERENCES_PER_TABLE = 100;
/** Bounds the rows in memory to this share of `BUCKET_COUNT`. */
const BUCKETS_PER_PASS = 128;

type RowDifference = Pick<RowDifferenceDto, 'key' | 'before' | 'after'>;

/** Lists the rows that differ. Only the buckets whose checksums differ are read again. */
export async function compareSnapshots(before: DataSnapshot, after: DataSnapshot): Promise<RowDifferenceDto[]> {
  const differences: RowDifferenceDto[] = [];
  for (const [id, { dataSource, table }] of new Map([...before.tables, ...after.tables])) {
    const [first, second] = [before, after].map(({ tables }) => tables.get(id)?.checksums);
    const differsAt = (index: number): boolean => (first?.[index] ?? 0) !== (second?.[index] ?? 0);
    const buckets = [...Array(BUCKET_COUNT).keys()].filter(
      (bucket) => differsAt(2 * bucket) || differsAt(2 * bucket + 1),
    );
    let rows: RowDifference[] = [];
    while (buckets.length > 0 && rows.length < MAX_DIFFERENCES_PER_TABLE)
      rows = rows.concat(await compareBuckets(before, after, id, new Set(buckets.splice(0, BUCKETS_PER_PASS))));
    for (const row of sortByKey(rows.slice(0, MAX_DIFFERENCES_PER_TABLE)))
      differences.push({ dataSource, table, ...row });
  }
  return differences;
}

async function compareBuckets(
  before: DataSnapshot,
  after: DataSnapshot,
  id: string,
  buckets: ReadonlySet<number>,
): Promise<RowDifference[]> {
  const [beforeCounts, afterCounts] = await Promise.all([before.countRows(id, buckets), after.countRows(id, buckets)]);
  const decodeRows = (snapshot: DataSnapshot, rows: string[]): KeyedDocument[] =>
    rows.map((row) => snapshot.decodeRow(id, row));
  const removedRows = Map.groupBy(decodeRows(before, subtractRows(beforeCounts, afterCounts)), getRowIdentity);
  const differences: RowDifference[] = [];
  for (const row of decodeRows(after, subtractRows(afterCounts, beforeCounts))) {
    const previousFields = removedRows.get(getRowIdentity(row))?.pop()?.fields ?? null;
    // Different text can be the same value, as 10.5 and 10.50 are.
    if (stringifyJson(previousFields) !== stringifyJson(row.fields))
      differences.push({ key: row.key, before: previousFields, after: row.fields });
  }
  const missingRows = [...removedRows.values()].flat();
  return differences.concat(missingRows.map(({ key, fields }) => ({ key, before: fields, after: null })));
}

/** Lists each row as many times as it occurs more often in `rowCounts` than in `otherCounts`. */
function subtractRows(rowCounts: ReadonlyMap<string, number>, otherCounts: ReadonlyMap<string, number>): string[] {
  return [...rowCounts].flatMap(([row, count]) =>
    Array<string>(Math.max(count - (otherCounts.get(row) ?? 0), 0)).fill(row),
  );
}

/** A row without a key is identified by all its values. */
function getRowIdentity({ key, fields }: KeyedDocument): string {
  return stringifyJson(Object.keys(key).length > 0 ? key : fields);
}

function sortByKey(rows: RowDifference[]): RowDifference[] {
  const collator = new Intl.Collator('en', { numeric: true });
  const formatRow = ({ key, before, after }: RowDifference): string => stringifyJson([key, before, after]);
  return rows.sort((left, right) => collator.compare(formatRow(left), formatRow(right)));
}
