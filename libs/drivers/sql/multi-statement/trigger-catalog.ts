import type { Condition } from '#connector';
import { AttemptAbortedError, SourceError } from '../../base/errors.ts';
import type { ObservedTable, Routine, TableName, TriggerCatalog, WriteCounts } from '../side-effects/catalog.ts';
import type { RowImage } from '../receipt-content.ts';
import type { Session, Table } from './dialect.ts';
import { TableSqlBuilder } from './table-sql.ts';
import type { TableCache } from './tables.ts';

export class MultiStatementTriggerCatalog implements TriggerCatalog {
  readonly hasBackslashEscapes: boolean;
  readonly firesCascadeTriggers: boolean;
  private readonly session: Session;
  private readonly openedTables = new Map<string, Table>();
  private readonly candidatesByName = new Map<string, Table[]>();

  constructor(private readonly tables: TableCache) {
    this.session = tables.session;
    this.hasBackslashEscapes = this.session.dialect.undo.hasBackslashEscapes;
    this.firesCascadeTriggers = this.session.dialect.undo.firesCascadeTriggers;
  }

  async openTable(sql: string): Promise<ObservedTable | undefined> {
    const table = this.openedTables.get(sql) ?? (await ignoreRejection(this.tables.getWritableTable(sql)));
    if (!table) return undefined;
    this.openedTables.set(sql, table);
    return {
      sql,
      columns: table.columns,
      key: table.keys[0] ?? [],
      triggers: table.triggers,
      isDerived: table.isDerived,
      listReferences: () => this.tables.listForeignKeysTo(table),
      lockRows: (conditions, maxRows) => ignoreRejection(this.lockRows(table, conditions, maxRows)),
    };
  }

  /** A name without a schema is first looked up in the schema of the trigger's table. */
  async findTable({ schema, name }: TableName, origin = ''): Promise<string | undefined> {
    const candidates = this.candidatesByName.get(name) ?? (await this.session.dialect.listTables(this.session, [name]));
    this.candidatesByName.set(name, candidates);
    const expectedSchema = (schema ?? this.openedTables.get(origin)?.schema)?.toLowerCase();
    const table =
      candidates.find((candidate) => candidate.schema.toLowerCase() === expectedSchema) ??
      candidates.find(({ isVisible }) => isVisible && schema === undefined);
    if (table && !this.openedTables.has(table.sql)) this.openedTables.set(table.sql, table);
    return table?.sql;
  }

  async findRoutines(names: readonly string[]): Promise<Routine[]> {
    return (await this.session.dialect.undo.findRoutines?.(this.session, names)) ?? [];
  }

  async countWrites(names: readonly string[]): Promise<Map<string, WriteCounts>> {
    const tables = names.flatMap((name) => this.openedTables.get(name) ?? []);
    return (await this.session.dialect.undo.countWrites?.(this.session, tables)) ?? new Map();
  }

  async stopCounting(): Promise<void> {
    await this.session.dialect.undo.stopCounting?.(this.session);
  }

  private async lockRows(
    table: Table,
    conditions: readonly Condition[],
    maxRows: number,
  ): Promise<RowImage[] | undefined> {
    // A view has no key. A table without transactions, such as a MyISAM full-text table, is read without row locks.
    if (table.readOnlyReason && table.keys.length === 0) return undefined;
    const sqlBuilder = new TableSqlBuilder(this.session.dialect, table);
    const where = conditions.length > 0 ? sqlBuilder.buildFilter(conditions) : '1 = 1';
    const rows = await this.session.queryRows(
      sqlBuilder.buildLockingSelect(
        sqlBuilder.buildImageList(table.columns.map(({ name }) => name)),
        where,
        maxRows + 1,
      ),
    );
    return rows.length <= maxRows ? rows : undefined;
  }
}

/**
 * Returns undefined if the database rejects `promise`. In these databases, a missing privilege does not abort the
 * transaction.
 */
async function ignoreRejection<T>(promise: Promise<T>): Promise<T | undefined> {
  try {
    return await promise;
  } catch (error) {
    if (error instanceof AttemptAbortedError || (error instanceof SourceError && error.kind === 'rejected'))
      return undefined;
    throw error;
  }
}
