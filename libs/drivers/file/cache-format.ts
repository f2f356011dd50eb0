import type { TypedColumn, TypedTable, TypeMismatch } from './tables.ts';

// The stored format of the conversion cache in the data directory. An entry is a directory named `STEP-HASH` that holds
// `RESULT_FILE` and, if the step wrote rows, `TABLE_FILE`. Entries survive an upgrade, so their keys must not change.
//
// | Step     | Content of `RESULT_FILE`                                                                   |
// | -------- | ------------------------------------------------------------------------------------------ |
// | `sheets` | `Sheet[]`, with the keys of that type                                                      |
// | `cells`  | `Cells` and its `Field`s, with the keys of those types                                     |
// | `typed`  | `StoredTypedTable`, and `entry`: the name of the entry whose `TABLE_FILE` holds the rows   |

export const RESULT_FILE = 'result.json';

interface StoredTypedColumn extends Omit<TypedColumn, 'typeMismatch'> {
  /** The stored key of `TypedColumn.typeMismatch`. */
  readonly misfit?: TypeMismatch;
}

export interface StoredTypedTable extends Omit<TypedTable, 'columns'> {
  readonly columns: readonly StoredTypedColumn[];
}

export function encodeTypedTable({ isInPlace, rowCount, columns }: TypedTable): StoredTypedTable {
  return {
    isInPlace,
    rowCount,
    columns: columns.map(({ typeMismatch, ...rest }) => ({ ...rest, misfit: typeMismatch })),
  };
}

export function decodeTypedTable({ isInPlace, rowCount, columns }: StoredTypedTable): TypedTable {
  return { isInPlace, rowCount, columns: columns.map(({ misfit, ...rest }) => ({ ...rest, typeMismatch: misfit })) };
}
