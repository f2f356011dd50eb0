import { Redis } from 'ioredis';
import { readProjectFile, readTableUnderHeading } from '../docs/manual.ts';
import type { Api } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { startCollector } from '../support/collector.ts';
import { waitUntil } from '../support/wait-until.ts';
import { ADMIN_KEY, type Fabric, SECRET_KEY } from '../support/fabric.ts';
import { fetchMetrics } from '../support/metrics.ts';
import { MODEL_KEY, startModel } from '../support/model.ts';
import { listRoutes } from '../support/routes.ts';
import { startService } from '../support/service.ts';
import { dumpDatabase, runSql } from '../support/sql.ts';
import { findFreePort } from '../support/free-port.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';
import { startUpload } from '../support/upload.ts';

const WEBHOOK_SECRET = btoa('planted webhook secret');
const [collector, model, bucket] = await Promise.all([startCollector(), startModel(), startService()]);
const cluster = useCluster();
let apiNode: Fabric;
let worker: Fabric;
let api: Api;
let shopUrl: string;

beforeAll(async () => {
  const settings = {
    ...collector.settings,
    ...model.settings,
    KIWI_LOG_LEVEL: 'debug',
    KIWI_FILES_URL: `s3://id:planted-files@uploads?endpoint=${bucket.url}`,
    KIWI_WEBHOOK_SECRET: `whsec_${WEBHOOK_SECRET}`,
  };
  [apiNode, worker] = await Promise.all([
    cluster.addNode('api', settings),
    cluster.addNode('worker', { ...settings, OTEL_SERVICE_NAME: 'worker' }),
  ]);
  ({ api } = apiNode);
  shopUrl = await cluster.postgres.createDatabase();
  await runSql(shopUrl, 'CREATE TABLE notes (id int PRIMARY KEY)');
  await api.addDatabase('shop', shopUrl);
  await api.addService('service', cluster.service.url);
});
afterAll(() => Promise.all([collector.close(), model.close(), bucket.close()]));

const buildNoteInsert = (id: number) => ({ id: 'note', operation: 'insert', table: 'notes', payload: { id } });

