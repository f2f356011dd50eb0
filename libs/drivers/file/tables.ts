import type { Column } from '#connector';
import type { BucketAddress, StoredObject } from '#storage/s3';
import type { FileFormat } from '#storage/upload-paths';
import type { ReadOptions } from './table-definition-format.ts';

// A file is converted in two cached steps: a reader extracts its cells, and type inference gives them types. `Field`,
// `Cells` and `TypedTable` are stored in the cache: see cache-format.ts before renaming a property.

/** The file to which a conversion step writes its rows, in the step's output directory. */
export const TABLE_FILE = 'table.parquet';

export interface UploadedFile {
  readonly path: string;
  readonly name: string;
  readonly format: FileFormat;
  readonly maxUnpackedBytes: number;
  /** Set for a Delta or Iceberg table that is in a bucket instead of a zip archive at `path`. */
  readonly remote?: RemoteTable;
}

export interface RemoteTable {
  readonly address: BucketAddress;
  readonly label: string;
  readonly prefix: string;
  readonly log: readonly StoredObject[];
  readonly dataDir: string;
}

/** The partition columns and values in the directory names of a file's path. */
export type Partition = readonly (readonly [name: string, value: string | null])[];

export type WithPath<T> = T & { readonly path: string };

export type LayoutOptions = Omit<ReadOptions, 'dateFormat' | 'decimalSeparator' | 'concurrency'>;
export type ValueFormatOptions = Pick<ReadOptions, 'dateFormat' | 'decimalSeparator' | 'isLegacy'>;

export interface Field {
  readonly name: string;
  /** The column's name in the Parquet file. */
  readonly storedAs: string;
  /** The DuckDB type, if the file format defines one. Otherwise the column is text, and its type is inferred. */
  readonly duckType?: string;
  /** Whether some cells were stored as fractional numbers, whose text has a decimal point in any locale. */
  readonly hasFractions?: boolean;
  /** Whether every cell was explicitly stored as a string, as in JSON, so that digits do not imply a number. */
  readonly isQuoted?: boolean;
  /** A workbook column in which no cell is stored as a number. */
  readonly hasOnlyTextCells?: boolean;
  /** The reference of a workbook cell whose formula has no calculated result, such as `C2`. */
  readonly uncalculatedCell?: string;
}

/** The cells of a table, as Parquet. */
export interface Cells {
  /** Whether the rows are in the uploaded file instead of `TABLE_FILE`. */
  readonly isInPlace?: boolean;
  readonly fields: readonly Field[];
  /** The range of data rows. Undefined if every row is data. */
  readonly range?: { readonly offset: number; readonly count: number };
  /** Whether the delimiter is a semicolon, which suggests a comma as the decimal separator. */
  readonly hasSemicolons?: boolean;
  /** Whether the delimiter is a tab, which is common with either decimal separator. */
  readonly hasTabs?: boolean;
}

export type DeclaredColumn = Pick<Column, 'name' | 'type' | 'precision' | 'scale'>;

export interface TypeMismatch {
  /** The 1-based number among the data rows. */
  readonly row: number;
  readonly value: string;
}

export interface TypedColumn extends DeclaredColumn {
  /** The SQL expression of the column's value, over the table's Parquet file. */
  readonly sql: string;
  /** The first value that does not fit the column's type. A query that reads such a column fails. */
  readonly typeMismatch?: TypeMismatch;
}

export interface TypedTable {
  /** Whether the rows are in the file of the table's `Cells` instead of a separate `TABLE_FILE`. */
  readonly isInPlace: boolean;
  readonly columns: readonly TypedColumn[];
  readonly rowCount: number;
}
