import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as activities from '../../libs/client/activities.ts';
import { ADMIN_KEY } from '../support/fabric.ts';
import { buildWorkbook } from '../support/file-builders.ts';
import { useStack } from '../support/stack.ts';

const stack = useStack();
let connection: any;
let tempDirectory: string;

/** Runs the activity `type` with a config block that is built from `operation` and `inputs`. */
const runActivityBlock = (type: any, { operation, ...inputs }: Record<string, unknown>): Promise<any> =>
  activities.runActivity(
    type,
    {
      ...(operation && { [type]: { operation } }),
      inputs: Object.entries(inputs).map(([name, value]) => ({ name, value })),
    },
    { connection },
  );

beforeAll(async () => {
  tempDirectory = await mkdtemp(join(tmpdir(), 'kiwi-activities-'));
  ({ connection } = await activities.kiwi_fabric_connection({ baseUrl: stack.fabric.url, apiKey: ADMIN_KEY }));
});
afterAll(() => rm(tempDirectory, { recursive: true, force: true }));

it('uploads a workbook, registers it and queries it', async () => {
  const path = join(tempDirectory, 'takings.xlsx');
  await writeFile(
    path,
    await buildWorkbook({
      May: [
        ['itemId', 'amount'],
        [1, 5.25],
        [2, 120.5],
      ],
    }),
  );
  const columns = [
    { name: 'itemId', type: 'int' },
    { name: 'amount', type: 'decimal' },
  ];
  const sql = 'SELECT * FROM takings WHERE amount > @minimum';

  const file = await runActivityBlock('kiwi_fabric_file', {
    operation: 'upload',
    path,
    format: 'Excel',
    contentBase64: '',
  });
  const source = await runActivityBlock('kiwi_fabric_datasource', {
    operation: 'registerDataSource',
    name: 'book',
    connectionStringTemplate: file.relativePath,
  });
  const table = await runActivityBlock('kiwi_fabric_datasource', {
    operation: 'registerCapability',
    dataSourceName: 'book',
    tableName: 'takings',
    columns,
  });
  const result = await runActivityBlock('kiwi_fabric_query', { sql, parameters: { minimum: 100 } });

  expect(Object.keys(file).sort()).toEqual([
    'fileId',
    'format',
    'originalName',
    'relativePath',
    'sizeBytes',
    'uploadedAt',
  ]);
  expect(source).toEqual({
    id: expect.any(String),
    name: 'book',
    type: 'File',
    subType: 'Excel',
    connectionStringTemplate: file.relativePath,
    isActive: true,
  });
  expect(table).toEqual({
    dataSourceName: 'book',
    tableName: 'takings',
    columns: columns.map((column) => expect.objectContaining(column)),
    predicateCapabilities: 'None',
    supportsProjection: true,
    supportsPaging: true,
  });
  expect(result).toEqual({
    rows: [{ itemId: 2, amount: 120.5 }],
    rowCount: 1,
    originalSql: sql,
    totalMs: expect.any(Number),
    sourceSummaries: [expect.objectContaining({ dataSourceName: 'book' })],
  });
});

it('uploads from base64 and from a storage, which takes precedence over path, and lists and deletes files', async () => {
  await writeFile(join(tempDirectory, 'stored.csv'), 'a\n1\n');
  await connection.createStorage({ id: 'drop', location: tempDirectory, areas: [{ id: 'all', path: '.' }] });
  const storageReference = { storageId: 'drop', areaId: 'all', relativePath: 'stored.csv', path: 'ignored.csv' };

  const uploadResult = await runActivityBlock('kiwi_fabric_file', {
    operation: 'upload',
    fileName: 'sent.csv',
    contentBase64: btoa('a\n'),
  });
  const copyResult = await runActivityBlock('kiwi_fabric_file', { operation: 'upload', ...storageReference });
  const { message } = await runActivityBlock('kiwi_fabric_file', { operation: 'delete', fileId: uploadResult.fileId });
  const { files } = await runActivityBlock('kiwi_fabric_file', { operation: 'list' });

  expect([uploadResult.sizeBytes, copyResult.originalName, message]).toEqual([
    2,
    'stored.csv',
    expect.stringContaining('sent.csv'),
  ]);
  expect(files).toContainEqual(copyResult);
  expect(files).not.toContainEqual(uploadResult);
});

it('runs a saga with its own baseUrl, and returns the result of a compensated saga', async () => {
  const shop = await stack.createDatabase(
    'CREATE TABLE orders (id serial PRIMARY KEY, "customerId" int, total numeric CHECK (total > 0))',
  );
  await stack.api.addDatabase('shop', shop.url);
  const buildInsertStep = (id: string, total: number) =>
    ({ id, table: 'orders', operation: 'insert', payload: { customerId: 7, total } }) as const;

  const succeededResult = await activities.kiwi_fabric_saga({
    baseUrl: stack.fabric.url,
    apiKey: ADMIN_KEY,
    steps: [buildInsertStep('a', 19.99)],
  });
  const compensatedResult = await runActivityBlock('kiwi_fabric_saga', {
    sagaId: 'custom-id',
    steps: [buildInsertStep('a', 1), { ...buildInsertStep('b', -1), dependsOn: ['a'] }],
  });

  expect(succeededResult).toEqual({
    sagaId: expect.any(String),
    success: true,
    durationMs: expect.any(Number),
    errorMessage: null,
    steps: [expect.objectContaining({ id: 'a' })],
    gaps: [],
  });
  expect(compensatedResult).toMatchObject({
    sagaId: 'custom-id',
    success: false,
    steps: [{}, {}, { id: 'a:compensation' }],
  });
  expect(await shop.sql('SELECT total FROM orders')).toEqual([{ total: '19.99' }]);
});

it('omits the API key when the connection is serialized', () => {
  expect(JSON.parse(JSON.stringify({ connection }))).toEqual({ connection: { baseUrl: stack.fabric.url } });
});

it.each([
  ['not valid', () => activities.kiwi_fabric_connection({ baseUrl: stack.fabric.url, apiKey: 'wrong' })],
  ['an "apiKey"', () => runActivityBlock('kiwi_fabric_query', { baseUrl: stack.service.url, sql: 'SELECT 1' })],
  ['no input "paramters"', () => runActivityBlock('kiwi_fabric_query', { sql: 'SELECT 1', paramters: {} })],
  ['"operation" must be', () => runActivityBlock('kiwi_fabric_file', { fileId: 'a' })],
  ['requires exactly one of', () => runActivityBlock('kiwi_fabric_file', { operation: 'upload' })],
  ['no activity "toString"', () => runActivityBlock('toString', {})],
  ['has "inputs"', () => activities.runActivity('kiwi_fabric_query', { sql: 'SELECT 1' } as any)],
])('rejects invalid input with "%s"', async (expectedMessage, invokeActivity) => {
  await expect(invokeActivity()).rejects.toThrow(expectedMessage);
  expect(stack.service.calls).toEqual([]);
});
