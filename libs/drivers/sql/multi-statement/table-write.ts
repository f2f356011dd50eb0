import type { JsonObject } from '#json';
import { getColumn, type TableCommand } from '../../base/commands.ts';
import { createStepFailure, createUndoLimitError } from '../../base/errors.ts';
import { MAX_OUTPUT_ROWS } from '../../base/limits.ts';
import { buildDeleteChanges, createForeignKeyResetError } from '../cascade.ts';
import { createNotUndoableError, chooseEnforcedKey, createMissingKeyError, createNonUniqueKeyError } from '../keys.ts';
import { type TableChange, type RowImage, projectRows, type ReceiptContent } from '../receipt-content.ts';
import type { Session, Table } from './dialect.ts';
import { StoredRows } from './stored-rows.ts';
import { splitIntoChunks, type TableSqlBuilder } from './table-sql.ts';
import type { TableCache } from './tables.ts';

type CommandOfKind<Kind> = TableCommand & { kind: Kind };

/** Executes one insert, update or delete. Its images are complete rows. */
export class TableWrite {
  private readonly session: Session;
  private readonly storedRows: StoredRows;
  private readonly sqlBuilder: TableSqlBuilder;
  private readonly key: readonly string[];
  private readonly columns: readonly string[];

  constructor(
    private readonly tables: TableCache,
    private readonly table: Table,
    private readonly command: TableCommand,
    private readonly maxUndoRows: number,
  ) {
    this.session = tables.session;
    this.storedRows = new StoredRows(tables, table);
    this.sqlBuilder = this.storedRows.sqlBuilder;
    this.key = chooseEnforcedKey(table.keys, command.table.key) ?? command.table.key;
    this.columns = this.storedRows.columnNames;
  }

  async run(): Promise<ReceiptContent> {
    const { command } = this;
    if (command.undoable && this.key.length === 0) throw createMissingKeyError(this.table);
    if (command.undoable) await this.assertUndoable(this.table, command.kind);
    if (command.kind === 'insert') return this.insertRows(command);
    const where = this.sqlBuilder.buildFilter(command.where);
    const limit = command.undoable ? this.maxUndoRows + 1 : MAX_OUTPUT_ROWS;
    const lockedRows = await this.session.queryRows(
      this.sqlBuilder.buildLockingSelect(this.sqlBuilder.buildImageList(this.columns), where, limit),
    );
    if (!command.undoable) return this.writeWithoutUndo(command, where, lockedRows);
    if (lockedRows.length > this.maxUndoRows) throw createUndoLimitError(this.maxUndoRows);
    // From here on, rows are selected by key, because other rows may start to match the filter.
    await this.readUniqueRows(lockedRows);
    return command.kind === 'update' ? this.updateRows(command, lockedRows) : this.deleteRows(lockedRows);
  }

  private async assertUndoable(table: Table, kind: TableChange['kind']): Promise<void> {
    const reason = await this.session.dialect.undo.findUndoBlocker?.(this.session, table, kind);
    if (reason) throw createNotUndoableError(this.command.kind, reason);
  }

  private async insertRows({ rows: inputRows, undoable }: CommandOfKind<'insert'>): Promise<ReceiptContent> {
    if (undoable && inputRows.length > this.maxUndoRows) throw createUndoLimitError(this.maxUndoRows);
    const insertedRows: RowImage[] = [];
    for (const { names, values } of this.groupRowsByColumns(inputRows)) {
      const hasExplicitKey = this.key.every(
        (name) => names.includes(name) && !getColumn(this.table, name).isAutoIncrement,
      );
      const isBulk = names.length > 0 && (this.table.hasReturning || hasExplicitKey);
      for (const chunk of isBulk ? splitIntoChunks(values) : values.map((row) => [row])) {
        insertedRows.push(...(await this.insertChunk(names, chunk)));
      }
    }
    if (!undoable) {
      const hasWholeRows =
        this.table.hasReturning && !this.table.columns.some((column) => column.isOmittedFromReturning);
      const needsReadBack = this.key.length > 0 && (!hasWholeRows || this.table.hasTriggers);
      const rows = needsReadBack ? await this.readBack(insertedRows) : [];
      return this.buildContent(inputRows.length, rows.length === 0 && hasWholeRows ? insertedRows : rows);
    }
    const rows = await this.readUniqueRows(insertedRows);
    const change = this.buildChange('insert', rows);
    const triggerRowAddresses = this.table.triggers.some(({ isAssumed }) => !isAssumed)
      ? await this.listTriggerRowAddresses(change)
      : [];
    return this.buildContent(rows.length, rows, [{ ...change, triggerRowAddresses }]);
  }