describe('metrics', () => {
  it('count the work of each node, and report the queue backlog', async () => {
    await api.run({ steps: chainSteps(buildNoteInsert(1), buildCallStep('a')) });
    await api.run({ steps: chainSteps(buildNoteInsert(2), buildRejectedStep()) });
    await api.run({ steps: chainSteps(buildCallStep('kept', { compensationUrl: undefined }), buildRejectedStep()) });
    for (const sql of ['SELECT * FROM notes', 'SELECT * FROM nothing']) await api.post('/api/query', { sql });
    await worker.stop();
    const queuedSagaId = await api.submit({ steps: [buildCallStep('queued')] });

    const backlogMetrics = await waitUntil(async () => {
      const metrics = await fetchMetrics(api);
      expect(metrics['kiwi_queue_depth{source="service"}']).toBe(1);
      return metrics;
    });

    expect(backlogMetrics['kiwi_queue_lag_seconds{source="service"}']).toBeGreaterThan(0);
    expect(backlogMetrics).toMatchObject({
      'kiwi_queue_depth{source="shop"}': 0,
      kiwi_open_gaps: 1,
      kiwi_unfinished_sagas: 1,
      'kiwi_sagas_total{status="succeeded"}': 0,
      'kiwi_queries_total{status="succeeded"}': 1,
      'kiwi_queries_total{status="failed"}': 1,
      kiwi_query_duration_seconds_count: 2,
      'kiwi_errors_total{code="UNKNOWN_TABLE"}': 1,
    });
    await worker.start();
    await api.waitUntilInactive(queuedSagaId);
    await api.run({ steps: chainSteps(buildNoteInsert(3), buildRejectedStep()) });
    expect(await fetchMetrics(worker.api)).toMatchObject({
      'kiwi_sagas_total{status="succeeded"}': 1,
      'kiwi_sagas_total{status="compensated"}': 1,
      'kiwi_step_duration_seconds_count{source="shop",phase="action"}': 1,
      'kiwi_step_duration_seconds_count{source="shop",phase="undo"}': 1,
      'kiwi_step_duration_seconds_count{source="service",phase="action"}': 2,
      'kiwi_step_failures_total{source="service",outcome="failed"}': 1,
      kiwi_unfinished_sagas: 0,
    });
  });

  it('match the documented list, and include every metric of the alert rules', async () => {
    const text: string = await worker.api.requestOk('GET', '/metrics');
    const servedNames = [...text.matchAll(/^# TYPE (kiwi_\w+)/gm)].map(([, name]) => name);
    const alertedNames = readProjectFile('examples/alerts.yml').match(/\bkiwi_\w+?(?=(_bucket)?\b)/g)!;

    expect(new Set(readTableUnderHeading('Metrics', 'docs/monitoring.md').map(([name]) => name!.slice(1, -1)))).toEqual(
      new Set(servedNames),
    );
    expect(servedNames).toEqual(expect.arrayContaining(alertedNames));
  });

  it('of a source are removed when the source is deleted', async () => {
    await api.addService('temporary', cluster.service.url);
    await api.run({ steps: [buildCallStep('a', { dataSource: 'temporary' })] });
    expect(await worker.api.requestOk('GET', '/metrics')).toContain('"temporary"');

    await api.requestOk('DELETE', '/api/datasources/temporary');

    await waitUntil(async () => expect(await worker.api.requestOk('GET', '/metrics')).not.toContain('"temporary"'));
  });
});

describe('a trace', () => {
  it('reaches the service behind a REST table', async () => {
    const table = { tableName: 'things', columns: [{ name: 'id', type: 'int' }], identityColumn: 'id' };
    cluster.service.on('/things', { body: [{ id: 1 }] }, { body: { id: 1 } });
    cluster.service.on('/things/1', { status: 404 }, { body: { id: 1 } });
    await api.requestOk('POST', '/api/capabilities', { dataSourceName: 'service', ...table });
    const traceId = 'a'.repeat(32);
    const steps = [{ id: 'add', operation: 'insert', table: 'things', payload: { id: 1 } }];

    await api.post('/api/sagas', { steps }, { traceparent: `00-${traceId}-${'b'.repeat(16)}-01` });

    expect(cluster.service.listCalls('/things').at(-1)).toMatchObject({
      method: 'POST',
      headers: { traceparent: expect.stringContaining(traceId) },
    });
  });

  it('follows a saga from its request, through a job on another node, into the services', async () => {
    const [traceId, callerId] = ['4bf92f3577b34da6a3ce929d0e0e4736', '00f067aa0ba902b7'];
    const headers = { traceparent: `00-${traceId}-${callerId}-01`, tracestate: 'shop=7' };
    const webhookUrl = `${cluster.service.url}/traced-hook`;

    await api.post(
      '/api/sagas',
      { name: 'sale', webhookUrl, steps: chainSteps(buildCallStep('traced'), buildRejectedStep()) },
      headers,
    );

    const spans = await waitUntil(() => {
      const traceSpans = collector.listSpans().filter((span) => span.traceId === traceId);
      const ids = [callerId, ...traceSpans.map(({ spanId }) => spanId)];
      expect(traceSpans.filter(({ name }) => /^(step|saga)/.test(name))).toHaveLength(5);
      expect(traceSpans.filter(({ parentSpanId }) => !ids.includes(parentSpanId))).toEqual([]);
      return traceSpans;
    });
    const getSpanAncestry = (id: string): string[] => {
      const span = spans.find(({ spanId }) => spanId === id);
      return span ? [...getSpanAncestry(span.parentSpanId), `${span.service}: ${span.name}`] : [id];
    };
    const getReceivedHeaders = (path: string) => cluster.service.listCalls(path)[0]!.headers;
    const [actionAncestry, undoAncestry, webhookAncestry] = ['/traced', '/traced/undo', '/traced-hook'].map((path) =>
      getSpanAncestry(String(getReceivedHeaders(path).traceparent).split('-')[2]!),
    );
    expect(actionAncestry).toEqual([
      callerId,
      'kiwi-fabric: POST /api/sagas',
      'worker: process source-service',
      'worker: step traced',
    ]);
    expect([undoAncestry![0], undoAncestry![3], webhookAncestry![0], webhookAncestry!.length]).toEqual([
      callerId,
      'worker: step traced:compensation',
      callerId,
      4,
    ]);
    expect(getReceivedHeaders('/traced').tracestate).toBe('shop=7');
    expect(spans.filter(({ status }) => status.code === 2)).toMatchObject([
      { name: 'step refused', attributes: { 'kiwi.step.outcome': 'failed' } },
      { name: 'saga sale', attributes: { 'kiwi.saga.status': 'compensated' } },
    ]);
  });
});

it('leaks no planted secret in a response, log, job, trace, metric, prompt or stored row', async () => {
  const { service } = cluster;
  const responseTexts: Record<string, string> = {};
  const sendAndRecord = async (method: string, path: string, body?: unknown) => {
    const { text, headers, ...response } = await api.send(method, path, body);
    responseTexts[`${method} ${path} #${Object.keys(responseTexts).length}`] = text + JSON.stringify(headers);
    return response;
  };
  const createEchoHandler = (status: number) => (request: any) => ({
    status,
    headers: { 'set-cookie': 'id=planted-cookie' },
    body: request.headers,
  });
  service.on('/echo', createEchoHandler(200));
  service.on('/echo/undo', createEchoHandler(500));
  service.on('/token', { body: { access_token: 'planted-access-token', token_type: 'Bearer' } });
  const { host } = new URL(service.url);
  const databaseUrl = new URL(shopUrl);
  const buildRestSource = (fields: object) => ({ type: 'Rest', connectionStringTemplate: service.url, ...fields });
  const s3 = `s3://id:planted-s3-secret@bucket?endpoint=${service.url}`;
  const webhookUrl = `${service.url}/hook?key=planted-hook`;
  const closedPort = await findFreePort();
  const sources = {
    bearer: buildRestSource({ password: 'planted-bearer' }),
    basic: buildRestSource({ username: 'user', password: 'planted-basic' }),
    inline: buildRestSource({ connectionStringTemplate: `http://user:planted-inline@${host}` }),
    header: buildRestSource({
      options: {
        auth: { type: 'header', name: 'X-Key', value: 'planted-header' },
        headers: { 'X-Token': 'planted-extra' },
      },
    }),
    oauth: buildRestSource({
      options: {
        auth: { type: 'oauth2', tokenUrl: `${service.url}/token`, clientId: 'id', clientSecret: 'planted-client' },
      },
    }),
    wrong: { type: 'Rdbms', connectionStringTemplate: shopUrl.replace(databaseUrl.password, 'planted-wrong') },
    keyed: {
      type: 'Rdbms',
      subType: 'PostgreSQL',
      connectionStringTemplate: `Host=127.0.0.1;Port=${databaseUrl.port};Database=x;Username=x;Password=planted-keyed`,
    },
    mysql: { type: 'Rdbms', connectionStringTemplate: `mysql://user:planted-mysql@127.0.0.1:${closedPort}/x` },
    sqlserver: {
      type: 'Rdbms',
      subType: 'SQLServer',
      connectionStringTemplate: `Server=127.0.0.1,${closedPort};Database=x;User Id=x;Password=planted-sqlserver`,
    },
    mongo: {
      type: 'NoSql',
      connectionStringTemplate: `mongodb://user:planted-mongo@127.0.0.1:${closedPort}/x?serverSelectionTimeoutMS=50`,
    },
    redis: { type: 'NoSql', connectionStringTemplate: cluster.redis.url.replace('//', '//user:planted-redis@') },
    soap: { type: 'Soap', connectionStringTemplate: `${service.url}/echo`, password: 'planted-soap' },
    qdrant: { type: 'VectorDb', subType: 'Qdrant', connectionStringTemplate: service.url, password: 'planted-qdrant' },
    bucket: { type: 'Cloud', subType: 'S3', connectionStringTemplate: s3 },
  };
  const { key } = await api.requestOk('POST', '/api/keys', { name: 'made', scopes: ['saga'] });
  await api.withKey(key).requestOk('GET', '/api/sagas');
  const headers = { actionHeaders: { 'X-Api-Key': 'planted-action' }, compensationHeaders: { Cookie: 'planted-undo' } };

  for (const [name, source] of Object.entries(sources)) {
    expect(await sendAndRecord('POST', '/api/datasources', { name, ...source })).toMatchObject({ status: 201 });
    await sendAndRecord('POST', '/api/datasources', { name: 'refused', ...source, options: { concurrency: 0 } });
    for (const action of ['test', 'discover']) await sendAndRecord('POST', `/api/datasources/${name}/${action}`);
    await sendAndRecord('PUT', `/api/datasources/${name}`, { description: 'Changed' });
    const retry = { attempts: 1 };
    const step =
      source.type === 'Rest'
        ? buildCallStep('echo', headers)
        : { id: 'echo', operation: 'rawsql', actionSql: 'SELECT 1', retry };
    const saga = {
      sagaId: name,
      webhookUrl,
      steps: chainSteps({ ...step, dataSource: name }, buildRejectedStep()),
    };
    for (const path of ['/api/sagas/plan', '/api/sagas']) await sendAndRecord('POST', path, saga);
    const table = {
      dataSourceName: name,
      tableName: name,
      sourceName: source.type === 'Rest' ? '/echo/undo' : 'notes',
    };
    await sendAndRecord('POST', '/api/capabilities', {
      ...table,
      columns: [{ name: 'authorization', type: 'string' }],
    });
    for (const path of ['/api/query/explain', '/api/query'])
      await sendAndRecord('POST', path, { sql: `SELECT * FROM [${name}]` });
  }
  service.on('/rows', (request: any) => ({ body: [request.headers] }));
  await sendAndRecord('POST', '/api/capabilities', {
    dataSourceName: 'oauth',
    tableName: 'echoed',
    sourceName: '/rows',
  });
  expect(
    await sendAndRecord('POST', '/api/query', { sql: 'SELECT * FROM echoed, (SELECT COUNT(*) AS n FROM notes) n' }),
  ).toMatchObject({
    body: { rows: [{ authorization: 'Bearer ********' }] },
  });
  const upload = startUpload(apiNode.url, 'notes.csv');
  await upload.write('id\n1\n');
  responseTexts.upload = JSON.stringify(await upload.finish());
  expect(bucket.calls).not.toEqual([]);
  await sendAndRecord('PUT', '/api/saga-definitions/bearer', { steps: [buildCallStep('echo', headers)], webhookUrl });
  for (const overrides of [{}, { webhookUrl }])
    await sendAndRecord('POST', '/api/sagas', { definition: 'bearer', ...overrides });
  await sendAndRecord('POST', '/api/storages', { id: 'bearer', location: s3, areas: [] });
  await sendAndRecord('POST', '/api/datasources', '{"password": planted-malformed}');
  model.setFailure({ status: 400, body: { error: { message: `Not with ${MODEL_KEY}` } } });
  for (const kind of ['sql', 'saga']) await sendAndRecord('POST', `/api/ai/${kind}`, { prompt: 'Tell me everything' });
  for (const { method, url, scope } of await listRoutes(apiNode)) {
    if (method !== 'GET' || scope === 'public' || url.includes('*')) continue;
    for (const name of url.includes(':') ? Object.keys(sources) : [''])
      await sendAndRecord('GET', url.replace(/:\w+/g, name));
  }

  await Promise.all([apiNode.stop(), worker.stop()]);
  const redis = new Redis(cluster.redis.url);
  const keys = await redis.keys('*');
  const jobs = await Promise.all(
    keys.map(async (name) => ((await redis.type(name)) === 'hash' ? redis.hgetall(name) : {})),
  );
  await redis.quit();
  const otherOutputs = {
    logs: apiNode.getOutput() + worker.getOutput(),
    jobs: JSON.stringify(jobs),
    traces: JSON.stringify(collector.listSpans()),
    prompts: JSON.stringify(model.listRequests()),
    webhooks: service
      .listCalls('/hook')
      .map(({ body }) => body)
      .join(),
    database: (await dumpDatabase(cluster.getDatabaseUrl())) + (await dumpDatabase(shopUrl)),
  };
  const encodedCredentials = ['user:planted-basic', 'user:planted-inline', 'id:planted-client'].map((pair) =>
    btoa(pair),
  );
  const secrets = [
    'planted',
    ...encodedCredentials,
    databaseUrl.password,
    key,
    ADMIN_KEY,
    SECRET_KEY,
    MODEL_KEY,
    WEBHOOK_SECRET,
  ];
  const leaks = Object.entries({ ...responseTexts, ...otherOutputs }).flatMap(([location, text]) =>
    secrets
      .filter((secret) => text.includes(secret))
      .map((secret) => `${location}: ${text.substr(text.indexOf(secret), 40)}`),
  );
  expect(leaks).toEqual([]);
  // Guards against a vacuous pass: the secrets were sent, and each output mentions a source.
  const sentRequests = JSON.stringify(service.calls);
  for (const secret of [...encodedCredentials, 'planted-access-token', 'planted-undo', 'planted-hook'])
    expect(sentRequests).toContain(secret);
  expect(Object.entries(otherOutputs).filter(([, text]) => !text.includes('oauth'))).toEqual([]);
});
