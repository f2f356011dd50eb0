import type { ObservedTable, TableName, TriggerCatalog, WriteKind } from './catalog.ts';
import { analyzeTrigger, type ColumnFilter, type TriggerStatement } from './trigger-analysis.ts';

/** A write that a change to `origin` can cause in another table, or in other rows of the same table. */
export interface IndirectWrite extends Omit<TriggerStatement, 'table'> {
  readonly origin: string;
  /** The kinds of change to `origin` that cause this write. */
  readonly events: readonly WriteKind[];
  /** The `sql` of the written table, or its name in the trigger if it was not found. */
  readonly target: string;
  /** Set for a foreign key action. The driver saves and restores those rows itself. */
  readonly isCascade?: boolean;
}

export const INVERSE_KINDS = { insert: 'delete', update: 'update', delete: 'insert' } as const;

/** All writes that triggers can make when a step changes one table, and when that step is undone. */
export class WriteGraph {
  readonly writes: IndirectWrite[] = [];
  readonly tables = new Map<string, ObservedTable | undefined>();
  /** The tables with a trigger whose writes cannot be determined from its text. */
  readonly opaqueOrigins = new Set<string>();
  /**
   * The tables in which triggers set only database-maintained timestamps, as `touch` does for a file. Those statements
   * are not in `writes`.
   */
  readonly touchedTables = new Set<string>();
  private readonly touches: { origin: string; table: TableName }[] = [];
  private readonly visitedKeys = new Set<string>();

  private constructor(
    private readonly catalog: TriggerCatalog,
    private readonly kind: WriteKind,
  ) {}

  static async build(catalog: TriggerCatalog, table: string, kind: WriteKind): Promise<WriteGraph> {
    const graph = new WriteGraph(catalog, kind);
    await graph.addTriggers(table, kind);
    await graph.addTriggers(table, INVERSE_KINDS[kind]);
    if (kind === 'delete') await graph.addCascades(table, true);
    if (!graph.isEmpty) await graph.resolveTouches();
    return graph;
  }

  get isEmpty(): boolean {
    return this.opaqueOrigins.size === 0 && this.writes.every(({ isCascade }) => isCascade);
  }

  /** Lists the writes that a change of `kind` to `table` can cause, directly or through other triggers. */
  listReachableWrites(table: string, kind: WriteKind): IndirectWrite[] {
    const isCausedBy = (write: IndirectWrite, origin: string, kinds: readonly WriteKind[]): boolean =>
      write.origin === origin && write.events.some((event) => kinds.includes(event));
    const reachableWrites = new Set(this.writes.filter((write) => isCausedBy(write, table, [kind])));
    for (const { target, kinds } of reachableWrites) {
      for (const write of this.writes) if (isCausedBy(write, target, kinds)) reachableWrites.add(write);
    }
    return [...reachableWrites];
  }

  private async openTable(sql: string): Promise<ObservedTable | undefined> {
    if (!this.tables.has(sql)) this.tables.set(sql, await this.catalog.openTable(sql));
    return this.tables.get(sql);
  }

  private markVisited(key: string): boolean {
    return !this.visitedKeys.has(key) && Boolean(this.visitedKeys.add(key));
  }

  private async addTriggers(origin: string, event: WriteKind): Promise<void> {
    for (const [index, trigger] of (await this.openTable(origin))?.triggers.entries() ?? []) {
      if (!trigger.events.includes(event) || !this.markVisited(`trigger ${index} ${origin}`)) continue;
      const { statements, isOpaque } = await analyzeTrigger(trigger, this.catalog);
      if (isOpaque) this.opaqueOrigins.add(origin);
      for (const statement of statements) {
        if (isTouch(statement, statements)) this.touches.push({ origin, table: statement.table });
        else await this.addStatement(origin, trigger.events, statement);
      }
    }
  }

  /** Fills `touchedTables`. The triggers of a touched table can touch further tables. */
  private async resolveTouches(): Promise<void> {
    for (const { origin, table } of this.touches) {
      const target = await this.catalog.findTable(table, origin);
      if (target === undefined || this.touchedTables.has(target)) continue;
      this.touchedTables.add(target);
      for (const trigger of (await this.catalog.openTable(target))?.triggers ?? []) {
        if (!trigger.events.includes('update')) continue;
        const { statements } = await analyzeTrigger(trigger, this.catalog);
        const touches = statements.filter((statement) => isTouch(statement, statements));
        this.touches.push(...touches.map((touch) => ({ origin: target, table: touch.table })));
      }
    }
  }

