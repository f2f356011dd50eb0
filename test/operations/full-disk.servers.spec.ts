import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { seedEmbeddedDirectory } from '../support/embedded-database.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startFabric } from '../support/fabric.ts';
import { startService } from '../support/service.ts';
import { createSmallDisk } from '../support/small-disk.ts';
import { buildCallStep, chainSteps } from '../support/steps.ts';

const cleanups: (() => Promise<unknown>)[] = [];
afterAll(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

const listChildPids = async (pid: number) =>
  (await readFile(`/proc/${pid}/task/${pid}/children`, 'utf8')).match(/\d+/g)?.map(Number) ?? [];

it('responds 503 while the disk of the embedded database is full, and loses no acknowledged saga', async () => {
  const [disk, service] = await Promise.all([createSmallDisk(128), startService()]);
  cleanups.push(() => Promise.all([disk.destroy(), service.close()]));
  await seedEmbeddedDirectory(join(disk.externalPath, 'postgres'));
  const launcher = [...disk.launcher, 'sh', '-c', `exec "$@" > ${disk.mountPath}/log`, 'sh'];
  const node = await startFabric({ KIWI_DATA_DIR: disk.mountPath }, launcher);
  cleanups.push(() => node.destroy());
  const { api } = node;
  await api.addService('service', service.url);
  const uploadFile = () => api.post('/api/files', { fileName: 'a.csv', contentBase64: btoa('n\n7\n') });
  const runQuery = () => api.post('/api/query', { sql: 'SELECT value FROM GENERATE_SERIES(1, 10000)' });
  const registerTable = () => api.post('/api/capabilities', { dataSourceName: 'file', tableName: 'a' });
  const { relativePath } = (await uploadFile()).body;
  await api.requestOk('POST', '/api/datasources', {
    name: 'file',
    type: 'File',
    connectionStringTemplate: relativePath,
  });
  const releaseResponse = service.deferResponses('/held');
  const acknowledgedIds = [await api.submit({ steps: chainSteps(buildCallStep('held'), buildCallStep('next')) })];
  await service.waitForCalls('/held');

  await disk.fillToCapacity();

  const unavailableResponse = { status: 503, headers: { 'retry-after': '1' }, body: { code: 'UNAVAILABLE' } };
  for (const sendRequest of [uploadFile, runQuery, registerTable])
    expect(await sendRequest()).toMatchObject(unavailableResponse);
  const submitSaga = (byteCount: number) =>
    api.post(
      '/api/sagas',
      { parameters: { padding: randomBytes(byteCount).toString('base64') }, steps: [buildCallStep('more')] },
      { prefer: 'respond-async' },
    );
  let response;
  while ((response = await submitSaga(2000)).status === 202) acknowledgedIds.push(response.body.sagaId);
  expect(response).toMatchObject(unavailableResponse);
  releaseResponse();
  // Simulates PostgreSQL's exit when it cannot write its WAL. It cannot restart while the disk is full.
  for (const pid of await listChildPids(node.pid)) process.kill(pid, 'SIGKILL');
  expect(await submitSaga(2000)).toMatchObject(unavailableResponse);
  expect([(await api.get('/health/live')).status, (await api.get('/health/ready')).status]).toEqual([200, 503]);

  await disk.freeSpace();

  await waitUntil(async () => expect((await api.get('/health/ready')).status).toBe(200));
  for (const sagaId of acknowledgedIds)
    expect(await api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded' });
  expect([service.listCalls('/held'), service.listCalls('/next')]).toMatchObject([[{}], [{}]]);
  expect([(await uploadFile()).status, (await runQuery()).status, (await registerTable()).status]).toEqual([
    201, 200, 201,
  ]);
  expect((await api.run({ steps: [buildCallStep('after-recovery')] })).success).toBe(true);
  expect(await node.stop()).toBe(0);
});
