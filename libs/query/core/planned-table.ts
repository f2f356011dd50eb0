import type { Column, Reader, TableKind, TableSchema } from '#connector';
import type { JsonObject } from '#json';

/**
 * Returns whether `column` is a decimal without a declared size. A query may have inferred a size and set `isUnsized`.
 */
export function isUnsized(column: Column): boolean {
  return column.type === 'decimal' && (column.precision === undefined || 'isUnsized' in column);
}

/** The properties of a capability that the planner uses. */
export interface PlannedTable {
  readonly name: string;
  readonly dataSourceName: string;
  readonly kind: TableKind;
  readonly schema: TableSchema;
  readonly options: JsonObject;
  readonly predicateCapabilities: 'None' | 'Partial' | 'Full';
  readonly supportsProjection: boolean;
  readonly supportsPaging: boolean;
  readonly reader: Reader;
}
