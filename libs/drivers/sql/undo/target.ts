import type { UndoRequest } from '#connector';
import type { RowDifference, StoredTable, Transaction } from '../database.ts';
import type { StoredColumn } from '../stored-column.ts';
import { isSameValue } from '../cell-values.ts';
import type { RowHistoryStore } from '../row-history-store.ts';
import type { TableChange, ValueDecoder, HistoryChange } from '../receipt-content.ts';

export interface UndoContext extends Omit<UndoRequest, 'command' | 'undoData'> {
  readonly transaction: Transaction;
  readonly rowHistory: RowHistoryStore;
  readonly decode: ValueDecoder;
  /** The internal id of the step's saga. */
  readonly saga: string;
}

/** One change of the write, with the current definition of its table. */
export interface UndoTarget extends UndoContext {
  readonly change: TableChange;
  readonly table: StoredTable;
  readonly previousHistory?: HistoryChange['previous'];
}

/** A column of the table, with its index in the images of the change. */
export interface Cell extends StoredColumn {
  readonly index: number;
}

/** Lists the columns among `names` that a step can write. */
export function listCells({ change, table }: UndoTarget, names: readonly string[]): Cell[] {
  return table.columns
    .filter(({ name, isGenerated }) => !isGenerated && names.includes(name))
    .map((column) => ({ ...column, index: change.columns.indexOf(column.name) }));
}

/**
 * Whether a cell differs from its saved value. A number or timestamp that is only formatted differently, because its
 * column's type was widened, is unchanged.
 */
export function isCellChanged(
  { expected, current }: Pick<RowDifference, 'expected' | 'current'>,
  { index, codec }: Cell,
  decode: ValueDecoder,
): boolean {
  const [savedValue = null, storedValue = null] = [expected[index], current[index]];
  if (savedValue === storedValue) return false;
  if (codec === 'datetime' && savedValue !== null && storedValue !== null) {
    return (
      decode(savedValue.length === 'YYYY-MM-DD'.length ? `${savedValue} 00:00:00` : savedValue, codec) !==
      decode(storedValue, codec)
    );
  }
  const isComparedByValue = codec === 'number' || codec === 'double' || codec === 'instant';
  return !isComparedByValue || !isSameValue(decode(savedValue, codec), decode(storedValue, codec));
}
