import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buildWorkbook } from '../../support/file-builders.ts';
import { findFreePort } from '../../support/free-port.ts';
import { buildCallStep } from '../../support/steps.ts';
import { stack, cwd, runCli, getCliOutput, getCliJson, writeTestFile } from './environment.ts';

it("prints a workbook's sheets, and marks the one that was read", async () => {
  const rows = [
    ['id', 'amount'],
    [1, 2],
  ];
  await writeFile(join(cwd, 'takings.xlsx'), await buildWorkbook({ Takings: rows, Returns: rows }));

  expect(await getCliOutput('file upload takings.xlsx')).toContain('Sheets: Takings (read), Returns');
  expect(await getCliOutput('capability show takings')).toContain('Takings (read), Returns');
});

it('changes one option of a source, and keeps the others', async () => {
  await getCliOutput(`source add mail ${stack.service.url} --type Rest --option idempotent=true`);

  expect((await getCliJson('source update mail --option concurrency=5')).options).toEqual({
    idempotent: true,
    concurrency: 5,
  });
});

it('changes the options of a source that cannot be opened only with --replace-options', async () => {
  const certificatePath = join(cwd, 'root.pem');
  await writeFile(certificatePath, '');
  const url = `postgres://ann@127.0.0.1:${await findFreePort()}/books?sslrootcert=${certificatePath}`;
  await stack.api.requestOk('POST', '/api/datasources', {
    name: 'broken',
    type: 'Rdbms',
    connectionStringTemplate: url,
    options: { rateLimit: { limit: 5, intervalMs: 1000 } },
  });
  await rm(certificatePath);
  await stack.fabric.stop();
  await stack.fabric.start();
  await writeFile(certificatePath, '');

  expect(await runCli('source update broken --option concurrency=2')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Its options cannot be read, so nothing was changed.'),
  });
  expect((await getCliJson('source update broken --option concurrency=2 --replace-options')).options).toEqual({
    concurrency: 2,
  });
  await stack.api.requestOk('DELETE', '/api/datasources/broken');
});

it('rejects a stale --if-match, and removes a source and its table with --cascade', async () => {
  await stack.api.requestOk('PUT', '/api/saga-definitions/guarded', { steps: [buildCallStep('first')] });
  await stack.api.requestOk('POST', '/api/virtual-tables', { name: 'guarded', sql: 'SELECT 1 AS n' });
  await writeTestFile('guarded.json', [buildCallStep('second')]);
  await stack.api.addService('retired', stack.service.url);
  const table = { dataSourceName: 'retired', tableName: 'parcels', columns: [{ name: 'id', type: 'string' }] };
  await stack.api.requestOk('POST', '/api/capabilities', table);
  const { id: keyId } = await stack.api.requestOk('POST', '/api/keys', { name: 'guarded', scopes: ['query'] });
  await stack.api.requestOk('POST', '/api/storages', { id: 'guarded', location: import.meta.dirname, areas: [] });
  const commands = [
    'definition save guarded guarded.json',
    'vtable update guarded --desc New',
    'source update retired --option concurrency=2',
    'capability update parcels --desc New',
    `key update ${keyId} --name renamed`,
    'storage update guarded --area all=.',
  ];

  for (const run of await Promise.all(commands.map((command) => runCli(`${command} --if-match "stale"`))))
    expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining('If-Match') });
  for (const path of [`keys/${keyId}`, 'storages/guarded']) await stack.api.requestOk('DELETE', `/api/${path}`);
  await getCliOutput('source remove retired --cascade');

  expect((await stack.api.get('/api/capabilities/parcels')).status).toBe(404);
});

it('refreshes the columns of registered tables, and registers no other', async () => {
  expect(await getCliJson('source discover shop --refresh --tables notes')).toMatchObject([{ tableName: 'notes' }]);
});

it('removes an upload with its table, and uploads it again, under a key with only "files"', async () => {
  const keyOption = `--api-key ${(await getCliOutput('key create uploader --scopes files')).trim()}`;
  await writeTestFile('visits.csv', 'day,count\nMonday,3\n');
  const { file } = await getCliJson(`file upload visits.csv ${keyOption}`);

  await getCliOutput(`file remove ${file.fileId} --with-tables ${keyOption}`);

  expect((await getCliJson(`file upload visits.csv ${keyOption}`)).table.tableName).toBe('visits');
});

it("sets and changes a key's team and grants", async () => {
  const { id, key } = await getCliJson('key create site --scopes saga --team rentals --sources a,b --no-inline-steps');

  await getCliOutput(`key update ${id} --definitions rental-* --reset sources`);

  expect(await getCliJson(`whoami --api-key ${key}`)).toMatchObject({
    team: 'rentals',
    sources: null,
    definitions: ['rental-*'],
    inlineSteps: false,
  });
  expect((await getCliJson('saga list --team rentals')).sagas).toEqual([]);
});

it('prints only the new key, which is limited to its scopes', async () => {
  const key = (await getCliOutput('key create reader --scopes query')).trim();

  expect(await runCli(`saga list --api-key ${key}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('scope'),
  });
});
