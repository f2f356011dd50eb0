import type { JsonObject } from '#json';
import { createConflictError } from '../../base/conflicts.ts';
import type { AttemptAbortedError } from '../../base/errors.ts';
import { MAX_OUTPUT_ROWS } from '../../base/limits.ts';
import { buildGapDetails, type TableRows } from '../../base/gap-details.ts';
import { decodeImage, type EncodedColumn, type RowImage, projectRows } from '../receipt-content.ts';
import type { UndoTarget } from './target.ts';

/**
 * A row of a change that blocks its undo. `row` is its index in the change, and `current` is null if no row has its
 * key.
 */
export interface ConflictingRow {
  readonly row: number;
  readonly current?: RowImage | null;
}

type DescribedTarget = Pick<UndoTarget, 'change' | 'table' | 'decode'>;

/** Creates the error that rolls the undo back and opens a `conflict` gap. Without `rows`, it lists the whole change. */
export function createConflict(
  target: DescribedTarget,
  message: string,
  rows?: readonly ConflictingRow[],
  conflictingSagas?: readonly string[],
): AttemptAbortedError {
  return createConflictError(message, buildGapDetails([describeRows(target, rows)]), conflictingSagas);
}

/** Like `createConflict`, for a conflict about the write as a whole. It also lists the rows that cascaded. */
export function createWriteConflict(targets: readonly DescribedTarget[], message: string): AttemptAbortedError {
  return createConflictError(message, buildGapDetails(targets.map((target) => describeRows(target))));
}

export function describeRows(
  { change, table, decode }: DescribedTarget,
  rows: readonly ConflictingRow[] = change.rows.map((_image, rowIndex) => ({ row: rowIndex })),
): TableRows {
  const toObject = (image: RowImage | null | undefined, names = change.columns): JsonObject | null => {
    if (!image) return null;
    const columns = names.map((name): EncodedColumn => ({
      name,
      codec: table.columns.find((column) => column.name === name)?.codec ?? 'text',
    }));
    return decodeImage(projectRows([image], change.columns, names)[0]!, columns, decode);
  };
  const isDelete = change.kind === 'delete';
  return {
    table: change.table,
    rowCount: rows.length,
    rows: rows.slice(0, MAX_OUTPUT_ROWS).map(({ row, current }) => ({
      key: toObject(change.rows[row], change.key),
      before: toObject(isDelete ? change.rows[row] : change.before?.[row]),
      written: toObject(isDelete ? null : change.rows[row]),
      ...(current !== undefined && { current: toObject(current) }),
    })),
  };
}
