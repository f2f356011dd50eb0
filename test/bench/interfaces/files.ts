import { createReadStream } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { startUpload } from '../../support/upload.ts';
import { defineFeature, buildArray } from './feature.ts';
import { createQueryTrial, createExportTrial } from './queries.ts';
import { countOutputLines } from './output-file.ts';
import type { InterfaceEnvironment } from './environment.ts';

const MEBIBYTE = 2 ** 20;
const STORAGE_DIRECTORY = 'area';

const ensureFile = ({ ensureFixture }: InterfaceEnvironment, name: string, buildContent: () => string | Buffer) =>
  ensureFixture(name, async () => {
    await mkdir(STORAGE_DIRECTORY, { recursive: true });
    await writeFile(`${STORAGE_DIRECTORY}/${name}`, buildContent());
    return `${STORAGE_DIRECTORY}/${name}`;
  });
const ensureFileOfSize = (environment: InterfaceEnvironment, size: number) =>
  ensureFile(environment, `${size}-mib.csv`, () => Buffer.alloc(size * MEBIBYTE, '1234,some text,56.78\n'));
const ensureFileWithRows = (environment: InterfaceEnvironment, size: number) =>
  ensureFile(environment, `${size}-rows.csv`, () => `id,region,amount\n${buildArray(size, formatCsvLine).join('')}`);
const formatCsvLine = (id: number) => `${id},region ${id % 20},${(id % 9973) / 100}\n`;

const ensureUploadedTable = (environment: InterfaceEnvironment, size: number) =>
  environment.ensureFixture(
    `table of ${size}`,
    async () => (await environment.client.uploadTable(await ensureFileWithRows(environment, size))).table.tableName,
  );

async function uploadFile({ url }: InterfaceEnvironment, path: string) {
  const upload = startUpload(url, basename(path));
  for await (const chunk of createReadStream(path, { highWaterMark: MEBIBYTE })) await upload.write(chunk);
  return (await upload.finish()).body;
}

/** Returns a function that returns an uploaded file's size in MiB, and deletes the file to free disk space. */
const createMebibyteCounter = (environment: InterfaceEnvironment) => async (file: any) => {
  await environment.client.deleteFile(file.fileId);
  return file.sizeBytes / MEBIBYTE;
};

export const FILE_FEATURES = [
  defineFeature('file-upload', 5, 'MiB', async (environment, size) => {
    const path = await ensureFileOfSize(environment, size);
    return {
      http: () => uploadFile(environment, path),
      sdk: () => environment.client.uploadFile(path),
      cli: `file upload ${path} --no-table --json`,
      countItems: createMebibyteCounter(environment),
    };
  }),
  defineFeature('file-copy', 5, 'MiB', async (environment, size) => {
    const storageReference = {
      storageId: 'drop',
      areaId: 'all',
      relativePath: basename(await ensureFileOfSize(environment, size)),
    };
    const storage = { id: 'drop', location: resolve(STORAGE_DIRECTORY), areas: [{ id: 'all', path: '.' }] };
    await environment.ensureFixture('storage', () => environment.client.createStorage(storage));
    return {
      http: () => environment.requestJson('POST /api/files', storageReference),
      sdk: () => environment.client.createFile(storageReference),
      cli: `file copy drop all ${storageReference.relativePath} --json`,
      countItems: createMebibyteCounter(environment),
    };
  }),
  defineFeature('file-to-table', 10_000, 'rows', async (environment, size) => {
    const [path, name] = [await ensureFileWithRows(environment, size), environment.generateName()];
    return {
      async http() {
        const { relativePath } = await uploadFile(environment, path);
        await environment.requestJson('POST /api/datasources', {
          name,
          type: 'File',
          connectionStringTemplate: relativePath,
        });
        await environment.requestJson('POST /api/capabilities', { dataSourceName: name, tableName: name });
      },
      sdk: () => environment.client.uploadTable(path, { tableName: name }),
      cli: `file upload ${path} --table ${name}`,
      countItems: async () => (await environment.client.query<any>(`SELECT COUNT(*) AS n FROM ${name}`)).rows[0].n,
    };
  }),
  defineFeature('file-query', 50_000, 'rows', async (environment, size) => {
    const sql = `SELECT region, COUNT(*) AS n, SUM(amount) AS amount FROM ${await ensureUploadedTable(environment, size)} GROUP BY region`;
    return createQueryTrial(environment, sql, ({ rows }) => rows.reduce((sum: number, { n }: any) => sum + n, 0));
  }),
  // No route returns the original bytes of an upload, so this feature exports its table.
  defineFeature('file-download', 50_000, 'rows, as CSV', async (environment, size) =>
    createExportTrial(
      environment,
      `SELECT * FROM ${await ensureUploadedTable(environment, size)}`,
      'csv',
      async () => (await countOutputLines()) - 1,
    ),
  ),
];
