import { getColumn } from '../../base/commands.ts';
import { createStepFailure } from '../../base/errors.ts';
import { type LockedRow, MAX_OWN_DEPENDENT_ROWS, type CascadeRows, lockDeleteCascade } from '../cascade.ts';
import type { RowComparison, StoredTable } from '../database.ts';
import type { StoredColumn } from '../stored-column.ts';
import { type TableChange, type RowImage, projectRows } from '../receipt-content.ts';
import type { ForeignKey, Session, Table } from './dialect.ts';
import { splitIntoChunks, TableSqlBuilder } from './table-sql.ts';
import type { TableCache } from './tables.ts';

type SavedRows = Pick<TableChange, 'key' | 'columns' | 'rows'>;

/** Reads and writes the rows of one table by the keys in saved images. It locks every row that it reads. */
export class StoredRows implements StoredTable {
  readonly columns: readonly StoredColumn[];
  readonly columnNames: readonly string[];
  readonly hasTriggers: boolean;
  readonly sqlBuilder: TableSqlBuilder;
  private readonly session: Session;

  constructor(
    private readonly tables: TableCache,
    private readonly table: Table,
  ) {
    this.columns = table.columns;
    this.columnNames = table.columns.map(({ name }) => name);
    this.hasTriggers = table.hasTriggers;
    this.session = tables.session;
    this.sqlBuilder = new TableSqlBuilder(this.session.dialect, table);
  }

  /**
   * Returns, for each saved row, the current rows that have its key. The database does the matching, because only it
   * knows its collations.
   */
  async findRows({ key, columns, rows }: SavedRows, selectedColumns = columns): Promise<RowImage[][]> {
    const matchingRows: RowImage[][] = [];
    for (const keys of splitIntoChunks(projectRows(rows, columns, key))) {
      const conditions = keys.map((values) => this.sqlBuilder.buildEquality(key, values));
      const where = this.sqlBuilder.buildKeyFilter(key, keys);
      matchingRows.push(...(await this.findRowsByCondition(conditions, where, selectedColumns)));
    }
    return matchingRows;
  }

  /** Returns the rows that match `where`, grouped by the first of `conditions` that each matches. */
  async findRowsByCondition(
    conditions: readonly string[],
    where: string,
    selectedColumns: readonly string[],
  ): Promise<RowImage[][]> {
    const matchingRows = conditions.map((): RowImage[] => []);
    const cases = conditions.map((condition, index) => `WHEN ${condition} THEN ${index}`);
    const list = `CASE ${cases.join(' ')} END, ${this.sqlBuilder.buildImageList(selectedColumns)}`;
    for (const [index, ...image] of await this.session.queryRows(this.sqlBuilder.buildLockingSelect(list, where))) {
      if (index !== null) matchingRows[Number(index)]?.push(image);
    }
    return matchingRows;
  }

  async compareRows(change: TableChange): Promise<RowComparison> {
    const matchingRows = await this.findRows(change);
    const differences = change.rows.flatMap((expected, rowIndex) =>
      matchingRows[rowIndex]!.filter((current) =>
        current.some((text, columnIndex) => text !== expected[columnIndex]),
      ).map((current) => ({
        row: rowIndex,
        expected,
        current,
      })),
    );
    return { matchCounts: matchingRows.map(({ length }) => length), differences };
  }

  async overwriteColumns(change: TableChange, names: readonly string[]): Promise<Map<number, RowImage>> {
    const values = projectRows(change.rows, change.columns, names);
    await this.updateRows(change, names, values, (name, row, columnIndex) =>
      this.sqlBuilder.formatLiteral(name, row[columnIndex]),
    );
    return new Map((await this.findRows(change)).flatMap(([image], rowIndex) => (image ? [[rowIndex, image]] : [])));
  }

