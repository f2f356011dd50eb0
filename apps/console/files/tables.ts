import pLimit from 'p-limit';
import { type Capability, type JsonObject, type Source, type StoredFile, tableNameFor } from '#client';
import { type Catalog, fetchCatalog } from '../catalog/catalog.ts';
import { api } from '../shell/session.ts';
import { hasErrorCode } from '../ui/errors.ts';
import { storeRegistrationFailure } from './registration-failures.ts';

/** Concurrent registrations would choose the same unused name. */
const runExclusively = pLimit(1);

function listFileSources(file: StoredFile, { sources }: Catalog): Source[] {
  return sources.filter(
    ({ type, connectionStringTemplate }) => type === 'File' && connectionStringTemplate === file.relativePath,
  );
}

export function listFileTables(file: StoredFile, catalog: Catalog): Capability[] {
  const names = listFileSources(file, catalog).map(({ name }) => name);
  return catalog.capabilities.filter(({ dataSourceName }) => names.includes(dataSourceName));
}

/** Derives from the file's name an SQL identifier that needs no brackets and that no source or table uses. */
export function findUnusedName(
  { originalName }: StoredFile,
  { sources, capabilities, virtualTables }: Catalog,
  rejectedNames: readonly string[] = [],
): string {
  // Truncated, so that a numeric suffix fits within the length limit.
  const stem = tableNameFor(originalName).slice(0, 90);
  const names = [...sources, ...virtualTables]
    .map(({ name }) => name)
    .concat(
      capabilities.map(({ tableName }) => tableName),
      rejectedNames,
    );
  const usedNames = new Set(names.map((name) => name.toLowerCase()));
  let name = stem;
  for (let suffix = 2; usedNames.has(name.toLowerCase()); suffix++) name = `${stem}_${suffix}`;
  return name;
}

/** Retries with the next name after `NAME_TAKEN`, because the name may belong to an entry that the key cannot read. */
async function createWithUnusedName<T>(
  file: StoredFile,
  catalog: Catalog,
  create: (name: string) => Promise<T>,
): Promise<T> {
  const rejectedNames: string[] = [];
  for (;;) {
    const name = findUnusedName(file, catalog, rejectedNames);
    try {
      return await create(name);
    } catch (error) {
      if (!hasErrorCode(error, 'NAME_TAKEN')) throw error;
      rejectedNames.push(name);
    }
  }
}

/**
 * Registers a table for an upload, and a source if the upload has none. Unlike the SDK's `uploadTable`, keeps the
 * upload on failure.
 */
export function addTable(file: StoredFile, tableName?: string, options?: JsonObject): Promise<Capability> {
  return runExclusively(() => registerTable(file, tableName, options));
}

async function registerTable(file: StoredFile, tableName?: string, options?: JsonObject): Promise<Capability> {
  storeRegistrationFailure(file, null);
  const catalog = await fetchCatalog();
  const [existingSource] = listFileSources(file, catalog);
  const source =
    existingSource ??
    (await createWithUnusedName(file, catalog, (name) =>
      api.createDataSource({ name, type: 'File', connectionStringTemplate: file.relativePath }),
    ));
  const createTable = (name: string): Promise<Capability> =>
    api.createCapability({ dataSourceName: source.name, tableName: name, predicateCapabilities: 'Full', options });
  try {
    return await (tableName === undefined ? createWithUnusedName(file, catalog, createTable) : createTable(tableName));
  } catch (error) {
    const sheets = isSheetAmbiguous(error) ? await listSheets(source) : undefined;
    storeRegistrationFailure(file, { message: (error as Error).message, sheets });
    if (!existingSource) await api.deleteDataSource(source.name);
    throw error;
  }
}

function isSheetAmbiguous(error: unknown): boolean {
  return hasErrorCode(error, 'AMBIGUOUS_FILE') && error.errors[0]?.pointer === '/options/sheet';
}

/** Returns undefined if a sheet cannot be read without options. */
function listSheets({ name }: Source): Promise<string[] | undefined> {
  return api.discover(name).then(
    (tables) => tables.map(({ sourceName }) => sourceName),
    () => undefined,
  );
}