  /** Groups consecutive rows that have the same columns, so that they can share an INSERT. */
  private groupRowsByColumns(rows: readonly JsonObject[]): { names: string[]; values: RowImage[] }[] {
    const groups: { names: string[]; values: RowImage[] }[] = [];
    for (const row of rows) {
      const names = Object.keys(row);
      if (JSON.stringify(names) !== JSON.stringify(groups.at(-1)?.names)) groups.push({ names, values: [] });
      groups.at(-1)!.values.push(names.map((name) => this.sqlBuilder.encodeValue(name, row[name])));
    }
    return groups;
  }

  /** Inserts rows, and returns images that contain at least their key. Returns none if the key cannot be determined. */
  private async insertChunk(names: readonly string[], values: readonly RowImage[]): Promise<RowImage[]> {
    const insertSql = this.sqlBuilder.buildInsert(names, values, { isReturning: this.table.hasReturning });
    if (this.table.hasReturning) return this.session.queryRows(insertSql);
    const rows = projectRows(values, names, this.columns);
    const autoIncrementIndex = this.table.columns.findIndex(
      ({ name, isAutoIncrement }) => isAutoIncrement && this.key.includes(name),
    );
    // A trigger may assign a different key, and the requested key would then match a row that already existed.
    const isKeyInUse = this.key.length > 0 && autoIncrementIndex < 0 && (await this.findRows(rows)).flat().length > 0;
    const { insertId } = await this.session.query(insertSql);
    if (isKeyInUse && this.command.undoable) throw createNonUniqueKeyError(this.table, this.key);
    if (this.key.length === 0 || isKeyInUse) return [];
    return autoIncrementIndex < 0 ? rows : rows.map((row) => row.with(autoIncrementIndex, insertId ?? null));
  }

  /**
   * Lists the addresses of the rows that reference the inserted rows. Triggers made them, because no other transaction
   * can reference uncommitted rows.
   */
  private async listTriggerRowAddresses(change: TableChange): Promise<string[]> {
    return (await this.storedRows.lockDependentRows(change)).flatMap(({ rows }) => rows.map(({ address }) => address));
  }

  private async updateRows(command: CommandOfKind<'update'>, lockedRows: readonly RowImage[]): Promise<ReceiptContent> {
    const set = command.set.map(({ column }) => column);
    const assignments = command.set.map((assignment) => this.sqlBuilder.buildAssignment(assignment));
    const [resetTable] = await this.storedRows.listTablesResetByUpdate(this.buildChange('update', lockedRows), set);
    if (resetTable) throw createForeignKeyResetError(resetTable);
    await this.storedRows.runInChunks(this.projectKeys(lockedRows), (keys) =>
      this.sqlBuilder.buildUpdate(assignments, this.sqlBuilder.buildKeyFilter(this.key, keys)),
    );
    const rows = await this.readBack(lockedRows);
    if (JSON.stringify(this.projectKeys(rows)) !== JSON.stringify(this.projectKeys(lockedRows))) {
      throw createStepFailure(
        `The update changes the key of a row of ${this.table.sql}, which could not be undone. Set compensationSql on the step.`,
      );
    }
    const columns = [...new Set([...this.key, ...set])];
    return this.buildContent(rows.length, rows, [
      {
        ...this.buildChange('update', projectRows(rows, this.columns, columns)),
        columns,
        before: projectRows(lockedRows, this.columns, columns),
        set: set.filter((name) => !this.key.includes(name)),
        incremented: command.set.filter(({ operator }) => operator === 'increment').map(({ column }) => column),
      },
    ]);
  }