  revertRows(change: TableChange): Promise<number> {
    const { columns, rows, before = [], set = [], incremented = [] } = change;
    const afterImages = projectRows(rows, columns, set);
    const values = projectRows(before, columns, set).map((beforeImage, rowIndex) => [
      ...beforeImage,
      ...afterImages[rowIndex]!,
    ]);
    return this.updateRows(change, set, values, (name, row, columnIndex) => {
      const [current, oldValue] = [
        this.sqlBuilder.quoteColumn(name),
        this.sqlBuilder.formatLiteral(name, row[columnIndex]),
      ];
      if (!incremented.includes(name)) return oldValue;
      if (row[columnIndex] === row[set.length + columnIndex]) return current;
      const writtenValue = this.sqlBuilder.formatLiteral(name, row[set.length + columnIndex]);
      // If no other transaction has incremented the column, assigning the old value avoids rounding errors.
      return `CASE WHEN ${current} = ${writtenValue} THEN ${oldValue} ELSE ${current} - (${writtenValue} - ${oldValue}) END`;
    });
  }

  async deleteRows(change: TableChange): Promise<number> {
    const { batches } = await this.tables.sortParentsFirst([change]);
    let rowCount = 0;
    for (const { rows } of batches.toReversed()) {
      rowCount += await this.runInChunks(projectRows(rows, change.columns, change.key), (keys) =>
        this.sqlBuilder.buildDelete(this.sqlBuilder.buildKeyFilter(change.key, keys)),
      );
    }
    return rowCount;
  }

  /** Inserts deleted rows again. */
  reinsertRows({ columns, rows }: SavedRows): Promise<number> {
    const writableColumns = columns.filter((name) => !getColumn(this.table, name).isGenerated);
    return this.runInChunks(projectRows(rows, columns, writableColumns), (chunk) =>
      this.sqlBuilder.buildInsert(writableColumns, chunk),
    );
  }

  /** Runs one statement for each chunk of `rows`, and returns the total number of affected rows. */
  async runInChunks(rows: readonly RowImage[], buildStatement: (chunk: RowImage[]) => string): Promise<number> {
    let rowCount = 0;
    for (const chunk of splitIntoChunks(rows))
      rowCount += (await this.session.query(buildStatement(chunk))).affectedRowCount ?? 0;
    return rowCount;
  }

  async listDependentTables(change: TableChange): Promise<string[]> {
    if (change.kind === 'update') return this.listTablesResetByUpdate(change, change.set ?? []);
    const triggerRowAddresses = new Set(change.triggerRowAddresses);
    const foreignRows = (await this.lockDependentRows(change)).filter(({ rows }) =>
      rows.some(({ address }) => !triggerRowAddresses.has(address)),
    );
    return [...new Set(foreignRows.map(({ table }) => table.sql))];
  }

  /** Locks and lists the other rows that deleting `savedRows` would delete or update. */
  async lockDependentRows(savedRows: SavedRows): Promise<CascadeRows<Table>[]> {
    if ((await this.tables.listForeignKeysTo(this.table)).length === 0) return [];
    const rows = (await this.findRows(savedRows, this.columnNames)).flat();
    return (await this.lockCascade(rows, rows.length + MAX_OWN_DEPENDENT_ROWS, { mustBeRestorable: false })).slice(1);
  }

  /**
   * Returns the complete `rows`, followed by all rows that deleting them would cascade to. With `mustBeRestorable`,
   * fails the step if those could not be restored.
   */
  lockCascade(
    rows: readonly RowImage[],
    limit: number,
    { mustBeRestorable }: { mustBeRestorable: boolean },
  ): Promise<CascadeRows<Table>[]> {
    return lockDeleteCascade([{ table: this.table, rows: this.toLockedRows(rows) }], limit, {
      listReferences: (table) => this.tables.listForeignKeysTo(table),
      openTable: (name) => this.tables.getWritableTable(name),
      lockReferencingRows: async (parent, child, key: ForeignKey, parents) => {
        const referencingRows = await new StoredRows(this.tables, child).lockReferencingRows(
          parent,
          key,
          parents,
          limit,
        );
        if (mustBeRestorable && key.unrestorableReason && referencingRows.length > 0) {
          throw createStepFailure(
            `The delete cascades to rows of ${child.sql}, ${key.unrestorableReason}, so it could not be undone.`,
          );
        }
        return referencingRows;
      },
    });
  }

