// The stored format of a table schema: the JSON in the column `kiwi_capabilities.shape`. These types are also the
// in-memory types, so renaming a property or a string value here makes existing rows unreadable.
// The catalog stores one more key beside these, `hasAllColumns`.
import type { JsonObject } from '#json';

export const COLUMN_TYPES = [
  'string',
  'int',
  'long',
  'float',
  'double',
  'decimal',
  'bool',
  'DateTime',
  'Guid',
  'Date',
  'Time',
  'Json',
  'Binary',
] as const;
export type ColumnType = (typeof COLUMN_TYPES)[number];

/** The schema of a table or a procedure, as its source reports it. */
export interface TableSchema {
  /** The name at the source, qualified and quoted so that it does not depend on session settings. */
  readonly sourceName: string;
  /** The unqualified name. */
  readonly name: string;
  /** The columns of the table, or of the procedure's result. */
  readonly columns: readonly Column[];
  /** The names of the columns that identify a row. Empty if there is no key. */
  readonly key: readonly string[];
  /** The column sets that unique constraints cover, nullable ones included. Absent if they were not recorded. */
  readonly uniqueKeys?: readonly (readonly string[])[];
  /** Whether saga steps can write to the table. */
  readonly isWritable: boolean;
  /** The capability's options, for a driver whose writes need them. */
  readonly options?: JsonObject;
  /** The input parameters of a procedure. */
  readonly parameters?: readonly { readonly name: string; readonly isRequired: boolean }[];
  /** For a workbook: the sheet that the table reads, and the names of all its sheets. */
  readonly workbook?: { readonly sheet: string; readonly sheets: readonly string[] };
  /**
   * Driver-specific data, which the API never returns. Its keys are stored too: a SOAP operation, the default collation
   * of a MongoDB collection, or the reader version of a file.
   */
  readonly definition?: object;
}

export interface Column {
  /** The name at the source, unquoted. */
  readonly name: string;
  /** The type that queries and steps see. */
  readonly type: ColumnType;
  /** Whether the column can be NULL. */
  readonly isNullable: boolean;
  /** The total number of digits of a `decimal`, if the source declares it. */
  readonly precision?: number;
  /** The number of fractional digits of a `decimal`, if the source declares it. */
  readonly scale?: number;
  /** The type at the source, which tells the driver how the source compares the column. */
  readonly nativeType?: string;
  /** Set for a `string` whose source ignores letter case or accents. Queries then compare it in the same way. */
  readonly collation?: SourceCollation;
  /** Whether the source computes the value, so that no step may write it. */
  readonly isGenerated?: boolean;
}

/** The differences that a comparison of text ignores. Text without a collation compares by code point. */
export interface Collation {
  readonly ignoresCase: boolean;
  readonly ignoresAccents: boolean;
  readonly ignoresTrailingSpaces: boolean;
  /** Present for a source's collation. Absent for a `COLLATE` clause, which folds all of Unicode. */
  readonly folding?: Folding;
}

export type SourceCollation = Collation & { readonly folding: Folding };

/**
 * Maps each character to one character, in three steps. The source has confirmed each mapping, so texts that fold to
 * the same result are equal at the source too, and its indexes find them.
 */
export interface Folding {
  /** Step 1: the code points that become lowercase, as hexadecimal ranges such as `0-12f,131-17e`. */
  readonly caseRanges: string;
  /** Step 2: the code points that lose their accents, in the same notation. */
  readonly accentRanges: string;
  /** Step 3: pairs of a character and its replacement, such as `øo`. */
  readonly substitutions: readonly string[];
  /** Lowercase digraphs that the source compares as one letter, such as the Czech `ch`. Folding does not apply there. */
  readonly contractions: readonly string[];
}
