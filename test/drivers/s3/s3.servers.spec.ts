import { randomBytes } from 'node:crypto';
import { readdir, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { UploadDirectory } from '#storage/upload-paths';
import { listCodeBlocks } from '../../docs/manual.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { type Fabric, startFabric } from '../../support/fabric.ts';
import { buildAvroFile, buildAvroRecordSchema, buildParquet, buildWorkbook } from '../../support/file-builders.ts';
import { startPostgres } from '../../support/postgres-server.ts';
import { type Proxy, startProxy } from '../../support/proxy.ts';
import { ACCESS_KEY, BUCKET, type S3Server, SECRET, startS3 } from '../../support/s3-server.ts';
import { type Service, startService } from '../../support/service.ts';
import { startUpload } from '../../support/upload.ts';

let s3: S3Server;
let postgres: Awaited<ReturnType<typeof startPostgres>>;
let proxy: Proxy;
let metadataService: Service;
let firstNode: Fabric;
let secondNode: Fabric;

const addSource = (name: string, connectionStringTemplate: string, fields = {}) =>
  firstNode.api.requestOk('POST', '/api/datasources', { name, type: 'Cloud', connectionStringTemplate, ...fields });
const registerTable = (tableName: string, sourceName?: string, fields = {}) =>
  firstNode.api.post('/api/capabilities', { dataSourceName: 'bucket', tableName, sourceName, ...fields });
const runQuery = (sql: string, node = firstNode) => node.api.post('/api/query', { sql });
const getUploadDirectory = (node: Fabric) => new UploadDirectory(node.dataDir);
const getProxyEndpoint = () => proxy.toProxyUrl(s3.endpoint);

async function selectRows(table: string, node = firstNode) {
  const { rows } = await node.api.requestOk('POST', '/api/query', { sql: `SELECT * FROM [${table}] ORDER BY 1` });
  return rows.map((row: object) => Object.values(row));
}

async function registerAndRead(sourceName: string, fields = {}) {
  const tableName = `t${randomBytes(4).toString('hex')}`;
  const { status, body } = await registerTable(tableName, sourceName, fields);
  return status === 201 ? selectRows(tableName) : `${body.code}: ${body.detail}`;
}

beforeAll(async () => {
  [s3, postgres, metadataService] = await Promise.all([startS3(), startPostgres(), startService()]);
  proxy = await startProxy(s3.endpoint);
  const settings = {
    DATABASE_URL: postgres.getUrl(),
    KIWI_ROLE: 'api',
    KIWI_FILES_URL: s3.buildUrl('uploads', getProxyEndpoint()),
    AWS_ACCESS_KEY_ID: ACCESS_KEY,
    AWS_SECRET_ACCESS_KEY: SECRET,
    // In this mode, the AWS client requests its region from the instance metadata service.
    AWS_DEFAULTS_MODE: 'auto',
    AWS_EC2_METADATA_SERVICE_ENDPOINT: metadataService.url,
  };
  [firstNode, secondNode] = await Promise.all([startFabric(settings), startFabric(settings)]);
  await addSource('bucket', s3.buildUrl('data', getProxyEndpoint()));
});
afterEach(() => proxy.clearBreakpoints());
afterAll(async () => {
  await Promise.all([firstNode.destroy(), secondNode.destroy()]);
  await Promise.all([s3.destroy(), postgres.destroy(), proxy.close(), metadataService.close()]);
});

describe('an S3 source', () => {
  it('discovers and reads each format', async () => {
    const sheet = [
      ['id', 'name'],
      [1, 'Zoë'],
    ];
    const files = {
      'a b+é.csv': 'id;name\n1;Zoë\n',
      'b.jsonl': '{"id":1,"name":"Zoë"}',
      'c.parquet': await buildParquet("SELECT 1 AS id, 'Zoë' AS name"),
      'd.avro': await buildAvroFile({ id: 'int', name: 'string' }, [{ id: 1, name: 'Zoë' }]),
      'e.xlsx': await buildWorkbook({ e1: sheet, e2: sheet }),
      'f/part-0.tsv': 'id\tname\n1\tZoë\n',
      'notes.txt': 'no table',
      'pictures/logo.png': 'no table',
    };
    await s3.put(files, 'formats/');
    await addSource('formats', s3.buildUrl('formats'));

    const { tables } = await firstNode.api.requestOk('POST', '/api/datasources/formats/discover', { register: true });

    expect(tables.map(({ sourceName }: any) => sourceName)).toEqual([
      'a b+é.csv',
      'b.jsonl',
      'c.parquet',
      'd.avro',
      'e.xlsx#e1',
      'e.xlsx#e2',
      'f',
    ]);
    for (const { tableName } of tables) expect(await selectRows(tableName)).toEqual([[1, 'Zoë']]);
  });

  it('runs the example of the manual', async () => {
    const [source, capability] = listCodeBlocks('docs/files.md')
      .filter(({ text }) => text.includes('"exports"'))
      .map(({ text }) => JSON.parse(text.slice(text.indexOf('{'))));
    await s3.put({ 'exports/orders/year=2024/part-0.parquet': await buildParquet('SELECT 7 AS id') });
    const access = { username: ACCESS_KEY, password: SECRET, options: { ...source.options, endpoint: s3.endpoint } };
    await addSource(source.name, source.connectionStringTemplate.replace('acme', BUCKET), access);

    await firstNode.api.requestOk('POST', '/api/capabilities', capability);

    expect(await selectRows(capability.tableName)).toEqual([[7, 2024]]);
  });

  it("resolves a table by its name without an extension, or by the source's URL", async () => {
    await s3.put({ 'data/plain.csv': 'id\n1\n', 'data/parts/1.csv': 'id\n2\n', 'data/parts2/1.csv': 'id\n3\n' });
    await addSource('one file', s3.buildUrl('data/plain.csv'));
    await addSource('one directory', s3.buildUrl('data/parts/'));

    await registerTable('plain');
    await registerTable('any', undefined, { dataSourceName: 'one file' });
    await registerTable('parts', undefined, { dataSourceName: 'one directory' });

    expect([await selectRows('plain'), await selectRows('any'), await selectRows('parts')]).toEqual([
      [[1]],
      [[1]],
      [[2]],
    ]);
    expect((await registerTable('mistyped')).body.code).toBe('UNKNOWN_TABLE');
    expect(await registerAndRead('../formats/b.jsonl')).toMatch(/^PATH_OUTSIDE_ROOT/);
  });

  it('reads a directory as one table, with columns matched by name and types that fit every file', async () => {
    const files = {
      'region=a%2Fb/1.parquet': await buildParquet('SELECT 1 AS id, 9007199254740993 AS amount'),
      'region=__HIVE_DEFAULT_PARTITION__/2.parquet': await buildParquet(
        "SELECT 0.5::DOUBLE AS AMOUNT, 2 AS id, 'x' AS late",
      ),
      '_temporary/3.parquet': 'half written',
      _SUCCESS: 'ok',
    };
    await s3.put(files, 'data/sales/');
    await registerTable('sales');

    const { text } = await runQuery('SELECT id, amount, region, late FROM sales ORDER BY id');

    expect(text.replace(/\s/g, '')).toContain(
      '[{"id":1,"amount":9007199254740993.0,"region":"a/b","late":null},{"id":2,"amount":0.5,"region":null,"late":"x"}]',
    );
  });

  it('rejects a directory if any of its files is unreadable', async () => {
    await s3.put({ 'a.csv': 'id,n\n1,2\n', 'b.csv': 'id,n\n3,4,5\n', 'c.csv.gz': 'x' }, 'data/mixed/');

    expect(await registerAndRead('mixed')).toMatch(/^UNREADABLE_FILE: "c.csv.gz" is not in the format/);
    expect(await registerAndRead('mixed/*.csv')).toMatch(/^UNREADABLE_FILE: .*"b.csv"/);
    expect(await registerAndRead('mixed/a*.csv')).toEqual([[1, 2]]);
  });

  it('follows a listing past its first page', async () => {
    const markers = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`m${index}`, '']));
    await s3.put({ 'a.csv': 'id\n1\n', ...markers, 'z.csv': 'id\n2\n' }, 'data/long/');

    expect(await registerAndRead('long')).toEqual([[1], [2]]);
  });

  it('sees each change at the next query, and fetches only what has changed', async () => {
    await s3.put({ '1.csv': 'id\n1\n', '2.csv': 'id\n2\n' }, 'data/live/');
    await registerTable('live');
    await registerTable('second', 'live/2.csv');
    // A second download of 1.csv would hang.
    proxy.pauseRequest(/^GET \S*live\/1\.csv/);

    await s3.put({ '2.csv': 'id\n3\n', '4.csv': 'id\n4\n' }, 'data/live/');
    expect([await selectRows('live'), await selectRows('second')]).toEqual([[[1], [3], [4]], [[3]]]);
    await s3.remove('data/live/2.csv');
    expect(await selectRows('live')).toEqual([[1], [4]]);

    expect((await runQuery('SELECT * FROM second')).body.detail).toBe(
      'Source "bucket" no longer has data at "live/2.csv".',
    );
  });

  it('retries when an object changes between the listing and the download', async () => {
    await s3.put({ 'data/changing.csv': 'id\n1\n' });
    await registerTable('changing');
    await s3.put({ 'data/changing.csv': 'id\n2\n' });
    const download = proxy.pauseRequest(/^GET \S*changing\.csv/);

    const rows = selectRows('changing');
    await download.waitUntilReached();
    await s3.put({ 'data/changing.csv': 'id\n3\n' });
    download.resume();

    expect(await rows).toEqual([[3]]);
    await s3.put({ 'data/changing.csv': 'id\n2\n' });
    expect(await selectRows('changing')).toEqual([[2]]);
  });

  it('reads a Delta table in place, at its newest version', async () => {
    const buildCommit = (version: number, ...actions: object[]) => ({
      [`_delta_log/${String(version).padStart(20, '0')}.json`]: actions
        .map((action) => JSON.stringify(action))
        .join('\n'),
    });
    const schemaString = JSON.stringify({ fields: [{ name: 'id', type: 'long' }] });
    const initialActions = [
      { protocol: { minReaderVersion: 1 } },
      { metaData: { schemaString, partitionColumns: [] } },
    ];
    const data = {
      'a.parquet': await buildParquet('SELECT 1 AS id'),
      'b c.parquet': await buildParquet('SELECT 2 AS id'),
    };
    await s3.put({ ...data, ...buildCommit(0, ...initialActions, { add: { path: 'a.parquet' } }) }, 'data/lake/delta/');
    await registerTable('delta', 'lake/delta');
    expect(await selectRows('delta')).toEqual([[1]]);

    await s3.put(
      buildCommit(1, { remove: { path: 'a.parquet' } }, { add: { path: 'b%20c.parquet' } }),
      'data/lake/delta/',
    );
    expect(await selectRows('delta')).toEqual([[2]]);
    expect(await registerAndRead('lake/*.parquet')).toMatch(/is a Delta or Iceberg table, and must be named by itself/);

    await s3.put(buildCommit(2, { add: { path: '../../plain.csv' } }), 'data/lake/delta/');
    expect((await runQuery('SELECT * FROM delta')).body.code).toBe('PATH_OUTSIDE_ROOT');
  });

  it('reads an Iceberg table in place', async () => {
    const location = 's3a://elsewhere/table';
    const data_file = { file_path: `${location}/data/a.parquet`, file_format: 'PARQUET', partition: {} };
    const file = buildAvroRecordSchema('File', {
      file_path: 'string',
      file_format: 'string',
      partition: buildAvroRecordSchema('None', {}),
    });
    const table = {
      'data/a.parquet': await buildParquet('SELECT 1 AS old', '{old: 1}'),
      'data/orphan.parquet': 'never committed',
      'metadata/m.avro': await buildAvroFile({ status: 'int', data_file: file }, [{ status: 1, data_file }]),
      'metadata/v1.metadata.json': JSON.stringify({
        'format-version': 1,
        location,
        schema: { fields: [{ id: 1, name: 'id', type: 'int' }] },
        'current-snapshot-id': 1,
        snapshots: [{ 'snapshot-id': 1, manifests: [`${location}/metadata/m.avro`] }],
      }),
    };
    await s3.put(table, 'iceberg/');
    await addSource('iceberg', s3.buildUrl('iceberg'));

    await firstNode.api.requestOk('POST', '/api/datasources/iceberg/discover', { register: true });

    expect(await selectRows('iceberg')).toEqual([[1]]);
  });

  it('uses ambient credentials only with credentials=ambient, and exposes no secret', async () => {
    await s3.client.createBucket({ Bucket: 'open' });
    const sources = [
      await addSource('unsigned', `s3://${BUCKET}?endpoint=${s3.endpoint}`),
      await addSource('public', `s3://open?endpoint=${s3.endpoint}`),
      await addSource('wrong', s3.buildUrl('').replace(SECRET, `${SECRET}2`)),
      await addSource('ambient', `s3://${BUCKET}?endpoint=${s3.endpoint}&credentials=ambient`),
    ];
    const testSource = (name: string) => firstNode.api.requestOk('POST', `/api/datasources/${name}/test`);

    expect([await testSource('unsigned'), await testSource('public'), await testSource('wrong')]).toMatchObject([
      { ok: false, message: 'Source "unsigned" cannot be used: its object store returned status 403 (AccessDenied).' },
      { ok: true },
      { ok: false, message: expect.stringContaining('SignatureDoesNotMatch') },
    ]);
    expect(metadataService.calls).toEqual([]);
    expect(await testSource('ambient')).toMatchObject({ ok: true });
    expect(metadataService.calls).not.toEqual([]);
    expect(JSON.stringify(sources) + firstNode.getOutput()).not.toContain('planted');
  });
});

