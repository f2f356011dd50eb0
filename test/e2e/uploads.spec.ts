import { mkdir, mkdtemp, readdir, readFile, rename, rm, symlink, utimes, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { getContentPath, UploadDirectory } from '#storage/upload-paths';
import { waitUntil } from '../support/wait-until.ts';
import { ADMIN_KEY } from '../support/fabric.ts';
import { useStack } from '../support/stack.ts';
import { startUpload } from '../support/upload.ts';

const MAX_UPLOAD_BYTES = 1_000_000;
const CSV = 'id,name\n1,Zoë\n';
const stack = useStack({ KIWI_MAX_UPLOAD_BYTES: String(MAX_UPLOAD_BYTES) });

const getUploadDirectory = () => new UploadDirectory(stack.fabric.dataDir);
const listPendingUploads = () => readdir(getUploadDirectory().pending).catch(() => []);
const readUploadContent = (fileId: string) =>
  readFile(getContentPath(getUploadDirectory().getStoredPath(fileId)), 'utf8');
const listFiles = async () => (await stack.api.requestOk('GET', '/api/files')).files;
const buildBase64Request = (fileName: string, content = CSV) => ({
  fileName,
  contentBase64: Buffer.from(content).toString('base64'),
});
const createClientWithScopes = async (scopes: string[], areas: string[] = []) =>
  stack.api.withKey((await stack.api.requestOk('POST', '/api/keys', { name: 'analyst', scopes, areas })).key);

async function postForm(parts: Record<string, string | File>) {
  const body = new FormData();
  for (const [name, part] of Object.entries(parts)) body.append(name, part);
  const response = await fetch(`${stack.fabric.url}/api/files`, {
    method: 'POST',
    body,
    headers: { authorization: `Bearer ${ADMIN_KEY}` },
  });
  return { status: response.status, body: (await response.json()) as any };
}

it('stores, lists and deletes a multipart upload', async () => {
  const { status, body } = await postForm({ file: new File([CSV], 'Säles (1).txt'), format: 'csv' });

  expect([status, body]).toEqual([
    201,
    {
      fileId: expect.any(String),
      originalName: 'Säles (1).txt',
      relativePath: `csv/${body.fileId}/Säles (1).txt`,
      sizeBytes: Buffer.byteLength(CSV),
      format: 'Csv',
      uploadedAt: expect.stringMatching(/^\d{4}-.*Z$/),
    },
  ]);
  expect(await readUploadContent(body.fileId)).toBe(CSV);
  expect(await listFiles()).toEqual([body]);

  await stack.api.requestOk('DELETE', `/api/files/${body.fileId}`);

  expect([await listFiles(), await readdir(getUploadDirectory().stored), await listPendingUploads()]).toEqual([
    [],
    [],
    [],
  ]);
  expect((await stack.api.delete(`/api/files/${body.fileId}`)).status).toBe(404);
});

it('accepts base64 content, and strips the directories from the file name', async () => {
  const file = await stack.api.requestOk('POST', '/api/files', buildBase64Request('..\\..\\reports/sales.CSV'));

  expect(file).toMatchObject({ originalName: 'sales.CSV', format: 'Csv' });
  expect(await readUploadContent(file.fileId)).toBe(CSV);
});

it('rejects an invalid upload with the cause, and stores nothing', async () => {
  const filesBefore = await listFiles();
  const file = new File([CSV], 'a.csv');
  const uploadWithoutLength = startUpload(stack.fabric.url, 'a.csv');
  await uploadWithoutLength.write(Buffer.alloc(MAX_UPLOAD_BYTES + 1));
  const unterminatedUpload = startUpload(stack.fabric.url, 'a.csv');
  await unterminatedUpload.write(CSV);

  const cases = [
    [await stack.api.post('/api/files', {}), 422, '"contentBase64" is required'],
    [await stack.api.post('/api/files', { fileName: 'a.csv', contentBase64: 'id,name' }), 422, 'not base64'],
    [
      await stack.api.post('/api/files', buildBase64Request('table.zip')),
      422,
      'has no extension of a supported format',
    ],
    [
      await stack.api.post('/api/files', buildBase64Request('a.csv', 'x'.repeat(MAX_UPLOAD_BYTES + 1))),
      413,
      `limit of ${MAX_UPLOAD_BYTES}`,
    ],
    [await stack.api.post('/api/files', 'x', { 'content-type': 'multipart/form-data' }), 400, 'form cannot be read'],
    [await postForm({ format: 'Csv' }), 422, 'one file'],
    [await postForm({ file, other: file }), 422, 'one file'],
    [await postForm({ file, format: 'Word' }), 422, '"format" must be one of'],
    [
      await postForm({ file: new File([Buffer.alloc(3 * MAX_UPLOAD_BYTES)], 'a.csv') }),
      413,
      `limit of ${MAX_UPLOAD_BYTES}`,
    ],
    [await stack.api.post('/api/sagas', 'x', { 'content-type': 'multipart/form-data' }), 415, 'must be JSON'],
    [await uploadWithoutLength.finish(), 413, `limit of ${MAX_UPLOAD_BYTES}`],
    [await unterminatedUpload.endWithoutClosingBoundary(), 400, 'form cannot be read'],
  ] as const;

  for (const [{ body }, status, detail] of cases)
    expect(body).toMatchObject({ status, detail: expect.stringContaining(detail) });
  expect([await listFiles(), await listPendingUploads()]).toEqual([filesBefore, []]);
});

it('reports a file system error, not a database error, when the data directory is unusable', async () => {
  await rm(getUploadDirectory().pending, { recursive: true, force: true });
  await mkdir(getUploadDirectory().stored, { recursive: true });
  await writeFile(getUploadDirectory().pending, '');

  const { body } = await stack.api
    .post('/api/files', buildBase64Request('a.csv'))
    .finally(() => rm(getUploadDirectory().pending));

  expect(body).toMatchObject({ status: 503, detail: expect.stringContaining('its own files') });
});

it('removes the partial file of an aborted upload', async () => {
  const filesBefore = await listFiles();
  const upload = startUpload(stack.fabric.url, 'cut.csv');
  await upload.write(Buffer.alloc(100_000));
  await waitUntil(async () => expect(await listPendingUploads()).toHaveLength(1));

  upload.abort();

  await waitUntil(async () => expect(await listPendingUploads()).toEqual([]));
  expect(await listFiles()).toEqual(filesBefore);
});

it('keeps the committed uploads and removes the partial uploads after a crash', async () => {
  const { fileId } = await stack.api.requestOk('POST', '/api/files', buildBase64Request('kept.csv'));
  const filesBefore = await listFiles();
  await startUpload(stack.fabric.url, 'cut.csv').write(Buffer.alloc(100_000));
  await waitUntil(async () =>
    expect(await readdir(join(getUploadDirectory().pending, (await listPendingUploads())[0]!))).toHaveLength(1),
  );

  await stack.fabric.stop('SIGKILL');
  // On a shared database, a partial upload may belong to another node, so it is removed only when it is old.
  const partialUploadPath = join(getUploadDirectory().pending, (await listPendingUploads())[0]!);
  for (const path of [partialUploadPath, getContentPath(partialUploadPath)]) await utimes(path, 0, 0);
  // Simulates a crash between the commit of the row and the rename of the upload's directory.
  await rename(getUploadDirectory().getStoredPath(fileId), join(getUploadDirectory().pending, fileId));
  await stack.fabric.start();

  await waitUntil(async () => expect(await listPendingUploads()).toEqual([]));
  expect([await listFiles(), await readUploadContent(fileId)]).toEqual([filesBefore, CSV]);
});

describe('a File source', () => {
  it('prevents the deletion of its upload', async () => {
    const [first, second] = [
      await stack.api.requestOk('POST', '/api/files', buildBase64Request('a.csv')),
      await stack.api.requestOk('POST', '/api/files', buildBase64Request('b.tsv')),
    ];
    const source = await stack.api.requestOk('POST', '/api/datasources', {
      name: 'used',
      connectionStringTemplate: first.relativePath,
    });
    expect(source).toMatchObject({ type: 'File', subType: 'CSV', connectionStringTemplate: first.relativePath });

    expect((await stack.api.delete(`/api/files/${first.fileId}`)).body).toMatchObject({
      status: 409,
      detail: expect.stringContaining('"used"'),
    });
    expect(await readUploadContent(first.fileId)).toBe(CSV);

    await stack.api.requestOk('PUT', '/api/datasources/used', { connectionStringTemplate: second.relativePath });
    await stack.api.requestOk('DELETE', `/api/files/${first.fileId}`);
    expect((await stack.api.delete(`/api/files/${second.fileId}`)).status).toBe(409);
    await stack.api.requestOk('DELETE', '/api/datasources/used');
    await stack.api.requestOk('DELETE', `/api/files/${second.fileId}`);
  });

  it('rejects a path that is not an upload', async () => {
    const { relativePath, fileId } = await stack.api.requestOk('POST', '/api/files', buildBase64Request('a.csv'));
    const paths = [
      getContentPath(getUploadDirectory().getStoredPath(fileId)),
      '../secret.key',
      `${relativePath}/../../x`,
      relativePath.replace('a.csv', 'a\u0001.csv'),
      relativePath.replace(fileId, '00000000-0000-7000-8000-000000000000'),
    ];

    for (const connectionStringTemplate of paths) {
      const { body } = await stack.api.post('/api/datasources', {
        name: 'other',
        subType: 'CSV',
        connectionStringTemplate,
      });
      expect(body).toMatchObject({ status: 422, detail: expect.stringContaining('only an upload') });
    }
  });

  it('is the only source type that a key with the "files" scope can register or change', async () => {
    const analyst = await createClientWithScopes(['files']);
    const { relativePath } = await analyst.requestOk('POST', '/api/files', buildBase64Request('a.csv'));
    const columns = [{ name: 'id', type: 'int' }];
    await stack.api.requestOk('POST', '/api/capabilities', {
      dataSourceName: 'service',
      tableName: 'admin_table',
      columns,
    });
    await analyst.requestOk('POST', '/api/datasources', { name: 'own_upload', connectionStringTemplate: relativePath });
    await analyst.requestOk('POST', '/api/capabilities', { dataSourceName: 'own_upload', tableName: 'own_upload' });
    const restSourceFields = { type: 'rest', connectionStringTemplate: stack.service.url };

    const responses = [
      await analyst.post('/api/datasources', { name: 'web', ...restSourceFields }),
      await analyst.put('/api/datasources/own_upload', restSourceFields),
      await analyst.put('/api/datasources/SERVICE', { type: 'File', connectionStringTemplate: relativePath }),
      await analyst.post('/api/datasources/service/test'),
      await analyst.post('/api/datasources/service/discover'),
      await analyst.delete('/api/datasources/service'),
      await analyst.post('/api/capabilities', { dataSourceName: 'service', tableName: 'more', columns }),
      await analyst.put('/api/capabilities/own_upload', { dataSourceName: 'service', columns }),
      await analyst.put('/api/capabilities/admin_table', { dataSourceName: 'own_upload' }),
      await analyst.delete('/api/capabilities/admin_table'),
    ];

    expect(responses.map(({ status }) => status)).toEqual(responses.map(() => 403));
    await analyst.requestOk('DELETE', '/api/capabilities/own_upload');
    await analyst.requestOk('DELETE', '/api/datasources/own_upload');
  });
});

describe('a storage', () => {
  let location: string;
  const buildImportRequest = (relativePath: string, areaId = 'sales') => ({ storageId: 'share', areaId, relativePath });

  beforeAll(async () => {
    location = await mkdtemp(join(tmpdir(), 'kiwi-share-'));
    await mkdir(join(location, 'sales/2024'), { recursive: true });
    await mkdir(join(location, 'sales-private'));
    await writeFile(join(location, 'sales/2024/q1.csv'), CSV);
    await writeFile(join(location, 'sales-private/pay.csv'), CSV);
    await symlink('2024/q1.csv', join(location, 'sales/latest.csv'));
    await symlink('../sales-private', join(location, 'sales/link'));
    const areas = [
      { id: 'sales', path: 'sales' },
      { id: 'private', path: 'sales-private' },
    ];
    await stack.api.requestOk('POST', '/api/storages', { id: 'share', location, areas });
  });
  afterAll(() => rm(location, { recursive: true }));

  it('lets a key import only the files in its areas', async () => {
    const analyst = await createClientWithScopes(['files'], ['share/sales']);

    const copy = await analyst.requestOk('POST', '/api/files', buildImportRequest('2024\\q1.csv'));
    expect([copy.originalName, await readUploadContent(copy.fileId)]).toEqual(['q1.csv', CSV]);
    await analyst.requestOk('POST', '/api/files', buildImportRequest('latest.csv'));
    for (const [request, code] of [
      [buildImportRequest('pay.csv', 'private'), 'AREA_NOT_ALLOWED'],
      [buildImportRequest('../sales-private/pay.csv'), 'PATH_OUTSIDE_ROOT'],
      [buildImportRequest(join(location, 'sales-private/pay.csv')), 'PATH_OUTSIDE_ROOT'],
      [buildImportRequest('link/pay.csv'), 'PATH_OUTSIDE_ROOT'],
      [buildImportRequest('missing.csv'), 'NOT_FOUND'],
      [buildImportRequest('2024'), 'NOT_FOUND'],
    ] as const) {
      const { body, text } = await analyst.post('/api/files', request);
      expect(body.code).toBe(code);
      expect(text).not.toContain(location);
    }
  });

  it('is listed, updated and deleted without its location appearing in a response', async () => {
    const secondStorage = { id: 'spare', location, areas: [] };
    const changedStorage = { id: 'spare', areas: [{ id: 'all', path: '.' }], etag: expect.any(String) };
    await stack.api.requestOk('POST', '/api/storages', secondStorage);

    expect((await stack.api.post('/api/storages', secondStorage)).status).toBe(409);
    expect(await stack.api.requestOk('PUT', '/api/storages/spare', { areas: changedStorage.areas })).toEqual(
      changedStorage,
    );
    expect((await stack.api.requestOk('GET', '/api/storages')).storages[1]).toEqual(changedStorage);
    expect((await stack.api.put('/api/storages/spare', { location: 'ftp://host' })).body.code).toBe('INVALID_FIELD');
    expect((await stack.api.put('/api/storages/spare', { areas: [{ id: 'up', path: '..' }] })).body.code).toBe(
      'PATH_OUTSIDE_ROOT',
    );
    await stack.api.requestOk('DELETE', '/api/storages/spare');
    expect((await stack.api.get('/api/storages/spare')).status).toBe(404);
  });
});
