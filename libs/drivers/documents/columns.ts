import { type Column, type ColumnType, type TableDeclaration, findByName } from '#connector';

/** The number of rows that are sampled to infer a table's columns. */
export const SAMPLE_ROWS = 1000;
/** Bounds the columns of a table whose field names are data, such as dates. */
export const MAX_COLUMN_COUNT = 500;

/** Returns the narrowest type that holds the values of all `types`. */
export function findCommonType(types: Iterable<ColumnType>): ColumnType {
  const distinctTypes = new Set(types);
  if (distinctTypes.size === 1) return [...distinctTypes][0]!;
  if (distinctTypes.has('Json')) return 'Json';
  if (distinctTypes.size === 0 || [...distinctTypes].some((type) => !['long', 'double', 'decimal'].includes(type)))
    return 'string';
  return distinctTypes.has('decimal') ? 'decimal' : 'double';
}

/** Adds the columns of `declaration` that `sampledColumns` lacks: a sample cannot prove that a field is absent. */
export function addDeclaredColumns(sampledColumns: readonly Column[], declaration?: TableDeclaration): Column[] {
  const unsampledColumns = (declaration?.columns ?? []).filter(({ name }) => !findByName(sampledColumns, name));
  return [...sampledColumns, ...unsampledColumns.map(({ name, type }) => ({ name, type, isNullable: true }))];
}
