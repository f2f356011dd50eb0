import { createStepFailure, type AttemptAbortedError, createUndoLimitError } from '../base/errors.ts';
import { type TableChange, type RowImage, projectRows } from './receipt-content.ts';

/** A foreign key of `table` that references the table being changed. */
export interface ForeignKeyReference {
  readonly table: string;
  readonly columns: readonly string[];
  readonly referenced: readonly string[];
  /**
   * The referential action, in PostgreSQL's codes: `c` CASCADE, `n` SET NULL, `d` SET DEFAULT, `a` NO ACTION, `r`
   * RESTRICT.
   */
  readonly onDelete: string;
  readonly onUpdate: string;
}

interface CascadeTable {
  readonly sql: string;
  readonly columns: readonly { readonly name: string }[];
  /** Whether a row-level security policy can hide rows of the table. */
  readonly hidesRows?: boolean;
}

/** A row that this transaction has locked. */
export interface LockedRow {
  /** Uniquely identifies the row, across all tables. */
  readonly address: string;
  readonly image: RowImage;
}

/**
 * Complete rows of one table that a delete affects. They are deleted, unless a foreign key sets their `resetColumns` to
 * NULL or the default.
 */
export interface CascadeRows<T, R = LockedRow> {
  readonly table: T;
  readonly rows: readonly R[];
  readonly resetColumns?: readonly string[];
  /** Whether the cascade may also affect rows that a row-level security policy hides. */
  readonly mayHaveHiddenRows?: boolean;
}

/** The dialect-specific operations for following foreign keys. */
interface CascadeWalker<T, R, F> {
  listReferences(table: T): Promise<readonly F[]>;
  openTable(name: string): Promise<T>;
  lockReferencingRows(parent: T, child: T, reference: F, parents: Pick<TableChange, 'columns' | 'rows'>): Promise<R[]>;
}

/** The maximum number of dependent rows to read when checking whether the saga itself created all of them. */
export const MAX_OWN_DEPENDENT_ROWS = 100_000;

/**
 * Locks all rows that deleting `roots` would delete or update, and returns them after `roots`. Stops when more than
 * `limit` rows would be deleted.
 */
export async function lockDeleteCascade<T extends CascadeTable, R extends LockedRow, F extends ForeignKeyReference>(
  roots: readonly CascadeRows<T, R>[],
  limit: number,
  walker: CascadeWalker<T, R, F>,
): Promise<CascadeRows<T, R>[]> {
  const cascade = [...roots];
  const deletedAddresses = new Set(roots.flatMap(({ rows }) => rows.map(({ address }) => address)));
  const children = new Map<string, T>();
  for (const { table, rows, resetColumns } of cascade) {
    if (resetColumns || rows.length === 0 || deletedAddresses.size > limit) continue;
    const parents = { columns: table.columns.map(({ name }) => name), rows: rows.map(({ image }) => image) };
    for (const reference of (await walker.listReferences(table)).filter(({ onDelete }) => 'cnd'.includes(onDelete))) {
      // A foreign key to a column that only an inheritance child has is followed from that child.
      if (!reference.referenced.every((name) => parents.columns.includes(name))) continue;
      const child = children.get(reference.table) ?? (await walker.openTable(reference.table));
      children.set(reference.table, child);
      const referencingRows = await walker.lockReferencingRows(table, child, reference, parents);
      const newRows = referencingRows.filter(({ address }) => !deletedAddresses.has(address));
      if (reference.onDelete === 'c') for (const { address } of newRows) deletedAddresses.add(address);
      cascade.push({
        table: child,
        rows: newRows,
        mayHaveHiddenRows: child.hidesRows,
        resetColumns: reference.onDelete === 'c' ? undefined : reference.columns,
      });
    }
  }
  return cascade
    .map((part) =>
      part.resetColumns ? { ...part, rows: part.rows.filter(({ address }) => !deletedAddresses.has(address)) } : part,
    )
    .filter(({ rows, mayHaveHiddenRows }) => rows.length > 0 || mayHaveHiddenRows);
}

/**
 * Converts the result of `lockDeleteCascade` to the changes that an undo needs. The caller must still read the `rows`
 * of each update.
 */
export function buildDeleteChanges<T extends CascadeTable>(
  cascade: readonly CascadeRows<T>[],
  getKey: (table: T) => readonly string[],
  limit: number,
): TableChange[] {
  if (cascade.reduce((count, { rows }) => count + rows.length, 0) > limit) throw createUndoLimitError(limit);
  const deletes = new Map<string, TableChange & { rows: RowImage[] }>();
  const resets: TableChange[] = [];
  for (const { table, rows, resetColumns, mayHaveHiddenRows } of cascade) {
    if (mayHaveHiddenRows)
      throw createStepFailure(
        `The delete may cascade into rows of ${table.sql} that a policy hides, so it could not be undone.`,
      );
    const [key, columns, images] = [
      getKey(table),
      table.columns.map(({ name }) => name),
      rows.map(({ image }) => image),
    ];
    if (!resetColumns) {
      const change = deletes.get(table.sql) ?? { kind: 'delete', table: table.sql, key, columns, rows: [] };
      deletes.set(table.sql, change);
      for (const image of images) change.rows.push(image);
      continue;
    }
    const set = resetColumns.filter((name) => !key.includes(name));
    if (key.length === 0 || set.length === 0) {
      throw createStepFailure(
        `The delete would reset a foreign key in rows of ${table.sql} that no key identifies, so it could not be undone.`,
      );
    }
    const before = projectRows(images, columns, [...key, ...set]);
    resets.push({ kind: 'update', table: table.sql, key, columns: [...key, ...set], set, before, rows: before });
  }
  return [...deletes.values(), ...resets];
}

export function createForeignKeyResetError(table: string): AttemptAbortedError {
  return createStepFailure(`The write would reset a foreign key in rows of ${table}, which could not be undone.`);
}
