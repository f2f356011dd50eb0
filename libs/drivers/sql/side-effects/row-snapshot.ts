import type { Condition } from '#connector';
import { type Json, type JsonObject, stringifyJson } from '#json';
import { type ValueDecoder, decodeImage, type RowImage } from '../receipt-content.ts';
import type { ObservedTable } from './catalog.ts';
import type { ColumnFilter } from './trigger-analysis.ts';
import { isCastInvariant } from './variables.ts';
import { type IndirectWrite, isInsertOnly, type WriteGraph } from './write-graph.ts';

/** The maximum row count of a table that is read in full, for a statement whose rows cannot be predicted. */
export const MAX_UNFILTERED_ROWS = 2000;
const MAX_FILTERED_ROWS = 100_000;

/**
 * The distinct values in the changed rows of a table, by lowercase column name. The values of a missing column are
 * unknown.
 */
export type ColumnValues = Map<string, Map<string, Json>>;

export function addColumnValues(values: ColumnValues, row: JsonObject): ColumnValues {
  for (const [column, value] of Object.entries(row)) {
    values.getOrInsert(column.toLowerCase(), new Map()).set(stringifyJson(value), value);
  }
  return values;
}

/** The rows that the triggers of a write can change, locked and read at one point of the transaction. */
export class RowSnapshot {
  /** The row images, by table and then by the row's key. */
  readonly rows = new Map<string, Map<string, RowImage>>();
  /** The tables whose rows could not be read. */
  readonly unreadTables = new Set<string>();
  /** The conditions that each table was read with, as JSON. */
  readonly queries = new Map<string, Set<string>>();

  constructor(
    private readonly graph: WriteGraph,
    private readonly decode: ValueDecoder,
  ) {}

  /**
   * Reads the rows that the triggers' filters select given `values`, adds those rows' values to `values`, and repeats
   * until no new query results.
   */
  async load(values: Map<string, ColumnValues>): Promise<this> {
    // A row that a trigger inserts is not known beforehand, so the triggers that it fires have no filter.
    const insertTargets = new Set(
      this.graph.writes.filter(({ kinds }) => kinds.includes('insert')).map(({ target }) => target),
    );
    const [rootTable] = values.keys();
    const writes = this.graph.writes.filter((write) => !isInsertOnly(write));
    for (let hasMore = true; hasMore;) {
      hasMore = false;
      for (const write of writes) {
        const isUnpredictable =
          write.origin !== rootTable && insertTargets.has(write.origin) && write.events.includes('insert');
        const originValues = isUnpredictable ? new Map() : values.get(write.origin);
        const isOriginUnread = this.unreadTables.has(write.origin);
        if (!originValues && !isOriginUnread) continue;
        if (await this.loadTarget(write, isOriginUnread ? new Map() : originValues!, values)) hasMore = true;
      }
    }
    return this;
  }

  /** Reads the rows of one write's target table. Returns whether that took a new query. */
  private async loadTarget(
    { target, filters }: IndirectWrite,
    originValues: ColumnValues,
    values: Map<string, ColumnValues>,
  ): Promise<boolean> {
    const table = this.graph.tables.get(target);
    const conditions = table ? filters.flatMap((filter) => buildCondition(filter, table, originValues)) : [];
    const queries = this.queries.getOrInsert(target, new Set());
    const query = JSON.stringify(conditions);
    if (queries.has(query)) return false;
    queries.add(query);

    const images = await table?.lockRows(conditions, conditions.length > 0 ? MAX_FILTERED_ROWS : MAX_UNFILTERED_ROWS);
    if (!table || !images) return Boolean(this.unreadTables.add(target));
    const rows = this.rows.getOrInsert(target, new Map());
    const keyIndexes = table.key.map((name) => table.columns.findIndex((column) => column.name === name));
    const occurrences = new Map<string, number>();
    for (const image of images) {
      const key = JSON.stringify(keyIndexes.length > 0 ? keyIndexes.map((index) => image[index]) : image);
      // A table without a key can have equal rows.
      occurrences.set(key, (occurrences.get(key) ?? 0) + 1);
      rows.set(`${key}${occurrences.get(key)}`, image);
      addColumnValues(values.getOrInsert(target, new Map()), decodeImage(image, table.columns, this.decode));
    }
    return true;
  }
}

function buildCondition(
  { column, sources }: ColumnFilter,
  table: ObservedTable,
  originValues: ColumnValues,
): Condition[] {
  const name = table.columns.find((candidate) => candidate.name.toLowerCase() === column)?.name;
  const lists = sources.map((source) => {
    if ('constant' in source) return [source.constant];
    const values = originValues.get(source.column)?.values().toArray();
    return !source.isCast || values?.every(isCastInvariant) ? values : undefined;
  });
  if (name === undefined || !lists.every((list) => list !== undefined)) return [];
  return [{ column: name, operator: 'in', value: lists.flat().filter((value) => value !== null) }];
}
