import type { Condition } from '#connector';
import type { TableCommand } from '../../base/commands.ts';
import {
  type TableChange,
  type ValueDecoder,
  decodeImage,
  type EncodedColumn,
  type RowImage,
  type SideEffects,
  type TableDiff,
} from '../receipt-content.ts';
import { ALL_TABLES, type ObservedTable, type TriggerCatalog, type WriteCounts, type WriteKind } from './catalog.ts';
import { addColumnValues, type ColumnValues, RowSnapshot } from './row-snapshot.ts';
import { diffTable } from './table-diff.ts';
import { type IndirectWrite, INVERSE_KINDS, isInsertOnly, WriteGraph } from './write-graph.ts';

/** Stands for the tables that a trigger writes to, where the source's user may not read the trigger. */
export const HIDDEN_TABLE = "(a table written by a trigger that the source's user cannot read)";
const MAX_ROOT_ROWS = 100_000;

/**
 * Records what triggers change during one write or undo. Beforehand, the monitor locks and reads the rows that the
 * triggers' statements can affect, and afterwards it reads them again. The database's row counts cover the other rows.
 */
export class SideEffectMonitor {
  private readonly values = new Map<string, ColumnValues>();
  private before!: RowSnapshot;
  private countsBefore!: Map<string, WriteCounts>;
  private counts?: Map<string, WriteCounts>;
  /** Set for the undo of a delete, which can update its own rows to correct them. */
  private correctsRows = false;

  private constructor(
    private readonly catalog: TriggerCatalog,
    private readonly decode: ValueDecoder,
    private readonly graph: WriteGraph,
    private readonly root: ObservedTable,
    /** What the monitored statements do to `root`. */
    private readonly event: WriteKind,
  ) {
    this.values.set(root.sql, new Map());
  }

  /** Returns undefined if no trigger of the write or of its undo can write. It reads the catalog and locks no row. */
  static async create(
    catalog: TriggerCatalog,
    decode: ValueDecoder,
    { table, kind }: Pick<TableChange, 'table' | 'kind'>,
    phase: 'write' | 'undo',
  ): Promise<SideEffectMonitor | undefined> {
    const graph = await WriteGraph.build(catalog, table, kind);
    const root = graph.tables.get(table);
    if (!root || graph.isEmpty) return undefined;
    return new SideEffectMonitor(catalog, decode, graph, root, phase === 'undo' ? INVERSE_KINDS[kind] : kind);
  }

  async startWrite(commands: readonly TableCommand[]): Promise<void> {
    for (const command of commands) await this.predictValues(command);
    await this.start();
  }

  /** Takes the snapshot before an undo. `changes` are those of the write, starting with its own table. */
  async startUndo(changes: readonly TableChange[]): Promise<void> {
    this.addChangedValues(changes);
    this.correctsRows = this.event === 'insert';
    if (this.event === 'update') {
      const values = this.values.get(this.root.sql)!;
      const toCondition = (column: string): Condition => ({
        column,
        operator: 'in',
        value: values.get(column.toLowerCase())?.values().toArray() ?? [],
      });
      await this.addRootRows(changes[0]!.key.map(toCondition));
    }
    await this.start();
  }

  /**
   * Takes the second snapshot, and returns the side effects. They exclude `changes`, which the undo restores and
   * verifies itself.
   */
  async finish(changes: readonly TableChange[]): Promise<SideEffects> {
    const counts = subtractCounts(await this.countWrites(), this.countsBefore);
    this.counts = counts;
    await this.catalog.stopCounting?.();
    this.addChangedValues(changes);
    const after = await new RowSnapshot(this.graph, this.decode).load(this.values);
    const unverifiedTables = new Set<string>();
    const diffs: TableDiff[] = [];
    for (const [name, afterRows] of after.rows) {
      const beforeRows = this.before.rows.get(name) ?? new Map<string, RowImage>();
      const writes = this.graph.writes.filter(({ target }) => target === name);
      const diff = diffTable(this.graph.tables.get(name)!, writes, changes, beforeRows, afterRows);
      // Without a statement that inserts, a new row was committed by another transaction, or was not predicted.
      const mayInsert = writes.some(({ kinds }) => kinds.includes('insert')) && counts.get(name)?.inserted !== 0;
      const rows = diff.rows.filter(({ before }) => before || mayInsert);
      const wasPredicted = after.queries.get(name)!.isSubsetOf(this.before.queries.get(name) ?? new Set());
      if (rows.length < diff.rows.length && !wasPredicted) unverifiedTables.add(name);
      if (this.before.unreadTables.has(name) || after.unreadTables.has(name)) continue;
      if (rows.length > 0) diffs.push({ ...diff, rows });
    }
    for (const name of await this.listUnverifiedTables(changes, after, counts, diffs)) unverifiedTables.add(name);
    return { diffs, appends: this.listAppends(changes, counts, diffs), unverifiedTables: [...unverifiedTables] };
  }