  private async deleteRows(lockedRows: readonly RowImage[]): Promise<ReceiptContent> {
    const cascade = await this.storedRows.lockCascade(lockedRows, this.maxUndoRows, { mustBeRestorable: true });
    const unrestorableTable = cascade.find(
      ({ table, resetColumns }) => table.unrestorableReason && !resetColumns,
    )?.table;
    if (unrestorableTable)
      throw createStepFailure(
        `${unrestorableTable.sql} ${unrestorableTable.unrestorableReason}, so the delete could not be undone.`,
      );
    const getKey = (table: Table): readonly string[] => (table === this.table ? this.key : (table.keys[0] ?? []));
    const plannedChanges = buildDeleteChanges(cascade, getKey, this.maxUndoRows);
    for (const { table, kind } of plannedChanges) {
      if (table !== this.table.sql) await this.assertUndoable(await this.tables.getWritableTable(table), kind);
    }
    if ((await this.tables.sortParentsFirst(plannedChanges.filter(({ kind }) => kind === 'delete'))).hasCycle) {
      throw createStepFailure(
        'The delete affects rows that reference each other in a cycle, which could not be undone.',
      );
    }
    await this.storedRows.deleteRows(this.buildChange('delete', lockedRows));
    const changes: TableChange[] = [];
    for (const change of plannedChanges) {
      const table = await this.tables.getWritableTable(change.table);
      const matchingRows = change.key.length > 0 ? await new StoredRows(this.tables, table).findRows(change) : [];
      if (change.kind === 'delete' && matchingRows.some(({ length }) => length > 0)) {
        throw createStepFailure(
          `A trigger prevents rows of ${table.sql} from being deleted, so the step could not be undone.`,
        );
      }
      if (change.kind === 'update' && matchingRows.some(({ length }) => length !== 1))
        throw createNonUniqueKeyError(table, change.key);
      changes.push(change.kind === 'update' ? { ...change, rows: matchingRows.flat() } : change);
    }
    return this.buildContent(lockedRows.length, lockedRows, changes);
  }

  /**
   * Runs an update or delete without saving undo data. The output of an update has the rows that their old keys still
   * match.
   */
  private async writeWithoutUndo(
    command: CommandOfKind<'update' | 'delete'>,
    where: string,
    lockedRows: RowImage[],
  ): Promise<ReceiptContent> {
    if (command.kind === 'delete') {
      const { affectedRowCount = 0 } = await this.session.query(this.sqlBuilder.buildDelete(where));
      // The database does not count the rows that a cascade deleted first.
      return this.buildContent(Math.max(affectedRowCount, lockedRows.length), lockedRows);
    }
    const assignments = command.set.map((assignment) => this.sqlBuilder.buildAssignment(assignment));
    const { affectedRowCount = 0 } = await this.session.query(this.sqlBuilder.buildUpdate(assignments, where));
    return this.buildContent(affectedRowCount, this.key.length > 0 ? await this.readBack(lockedRows) : []);
  }

  /** Returns the current images of `rows`, or none unless each key matches exactly one row. */
  private async readBack(rows: readonly RowImage[]): Promise<RowImage[]> {
    const matchingRows = await this.findRows(rows);
    return matchingRows.every(({ length }) => length === 1) ? matchingRows.flat() : [];
  }

  private async readUniqueRows(rows: readonly RowImage[]): Promise<RowImage[]> {
    const current = await this.readBack(rows);
    if (current.length < rows.length) throw createNonUniqueKeyError(this.table, this.key);
    return current;
  }

  private findRows(rows: readonly RowImage[]): Promise<RowImage[][]> {
    return this.storedRows.findRows({ key: this.key, columns: this.columns, rows });
  }

  private projectKeys(rows: readonly RowImage[]): RowImage[] {
    return projectRows(rows, this.columns, this.key);
  }

  private buildChange(kind: TableChange['kind'], rows: readonly RowImage[]): TableChange {
    return { kind, table: this.table.sql, key: this.key, columns: this.columns, rows };
  }

  private buildContent(rowCount: number, rows: readonly RowImage[], changes?: readonly TableChange[]): ReceiptContent {
    const outputColumns = this.table.columns.filter(({ name }) =>
      this.command.table.columns.some((column) => column.name === name),
    );
    const columns = outputColumns.map(({ name }) => name);
    const output = projectRows(rows.slice(0, MAX_OUTPUT_ROWS), this.columns, columns);
    const isTruncated = output.length < rowCount;
    return {
      rowCount,
      columns,
      codecs: outputColumns.map(({ codec }) => codec),
      rows: output,
      truncated: isTruncated,
      changes,
    };
  }
}