describe('uploads in a shared bucket', () => {
  const expectNoLocalUploads = async (node: Fabric) => {
    const { pending, stored } = getUploadDirectory(node);
    expect([await readdir(pending), await readdir(stored)]).toEqual([[], []]);
  };

  it('are sent in parts to one node, and read and deleted on another', async () => {
    const upload = startUpload(firstNode.url, 'wide.csv');
    await upload.write(`id,text\n${`1,${'x'.repeat(997)}\n`.repeat(9000)}`);
    const { fileId, relativePath, sizeBytes } = (await upload.finish()).body;

    await secondNode.api.requestOk('POST', '/api/datasources', {
      name: 'wide',
      connectionStringTemplate: relativePath,
    });
    await secondNode.api.requestOk('POST', '/api/datasources/wide/discover', { register: true });

    expect((await runQuery('SELECT SUM(id) AS n FROM wide', secondNode)).body.rows).toEqual([{ n: 9000 }]);
    expect(await s3.client.headObject({ Bucket: BUCKET, Key: `uploads/${fileId}/content` })).toMatchObject({
      ContentLength: sizeBytes,
      ETag: expect.stringMatching(/-2"$/),
    });
    expect((await secondNode.api.delete(`/api/files/${fileId}`)).status).toBe(409);
    for (const path of ['capabilities/wide', 'datasources/wide', `files/${fileId}`]) {
      await secondNode.api.requestOk('DELETE', `/api/${path}`);
    }
    expect(await s3.listKeys('uploads/')).toEqual([]);
    await expectNoLocalUploads(firstNode);
  });

  it('leave no files when they are aborted, or rejected after their last byte', async () => {
    const [abortedUpload, rejectedUpload] = [
      startUpload(firstNode.url, 'cut.csv'),
      startUpload(firstNode.url, 'unknown.bin'),
    ];
    await Promise.all([abortedUpload.write('id\n1\n'), rejectedUpload.write('id\n1\n')]);
    await waitUntil(async () => expect(await readdir(getUploadDirectory(firstNode).pending)).toHaveLength(2));

    abortedUpload.abort();

    expect((await rejectedUpload.finish()).status).toBe(422);
    await waitUntil(() => expectNoLocalUploads(firstNode));
    expect([await s3.listKeys('uploads/'), (await secondNode.api.requestOk('GET', '/api/files')).files]).toEqual([
      [],
      [],
    ]);
  });

  it('are not listed when their node crashes, and are removed with its idle copies after the restart', async () => {
    const putResponse = proxy.pauseReply(/^PUT \S*uploads/);
    const pendingResponse = secondNode.api
      .post('/api/files', { fileName: 'a.csv', contentBase64: 'aWQKMQo=' })
      .catch(() => 'none');
    await putResponse.waitUntilReached();
    await waitUntil(async () => expect(await s3.listKeys('uploads/')).toHaveLength(1));
    await secondNode.stop('SIGKILL');
    const { pending, copies } = getUploadDirectory(secondNode);
    for (const directory of [pending, copies]) {
      for (const name of await readdir(directory, { recursive: true })) await utimes(join(directory, name), 0, 0);
    }

    await secondNode.start();

    expect([await pendingResponse, (await firstNode.api.requestOk('GET', '/api/files')).files]).toEqual(['none', []]);
    await waitUntil(async () => expect([await s3.listKeys('uploads/'), await readdir(copies)]).toEqual([[], []]));
  });

  it('fail the startup when KIWI_FILES_URL is invalid', async () => {
    await expect(startFabric({ DATABASE_URL: postgres.getUrl(), KIWI_FILES_URL: 's3://b?x=1' })).rejects.toThrow(
      /code 2.*KIWI_FILES_URL takes an S3 URL/s,
    );
  });
});

describe('a storage in a bucket', () => {
  const copyFile = (relativePath: string, storageId = 'valid') =>
    firstNode.api.post('/api/files', { storageId, areaId: 'reports', relativePath });
  const areas = [{ id: 'reports', path: 'reports' }];

  it('serves only the files of an area, without exposing its location', async () => {
    await s3.put({ 'reports/may.csv': 'id\n1\n', 'reports2/other.csv': 'id\n2\n' }, 'private-prefix/');
    const storages = {
      valid: s3.buildUrl('private-prefix'),
      unauthorized: s3.buildUrl('private-prefix').replace(SECRET, 'planted'),
      missing: s3.buildUrl('private-prefix').replace(`@${BUCKET}`, `@${BUCKET}-missing`),
    };
    for (const [id, location] of Object.entries(storages)) {
      await firstNode.api.requestOk('POST', '/api/storages', { id, location, areas });
    }
    await firstNode.api.requestOk('PUT', '/api/storages/valid', { areas });

    const responses = [
      await copyFile('may.csv'),
      await copyFile('../reports2/other.csv'),
      await copyFile('june.csv'),
      await copyFile('may.csv', 'unauthorized'),
      await copyFile('may.csv', 'missing'),
      await firstNode.api.get('/api/storages'),
    ];

    expect(responses.map(({ status }) => status)).toEqual([201, 422, 404, 502, 502, 200]);
    expect(responses[0]!.body).toMatchObject({ originalName: 'may.csv', sizeBytes: 5 });
    const database = new pg.Client(postgres.getUrl());
    await database.connect();
    const { rows } = await database.query('SELECT * FROM kiwi_storages').finally(() => database.end());
    const exposedText = responses.map(({ text }) => text).join() + JSON.stringify(rows) + firstNode.getOutput();
    expect(exposedText).not.toMatch(
      new RegExp(`private-prefix|planted|${BUCKET}|${ACCESS_KEY}|${new URL(s3.endpoint).host}`),
    );
  });
});
