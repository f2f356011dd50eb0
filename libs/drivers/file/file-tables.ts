import { parse } from 'node:path';
import { type TableDeclaration, findByName, type TableSchema } from '#connector';
import { FabricError } from '#errors';
import { findByNormalizedName } from './names.ts';
import type { FileOptions } from './options.ts';
import { buildTableDefinition, type ReadOptions, withReaderVersion } from './table-definition-format.ts';
import { createAmbiguousFileError, createUnreadableFileError } from './errors.ts';
import type { TableCache } from './table-cache.ts';
import type { DeclaredColumn } from './tables.ts';
import { normalizeDeclaredColumn } from './type-inference/stored-types.ts';

// A workbook has one table for each sheet. Any other file is a single table.

export async function discoverTables(cache: TableCache, options: FileOptions): Promise<TableSchema[]> {
  if (cache.file.format !== 'Excel') return [await buildTableSchema(cache, options)];
  const names = options.sheet === undefined ? await listVisibleSheets(cache) : [options.sheet];
  const schemas: TableSchema[] = [];
  for (const name of names)
    schemas.push(await buildTableSchema(cache, { ...options, sheet: await resolveSheetName(cache, name) }));
  return schemas;
}

/** Returns the schema of one table. `fileOptions` are the source's options merged with the capability's. */
export async function describeTable(
  cache: TableCache,
  sourceName: string,
  declaration: TableDeclaration,
  fileOptions: FileOptions,
): Promise<TableSchema> {
  const options = withReaderVersion(fileOptions, declaration.storedSchema);
  const columns = declaration.columns?.length ? declaration.columns.map(normalizeDeclaredColumn) : undefined;
  if (cache.file.format !== 'Excel') return buildTableSchema(cache, options, columns);

  const capabilitySheet = declaration.options?.sheet === undefined ? declaration.sourceName : options.sheet;
  const sheetName = capabilitySheet ?? options.sheet ?? findByName(await cache.listSheets(), sourceName)?.name;
  const sheet =
    sheetName === undefined ? await inferSheet(cache, columns, options) : await resolveSheetName(cache, sheetName);
  return buildTableSchema(cache, { ...options, sheet }, columns);
}

async function buildTableSchema(
  cache: TableCache,
  options: ReadOptions,
  declaredColumns?: readonly DeclaredColumn[],
): Promise<TableSchema> {
  const { columns } = await cache.getTypedTable(options, declaredColumns);
  if (columns.length === 0) {
    throw createUnreadableFileError(
      `"${cache.file.name}" has no rows, so its columns are not known.`,
      'Declare its "columns".',
    );
  }
  const name = cache.file.format === 'Excel' ? options.sheet! : parse(cache.file.name).name;
  return {
    sourceName: name,
    name,
    columns: columns.map(({ name, type, precision, scale }) => ({ name, type, isNullable: true, precision, scale })),
    key: [],
    ...(cache.file.format === 'Excel' && {
      workbook: { sheet: name, sheets: (await cache.listSheets()).map((sheet) => sheet.name) },
    }),
    isWritable: false,
    definition: buildTableDefinition(options),
  };
}

async function listVisibleSheets(cache: TableCache): Promise<string[]> {
  const sheets = (await cache.listSheets()).filter(({ isHidden, isEmpty }) => !isHidden && !isEmpty);
  if (sheets.length === 0) throw createUnreadableFileError('The workbook has no visible, non-empty sheet.');
  return sheets.map(({ name }) => name);
}

async function resolveSheetName(cache: TableCache, name: string): Promise<string> {
  const sheets = await cache.listSheets();
  const sheet = findByNormalizedName(sheets, name);
  if (sheet) return sheet.name;
  throw new FabricError('UNKNOWN_TABLE', `The workbook has no sheet "${name}".`, {
    hint: `Its sheets are ${formatNames(sheets.map((candidate) => candidate.name))}.`,
  });
}

/** Returns the only sheet that has the declared `columns` or, if none are declared, has more than one column. */
async function inferSheet(
  cache: TableCache,
  columns: readonly DeclaredColumn[] | undefined,
  options: FileOptions,
): Promise<string> {
  const sheets = await listVisibleSheets(cache);
  if (sheets.length === 1) return sheets[0]!;
  const candidates: string[] = [];
  for (const sheet of sheets) {
    const isCandidate = await cache.getCells({ ...options, sheet }).then(
      ({ fields }) => columns?.every(({ name }) => findByNormalizedName(fields, name)) ?? fields.length > 1,
      (error: unknown) => {
        // A sheet that cannot be parsed as a table is an error only if it is selected.
        if (error instanceof FabricError) return !columns;
        throw error;
      },
    );
    if (isCandidate) candidates.push(sheet);
  }
  if (candidates.length === 1) return candidates[0]!;
  throw createAmbiguousFileError('sheet', `The workbook has the sheets ${formatNames(sheets)}.`, 'to one of them');
}

function formatNames(names: readonly string[]): string {
  return names.map((name) => `"${name}"`).join(', ');
}