  private async addStatement(origin: string, events: readonly WriteKind[], statement: TriggerStatement): Promise<void> {
    const { table: name, kinds, assignments } = statement;
    const resolvedName = await this.catalog.findTable(name, origin);
    const table = resolvedName === undefined ? undefined : await this.openTable(resolvedName);
    if (table?.isDerived) return;
    const target = resolvedName ?? name.name;
    const isOwnRow = table && target === origin && selectsByRowId(statement);
    const filters = isOwnRow ? buildColumnFilters(table.key, table.key) : selectFilters(statement, table);
    this.writes.push({ origin, events, target, kinds, assignments, filters });
    if (!table) return;
    for (const kind of kinds) await this.addTriggers(target, kind);
    if (kinds.includes('delete')) await this.addCascades(target, false);
    // Deleting the origin's row removes the rows that this statement inserts for it.
    if (kinds.includes('insert') && this.kind !== 'update') await this.addCascades(origin, false, target);
  }

  /**
   * Adds the foreign key actions of a delete from `origin`. With `isRestored`, the undo inserts the deleted rows again,
   * which fires their triggers.
   */
  private async addCascades(origin: string, isRestored: boolean, onlyTarget?: string): Promise<void> {
    for (const [index, reference] of (await (await this.openTable(origin))?.listReferences())?.entries() ?? []) {
      const { table: target, onDelete } = reference;
      const isFollowed = 'cnd'.includes(onDelete) && (onlyTarget ?? target) === target;
      if (!isFollowed || !this.markVisited(`reference ${index} ${origin} ${isRestored}`)) continue;
      const kind = onDelete === 'c' ? 'delete' : 'update';
      const filters = buildColumnFilters(reference.columns, reference.referenced);
      this.writes.push({ origin, events: ['delete'], target, kinds: [kind], filters, isCascade: isRestored });
      await this.openTable(target);
      if (this.catalog.firesCascadeTriggers) await this.addTriggers(target, kind);
      if (isRestored) await this.addTriggers(target, INVERSE_KINDS[kind]);
      if (kind === 'delete') await this.addCascades(target, isRestored);
    }
  }
}

/** Lists the tables to which the update triggers of `table` only append, as to a history of its rows. */
export async function listUpdateLogs(catalog: TriggerCatalog, table: string): Promise<string[]> {
  const writes = (await WriteGraph.build(catalog, table, 'update')).listReachableWrites(table, 'update');
  return writes.filter(isInsertOnly).map(({ target }) => target);
}

export function isInsertOnly({ kinds }: Pick<IndirectWrite, 'kinds'>): boolean {
  return kinds.length === 1 && kinds[0] === 'insert';
}

/**
 * Whether `statement` only sets database-maintained timestamps. In a history table, to which another of the trigger's
 * `statements` appends, the end of the previous version's validity counts as one.
 */
function isTouch(statement: TriggerStatement, statements: readonly TriggerStatement[]): boolean {
  const { table, kinds, assignments } = statement;
  if (kinds.includes('insert') || !assignments) return false;
  const isHistory = statements.some(
    (other) => isInsertOnly(other) && other.table.name === table.name && other.table.schema === table.schema,
  );
  return assignments.values().every((kind) => kind === 'timestamp' || (isHistory && kind === 'eventTime'));
}

/** Whether the statement has SQLite's `WHERE rowid = NEW.rowid`. */
function selectsByRowId({ filters }: TriggerStatement): boolean {
  return filters.some(
    ({ column, sources }) =>
      /^(?:rowid|_rowid_)$/.test(column) && sources.every((source) => 'column' in source && source.column === column),
  );
}

/** Keeps the filters on columns of `table`. An upsert matches an existing row by its conflict target, or else its key. */
function selectFilters({ kinds, filters, conflictColumns }: TriggerStatement, table?: ObservedTable): ColumnFilter[] {
  const columns = kinds.includes('insert') ? (conflictColumns ?? table?.key) : table?.columns.map(({ name }) => name);
  return filters.filter(({ column }) => columns?.some((name) => name.toLowerCase() === column));
}

function buildColumnFilters(columns: readonly string[], originColumns: readonly string[]): ColumnFilter[] {
  return columns.map((column, index) => ({
    column: column.toLowerCase(),
    sources: [{ column: originColumns[index]!.toLowerCase() }],
  }));
}