  /** Lists the tables in which a foreign key would reset rows if the columns `set` of `savedRows` changed. */
  async listTablesResetByUpdate(savedRows: SavedRows, set: readonly string[]): Promise<string[]> {
    if (!set.some((name) => getColumn(this.table, name).mayBeReferenced)) return [];
    const names: string[] = [];
    for (const key of await this.tables.listForeignKeysTo(this.table)) {
      if (!'nd'.includes(key.onUpdate) || !key.referenced.some((name) => set.includes(name))) continue;
      const parents = { columns: key.referenced, rows: (await this.findRows(savedRows, key.referenced)).flat() };
      const child = new StoredRows(this.tables, await this.tables.getWritableTable(key.table));
      if ((await child.lockReferencingRows(this.table, key, parents, 0)).length > 0) names.push(key.table);
    }
    return names;
  }

  /**
   * Locks the rows that reference `parents`, and stops after more than `limit`. It joins the parent table, because a
   * foreign key compares by the parent's collation and type.
   */
  private async lockReferencingRows(
    parent: Table,
    { columns, referenced }: ForeignKey,
    parents: Pick<TableChange, 'columns' | 'rows'>,
    limit: number,
  ): Promise<LockedRow[]> {
    const parentSql = new TableSqlBuilder(this.session.dialect, parent);
    const keys = referenced.map((name, columnIndex) => `${parentSql.quoteColumn(name)} AS kiwi_key${columnIndex}`);
    const joinConditions = columns.map(
      (name, columnIndex) => `kiwi_key${columnIndex} = ${this.sqlBuilder.quoteColumn(name)}`,
    );
    const images: RowImage[] = [];
    for (const chunk of splitIntoChunks(projectRows(parents.rows, parents.columns, referenced))) {
      if (images.length > limit) break;
      const join = `, (SELECT DISTINCT ${keys.join(', ')} FROM ${parent.sql} WHERE ${parentSql.buildKeyFilter(referenced, chunk)}) kiwi_parent`;
      const select = this.sqlBuilder.buildLockingSelect(
        this.sqlBuilder.buildImageList(this.columnNames),
        joinConditions.join(' AND '),
        limit + 1,
        join,
      );
      for (const row of await this.session.queryRows(select)) images.push(row);
    }
    return this.toLockedRows(images);
  }

  private toLockedRows(rows: readonly RowImage[]): LockedRow[] {
    return projectRows(rows, this.columnNames, this.table.keys[0] ?? this.columnNames).map((key, rowIndex) => ({
      address: JSON.stringify([this.table.sql, ...(key.includes(null) ? rows[rowIndex]! : key)]),
      image: rows[rowIndex]!,
    }));
  }

  /**
   * Updates each saved row with its own entry of `values`. `buildValueSql` returns the SQL for one column of such an
   * entry.
   */
  private updateRows(
    { key, columns, rows }: SavedRows,
    names: readonly string[],
    values: readonly RowImage[],
    buildValueSql: (name: string, values: RowImage, columnIndex: number) => string,
  ): Promise<number> {
    const keyedValues = projectRows(rows, columns, key).map((keyValues, rowIndex) => [
      ...keyValues,
      ...values[rowIndex]!,
    ]);
    return this.runInChunks(keyedValues, (chunk) => {
      const assignments = names.map((name, columnIndex) => {
        const results = chunk.map((row) => buildValueSql(name, row.slice(key.length), columnIndex));
        if (new Set(results).size === 1) return `${this.sqlBuilder.quoteColumn(name)} = ${results[0]}`;
        const cases = chunk.map(
          (row, rowIndex) => `WHEN ${this.sqlBuilder.buildEquality(key, row)} THEN ${results[rowIndex]}`,
        );
        return `${this.sqlBuilder.quoteColumn(name)} = CASE ${cases.join(' ')} END`;
      });
      return this.sqlBuilder.buildUpdate(assignments, this.sqlBuilder.buildKeyFilter(key, chunk));
    });
  }
}