  /** Lists the writes that triggers can make for the monitored statements. */
  listTriggerWrites(): IndirectWrite[] {
    const writes = this.graph.listReachableWrites(this.root.sql, this.event);
    // The undo of a delete also inserts the rows that cascaded.
    const cascadeWrites = this.event === 'insert' ? this.graph.writes.filter(({ isCascade }) => isCascade) : [];
    const restoredWrites = cascadeWrites.flatMap(({ target, kinds }) =>
      this.graph.listReachableWrites(target, INVERSE_KINDS[kinds[0]!]),
    );
    return [...writes, ...restoredWrites].filter(({ isCascade }) => !isCascade);
  }

  /** After `finish`: false if the database's counts show that no row of `table` was updated or deleted. */
  mayHaveModified(table: string): boolean {
    return this.counts?.get(table)?.modified !== 0;
  }

  private async start(): Promise<void> {
    this.before = await new RowSnapshot(this.graph, this.decode).load(this.values);
    this.countsBefore = await this.countWrites();
  }

  private countWrites(): Promise<Map<string, WriteCounts>> {
    return this.catalog.countWrites([...this.graph.tables].flatMap(([name, table]) => (table ? [name] : [])));
  }

  private async predictValues(command: TableCommand): Promise<void> {
    const values = this.values.get(this.root.sql)!;
    if (command.kind === 'insert') {
      // No existing row refers to a key that the database has yet to generate.
      for (const column of this.root.key) values.set(column.toLowerCase(), new Map());
      for (const row of command.rows) addColumnValues(values, row);
    } else if ((await this.addRootRows(command.where)) && command.kind === 'update') {
      const setAssignments = command.set.filter(({ operator }) => operator === 'set');
      addColumnValues(values, Object.fromEntries(setAssignments.map(({ column, value }) => [column, value])));
    }
  }

  /**
   * Adds the column values of the root table's rows that match `conditions`. Returns whether the rows could be read.
   */
  private async addRootRows(conditions: readonly Condition[]): Promise<boolean> {
    if (this.graph.writes.every(isInsertOnly)) return false;
    const values = this.values.get(this.root.sql)!;
    const rows = await this.root.lockRows(conditions, MAX_ROOT_ROWS);
    if (!rows) return false;
    for (const { name } of this.root.columns) values.getOrInsert(name.toLowerCase(), new Map());
    for (const image of rows) addColumnValues(values, decodeImage(image, this.root.columns, this.decode));
    return true;
  }

  private addChangedValues(changes: readonly TableChange[]): void {
    if (this.graph.writes.every(isInsertOnly)) return;
    for (const { table, columns: names, rows, before = [] } of changes) {
      const tableColumns = this.graph.tables.get(table)?.columns;
      if (!tableColumns) continue;
      const columns = names.map((name): EncodedColumn => ({
        name,
        codec: tableColumns.find((column) => column.name === name)?.codec ?? 'text',
      }));
      const values = this.values.getOrInsert(table, new Map());
      for (const image of [...rows, ...before]) addColumnValues(values, decodeImage(image, columns, this.decode));
    }
  }

