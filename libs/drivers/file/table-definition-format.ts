import type { TableSchema } from '#connector';
import type { FileOptions } from './options.ts';

// A table is read by the rules of the version that registered it, so that its values do not change when its converted
// copy is rebuilt. The version is stored in the table's `definition`, and is part of each cache key.

/** Increment it when a reader or type inference would give other values for a file that it already accepts. */
export const READER_VERSION = 4;
/** The version of a table whose `definition` states none. */
export const LEGACY_READER_VERSION = 3;

export interface ReadOptions extends FileOptions {
  /** Selects the rules of `LEGACY_READER_VERSION`. */
  readonly isLegacy?: boolean;
}

/**
 * The stored `definition` of a file table, inside `kiwi_capabilities.shape`. Its keys must not change. The file driver's
 * only other key in that column is `workbook`, which `TableSchema` declares.
 */
interface FileTableDefinition {
  /** The `READER_VERSION` at the time of registration. */
  readonly readerVersion: number;
}

export function getReaderVersion({ isLegacy }: ReadOptions): number {
  return isLegacy ? LEGACY_READER_VERSION : READER_VERSION;
}

export function buildTableDefinition(options: ReadOptions): FileTableDefinition {
  return { readerVersion: getReaderVersion(options) };
}

/** Adds the reader version of `storedSchema` to `options`. An unregistered table gets the current version. */
export function withReaderVersion(options: FileOptions, storedSchema: TableSchema | undefined): ReadOptions {
  if (!storedSchema) return options;
  const { readerVersion = LEGACY_READER_VERSION } = (storedSchema.definition ?? {}) as Partial<FileTableDefinition>;
  return { ...options, isLegacy: readerVersion === LEGACY_READER_VERSION };
}
