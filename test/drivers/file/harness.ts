import { randomUUID } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Connector, TableSchema } from '#connector';
import { getContentPath, type FileFormat, formatUploadPath, UploadDirectory } from '#storage/upload-paths';
import { FileConnector } from '../../../libs/drivers/file/file-connector.ts';
import { queryDuckDb } from '../../support/file-builders.ts';

type Content = string | Buffer | Promise<Buffer>;

export interface ReadSettings {
  options?: any;
  /** Maps each declared column's name to its type. */
  columns?: Record<string, string>;
  sourceName?: string;
  name?: string;
  maxUnpackedBytes?: number;
  conversionTimeoutMs?: number;
}

/** Returns helpers that run the File driver on a temporary data directory, which is removed after the test file. */
export function useFiles() {
  const dataDir = mkdtempSync(join(tmpdir(), "kiwi files=o'k-"));
  const uploadDirectory = new UploadDirectory(dataDir);
  afterAll(() => rm(dataDir, { recursive: true }));

  /** Stores an upload, and returns its directory and a function that opens a source on it. */
  async function storeUpload(format: FileFormat, content: Content, settings: ReadSettings = {}) {
    const { name = 'data', maxUnpackedBytes = 2 ** 30, conversionTimeoutMs = 60_000 } = settings;
    const upload = { id: randomUUID(), format, originalName: name };
    const directory = uploadDirectory.getStoredPath(upload.id);
    await mkdir(directory, { recursive: true });
    await writeFile(getContentPath(directory), await content);
    const config = { name: 'source', connectionStringTemplate: formatUploadPath(upload) };
    const openSource = (options = {}) =>
      new FileConnector({ ...config, options }, format, { uploadDirectory, maxUnpackedBytes, conversionTimeoutMs });
    return { directory, openSource };
  }

  async function readTable(format: FileFormat, content: Content, settings: ReadSettings = {}) {
    const connector = (await storeUpload(format, content, settings)).openSource();
    const { options, sourceName } = settings;
    const columns: any = settings.columns && Object.entries(settings.columns).map(([name, type]) => ({ name, type }));
    const table = (await connector.describeTable(sourceName ?? 'table', 'Table', { sourceName, columns, options }))!;
    const types = Object.fromEntries(table.columns.map(({ name, type }) => [name, type]));
    return { types, rows: await scanTable(connector, table, options) };
  }

  // Returns the error of `readTable` as "CODE: message", or a description of the table if the read succeeds.
  const getReadError = (...inputs: Parameters<typeof readTable>) =>
    readTable(...inputs).then(
      (table) => `The read succeeded: ${JSON.stringify(table)}`,
      (error) => `${error.code}: ${error.message}`,
    );
  return {
    dataDir,
    uploadDirectory,
    storeUpload,
    readTable,
    getReadError,
    readRows: async (...inputs: Parameters<typeof readTable>) => (await readTable(...inputs)).rows,
  };
}

/** Fetches `table`, and returns each row as the text of its values joined by "|". */
export async function scanTable({ reader }: Connector, table: TableSchema, options = {}, columns = table.columns) {
  const plan = reader!.planScan({
    name: table.name,
    table,
    kind: 'Table',
    options,
    columns,
    filters: [],
    parameters: {},
  });
  const { relation, rowCount } = await plan.fetch({ signal: new AbortController().signal } as any);
  const rows = await queryDuckDb(`SELECT coalesce(CAST(COLUMNS(*) AS VARCHAR), 'NULL') FROM ${relation}`);
  expect(rows.length).toBe(rowCount);
  return rows.map((row) => (row as string[]).join('|'));
}