  private async listUnverifiedTables(
    changes: readonly TableChange[],
    after: RowSnapshot,
    counts: Map<string, WriteCounts>,
    diffs: readonly TableDiff[],
  ): Promise<string[]> {
    const unreadTables = this.before.unreadTables.union(after.unreadTables);
    const total = counts.get(ALL_TABLES)?.modified;
    const modifications = this.listTriggerWrites().filter((write) => !isInsertOnly(write));
    const hasTableCounts = counts.get(this.root.sql)?.modified !== undefined;
    const names = modifications
      .map(({ target }) => target)
      // A table that the user cannot open is in `counts` if it was changed.
      .filter((name) => !hasTableCounts || this.graph.tables.get(name))
      .filter((name) => unreadTables.has(name) && (counts.get(name)?.modified ?? total) !== 0);

    if (total !== undefined) {
      const observedCount = diffs.flatMap(({ rows }) => rows).filter(({ before }) => before).length;
      return this.graph.opaqueOrigins.size > 0 && total > observedCount ? [...names, HIDDEN_TABLE] : names;
    }
    if (!hasTableCounts) {
      return this.graph.opaqueOrigins.size > 0 ? [...names, HIDDEN_TABLE] : names;
    }
    const references = this.event === 'update' ? await this.root.listReferences() : [];
    const cascadingReferences = references.filter(({ onUpdate }) => onUpdate === 'c');
    const exemptTables = this.graph.touchedTables.union(new Set(cascadingReferences.map(({ table }) => table)));
    // Only dynamic SQL can change further rows of the step's own tables without a statement in the graph.
    const checksOwnTables = this.graph.opaqueOrigins.size > 0 && !this.correctsRows;
    for (const [name, { modified = 0 }] of counts) {
      if (exemptTables.has(name) || this.before.rows.get(name)?.size || after.rows.get(name)?.size) continue;
      const ownChanges = this.listCountedChanges(name, changes, counts);
      if (!checksOwnTables && (name === this.root.sql || ownChanges.length > 0)) continue;
      const ownCount = this.event === 'insert' ? 0 : ownChanges.reduce((sum, { rows }) => sum + rows.length, 0);
      if (modified > ownCount) names.push(name);
    }
    return names;
  }

  /** Lists the `changes` whose rows are in the counts of `name`. The root's counts include its inheritance children. */
  private listCountedChanges(
    name: string,
    changes: readonly TableChange[],
    counts: Map<string, WriteCounts>,
  ): TableChange[] {
    const includesChildren = name === this.root.sql && counts.has(name);
    return changes.filter(({ table }) => table === name || (includesChildren && !counts.has(table)));
  }

  private listAppends(
    changes: readonly TableChange[],
    counts: Map<string, WriteCounts>,
    diffs: readonly TableDiff[],
  ): SideEffects['appends'] {
    const countObservedWrites = (table?: string): number =>
      diffs
        .filter((diff) => diff.table === (table ?? diff.table))
        .reduce((sum, { rows }) => sum + rows.filter(({ before }) => !before).length, 0);
    const inserts = this.listTriggerWrites().filter(({ kinds }) => kinds.includes('insert'));
    const candidates = [...new Set(inserts.map(({ target }) => target))];

    const total = counts.get(ALL_TABLES)?.inserted;
    if (total !== undefined) {
      const tables = this.graph.opaqueOrigins.size > 0 ? [...candidates, HIDDEN_TABLE] : candidates;
      return total > countObservedWrites() && tables.length > 0
        ? [{ tables, count: total - countObservedWrites() }]
        : [];
    }
    return [...new Set([...candidates, ...counts.keys()])].flatMap((table) => {
      const ownChanges = this.event === 'insert' ? this.listCountedChanges(table, changes, counts) : [];
      const ownCount = ownChanges.reduce((sum, { kind, rows }) => sum + (kind === 'update' ? 0 : rows.length), 0);
      const assumedCount = candidates.includes(table) && !this.before.rows.has(table) ? ownCount + 1 : 0;
      const count = (counts.get(table)?.inserted ?? assumedCount) - ownCount - countObservedWrites(table);
      return count > 0 ? [{ tables: [table], count }] : [];
    });
  }
}

function subtractCounts(after: Map<string, WriteCounts>, before: Map<string, WriteCounts>): Map<string, WriteCounts> {
  const subtractCount = (count?: number, countBefore = 0): number | undefined =>
    count === undefined ? undefined : Math.max(count - countBefore, 0);
  return new Map(
    [...after].map(([table, { inserted, modified }]) => [
      table,
      {
        inserted: subtractCount(inserted, before.get(table)?.inserted),
        modified: subtractCount(modified, before.get(table)?.modified),
      },
    ]),
  );
}
