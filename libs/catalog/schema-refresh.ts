import { type Column, findByName, type TableSchema } from '#connector';
import type { DataSourceEntity, StoredSchema } from './entities.ts';

type SourceKind = Pick<DataSourceEntity, 'type' | 'subType'>;

/**
 * Updates a registered table to the `currentSchema` at its source. New columns are added only if the columns were
 * never declared, because a declaration may hide the others on purpose.
 */
export function refreshSchema(
  storedSchema: StoredSchema,
  currentSchema: TableSchema,
  source: SourceKind,
): StoredSchema {
  // A sample of rows may miss a column that still exists.
  const isSampled = source.type === 'NoSql' || source.subType === 'Qdrant';
  const hasInferredTypes = isSampled || isFileSource(source);
  const findCurrentColumn = (name: string): Column | undefined =>
    findByName(currentSchema.columns, name) ??
    // A declared column matches a file's header regardless of spaces and punctuation.
    (isFileSource(source)
      ? currentSchema.columns.find((column) => toLooseName(column.name) === toLooseName(name))
      : undefined);

  const matchedColumns = new Set<Column>();
  const columns = storedSchema.columns.flatMap((column): Column[] => {
    const match = findCurrentColumn(column.name);
    if (!match) return isSampled ? [column] : [];
    matchedColumns.add(match);
    if (hasInferredTypes) return [column];
    if (storedSchema.hasAllColumns || match.nativeType !== column.nativeType) return [match];
    const { type, precision, scale } = column;
    return [{ ...match, type, precision, scale }];
  });
  if (storedSchema.hasAllColumns)
    columns.push(...currentSchema.columns.filter((column) => !matchedColumns.has(column)));
  if (columns.length === 0) return storedSchema;

  const isKeyValid = storedSchema.key.length > 0 && (isSampled || storedSchema.key.every(findCurrentColumn));
  return {
    ...(isSampled ? storedSchema : currentSchema),
    ...(currentSchema.uniqueKeys && { uniqueKeys: currentSchema.uniqueKeys }),
    hasAllColumns: storedSchema.hasAllColumns,
    columns,
    key: isKeyValid ? storedSchema.key : currentSchema.key,
  };
}

export function isFileSource({ type }: SourceKind): boolean {
  return type === 'File' || type === 'Cloud';
}

function toLooseName(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{M}\p{N}]/gu, '');
}
