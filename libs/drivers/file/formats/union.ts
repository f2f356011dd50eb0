import { quoteName, quoteText } from '#connector';
import type { Workspace } from '../convert/workspace.ts';
import { createUnreadableFileError, quoteExcerpt } from '../errors.ts';
import { buildDataRowsSql } from '../sql.ts';
import type { Cells, Field, Partition, WithPath } from '../tables.ts';
import { toTypedColumn } from '../type-inference/stored-types.ts';

export type PartCells = WithPath<Cells> & { readonly partition: Partition };

/** A column of one file. `constant` is the SQL value of a partition column. */
type PartColumn = Field & { readonly constant?: string };

/** Writes the union of `parts`, with columns matched by name. A column that a file lacks is NULL in its rows. */
export async function unionParts(workspace: Workspace, parts: readonly PartCells[]): Promise<Cells> {
  const groupsByLayout = new Map<string, { part: PartCells; partColumns: Map<string, PartColumn>; paths: string[] }>();
  for (const part of parts) {
    const layoutKey = JSON.stringify([part.fields, part.partition, part.range && part.path]);
    groupsByLayout
      .getOrInsertComputed(layoutKey, () => ({ part, partColumns: getPartColumns(part), paths: [] }))
      .paths.push(part.path);
  }
  const groups = [...groupsByLayout.values()];
  const columns = [...new Set(groups.flatMap(({ partColumns }) => [...partColumns.keys()]))].map((key, index) => ({
    key,
    ...mergeColumns(
      groups.flatMap(({ partColumns }) => partColumns.get(key) ?? []),
      `c${index}`,
    ),
  }));
  const selects = groups.map(({ part, partColumns, paths }) => {
    const items = columns.map(({ key, field, buildValueSql }) => {
      const partColumn = partColumns.get(key);
      return `${partColumn ? buildValueSql(partColumn) : 'NULL'} AS ${field.storedAs}`;
    });
    return `SELECT ${items.join(', ') || 'NULL'} FROM ${buildDataRowsSql(paths, part.range)}`;
  });
  await workspace.writeTable(selects.join(' UNION ALL '));
  return {
    fields: columns.map(({ field }) => field),
    hasSemicolons: parts.some((part) => part.hasSemicolons),
    hasTabs: parts.some((part) => part.hasTabs),
  };
}

function getPartColumns({ fields, partition }: PartCells): Map<string, PartColumn> {
  const partColumns = new Map<string, PartColumn>(fields.map((field) => [field.name.toLowerCase(), field]));
  for (const [name, value] of partition) {
    const constant = value === null ? 'CAST(NULL AS VARCHAR)' : quoteText(value);
    if (!partColumns.has(name.toLowerCase())) partColumns.set(name.toLowerCase(), { name, storedAs: '', constant });
  }
  return partColumns;
}

/**
 * Merges one column of several files. If the types differ, values become text for type inference, because DuckDB's
 * implicit cast may round.
 */
function mergeColumns(
  partColumns: readonly PartColumn[],
  storedName: string,
): { field: Field; buildValueSql: (partColumn: PartColumn) => string } {
  const { name, duckType } = partColumns[0]!;
  const field = {
    name,
    storedAs: storedName,
    hasFractions: partColumns.some(
      (partColumn) => partColumn.hasFractions || /^(DECIMAL|DOUBLE|FLOAT)/.test(partColumn.duckType ?? ''),
    ),
    isQuoted: partColumns.every((partColumn) => partColumn.isQuoted),
    hasOnlyTextCells: partColumns.every((partColumn) => partColumn.hasOnlyTextCells),
    uncalculatedCell: partColumns.find((partColumn) => partColumn.uncalculatedCell)?.uncalculatedCell,
  };
  if (partColumns.every((partColumn) => partColumn.duckType === duckType)) {
    return {
      field: { ...field, duckType },
      buildValueSql: (partColumn) => partColumn.constant ?? quoteName(partColumn.storedAs),
    };
  }
  const types = new Set(partColumns.map((partColumn) => toTypedColumn(partColumn).type));
  if (types.has('Binary'))
    throw createUnreadableFileError(`The column ${quoteExcerpt(name)} holds bytes in some files and not in others.`);
  const buildTextSql = (partColumn: PartColumn): string =>
    partColumn.constant ?? `CAST(${toTypedColumn(partColumn).sql} AS VARCHAR)`;
  if (!types.has('Json')) return { field, buildValueSql: buildTextSql };
  return {
    field: { ...field, duckType: 'JSON' },
    buildValueSql: (partColumn) =>
      toTypedColumn(partColumn).type === 'Json'
        ? buildTextSql(partColumn)
        : `to_json(${buildTextSql(partColumn)})::VARCHAR`,
  };
}
