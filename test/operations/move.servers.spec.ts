import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { ROOT } from '../docs/manual.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { type Fabric, startFabric } from '../support/fabric.ts';
import { runSql } from '../support/sql.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';

let cluster: Cluster;
let node: Fabric;
beforeAll(async () => {
  [cluster, node] = await Promise.all([startCluster(), startFabric({ KIWI_SECRET_KEY: undefined })]);
});
afterAll(() => Promise.all([node.destroy(), cluster.destroy()]));

const moveDatabase = (url: string) =>
  promisify(execFile)(process.execPath, ['dist/apps/server/move-database.js'], {
    cwd: ROOT,
    env: { KIWI_DATA_DIR: node.dataDir, DATABASE_URL: url },
  });

it('moves all data from the embedded database to a server, where a running saga resumes', async () => {
  const { api } = node;
  const { service } = cluster;
  await api.addService('service', service.url, { password: 'kept-password' });
  const { key } = await api.requestOk('POST', '/api/keys', { name: 'kept', scopes: ['query'] });
  const { relativePath } = await api.requestOk('POST', '/api/files', {
    fileName: 'a.csv',
    contentBase64: btoa('n\n7\n'),
  });
  await api.requestOk('POST', '/api/datasources', {
    name: 'file',
    type: 'File',
    connectionStringTemplate: relativePath,
  });
  await api.requestOk('POST', '/api/capabilities', { dataSourceName: 'file', tableName: 'a' });
  await api.requestOk('POST', '/api/virtual-tables', { name: 'quoted', sql: `SELECT n, N'"(é,\\' AS text FROM a` });
  await api.run({
    sagaId: 'gap "1"',
    steps: [buildCallStep('kept', { compensationUrl: undefined }), buildRejectedStep('kept')],
  });
  const releaseResponse = service.deferResponses('/cut');
  await api.submit({
    sagaId: 'cut',
    steps: chainSteps(buildCallStep('first'), buildCallStep('cut', { idempotent: true }), buildCallStep('last')),
  });
  await service.waitForCalls('/cut');
  const fetchApiState = () =>
    Promise.all(
      ['datasources', 'capabilities', 'keys', 'files', 'gaps', 'sagas/gap%20%221%22/events'].map((path) =>
        api.requestOk('GET', `/api/${path}`),
      ),
    );
  const stateBeforeMove = await fetchApiState();
  await node.stop('SIGKILL');
  releaseResponse();

  await moveDatabase(cluster.getDatabaseUrl());
  await node.start({ DATABASE_URL: cluster.getDatabaseUrl(), REDIS_URL: cluster.redis.url });

  expect(await fetchApiState()).toEqual(stateBeforeMove);
  expect((await api.waitUntilInactive('cut')).status).toBe('succeeded');
  expect(['/first', '/cut', '/last'].map((path) => service.listCalls(path).length)).toEqual([1, 2, 1]);
  expect(service.calls.at(-1)!.headers.authorization).toBe('Bearer kept-password');
  const { rows } = await api.withKey(key).requestOk('POST', '/api/query', { sql: 'SELECT * FROM quoted' });
  expect(rows).toEqual([{ n: 7, text: '"(é,\\' }]);
  await expect(moveDatabase(cluster.getDatabaseUrl())).rejects.toThrow('There is no embedded database');
  expect(await runSql(cluster.getDatabaseUrl(), 'SELECT FROM kiwi_sagas')).toHaveLength(2);
  expect(await runSql(cluster.getDatabaseUrl(), 'SELECT is_called FROM kiwi_write_order')).toEqual([
    { is_called: true },
  ]);
});
