import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { createCertificate } from '../support/certificate.ts';
import { startHttpProxy } from '../support/http-proxy.ts';
import { startModel } from '../support/model.ts';
import type { Call } from '../support/service.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep, buildRejectedStep } from '../support/steps.ts';

const directory = mkdtempSync(join(tmpdir(), 'kiwi-tls-'));
const { keyPath, certificatePath } = createCertificate(directory, 'localhost');

const [proxy, model] = await Promise.all([startHttpProxy(), startModel()]);
const stack = useStack({
  ...model.settings,
  HTTP_PROXY: proxy.url,
  HTTPS_PROXY: proxy.url,
  KIWI_MAX_UNPACKED_BYTES: '10000',
  NODE_EXTRA_CA_CERTS: certificatePath,
  KIWI_WEBHOOK_SECRET: `whsec_${'a'.repeat(24)}`,
});
beforeEach(() => void (proxy.requestLines.length = 0));
afterAll(async () => {
  await Promise.all([proxy.close(), model.close()]);
  rmSync(directory, { recursive: true });
});

/** Returns a handler that requires a User-Agent, and responds with gzipped ISO-8859-1 JSON. */
function createLegacyHandler(body: object) {
  return ({ headers }: Call, response) => {
    if (!headers['user-agent']) return { status: 403 };
    response.writeHead(200, { 'content-type': 'application/json; charset=ISO-8859-1', 'content-encoding': 'gzip' });
    return void response.end(gzipSync(Buffer.from(JSON.stringify(body), 'latin1')));
  };
}

it('compensates a step with values from its compressed Latin-1 response', async () => {
  stack.service.on('/charge', createLegacyHandler({ id: 'ch_1', city: 'Köln' }));
  const charge = buildCallStep('charge', {
    compensationHeaders: { 'Content-Type': 'application/x-www-form-urlencoded' },
    compensationBody: { charge: { $from: 'steps.charge.body' }, coupon: null },
  });

  expect(await stack.api.run({ steps: [charge, buildRejectedStep('charge')] })).toMatchObject({
    status: 'compensated',
  });

  expect(stack.service.listCalls('/charge/undo')[0]!.body).toBe('charge[id]=ch_1&charge[city]=K%C3%B6ln&coupon=');
  expect(proxy.requestLines).toContain(`POST ${stack.service.url}/charge/undo`);
});

it('fails a step without sending it when its charset cannot represent the body', async () => {
  const step = buildCallStep('note', {
    actionHeaders: { 'Content-Type': 'text/plain; charset=ISO-8859-1' },
    actionBody: 'Łódź',
  });

  const { steps } = await stack.api.run({ steps: [step] });

  expect(steps).toMatchObject([{ status: 'failed', errorMessage: expect.stringContaining('charset=utf-8') }]);
  expect(stack.service.calls).toEqual([]);
});

it('waits for a fractional Retry-After before it retries a step', async () => {
  stack.service.on('/throttled', { status: 429, headers: { 'retry-after': '0.6' } }, {});

  await stack.api.run({ steps: [buildCallStep('throttled')] });

  const [first, second] = stack.service.calls;
  expect(second!.receivedAt - first!.receivedAt).toBeGreaterThanOrEqual(590);
});

it('requests a token, tests a source and reads a table through the same client', async () => {
  stack.service.on('/token', createLegacyHandler({ access_token: 'token-1' }));
  stack.service.on('/crm', createLegacyHandler({}));
  stack.service.on('/crm/cities', createLegacyHandler([{ name: 'Köln' }]));
  const auth = { type: 'oauth2', tokenUrl: `${stack.service.url}/token`, clientId: 'kiwi', clientSecret: 'secret' };
  await stack.api.addService('crm', `${stack.service.url}/crm`, { options: { auth } });

  expect(await stack.api.requestOk('POST', '/api/datasources/crm/test')).toMatchObject({ ok: true });
  await stack.api.requestOk('POST', '/api/capabilities', { dataSourceName: 'crm', tableName: 'cities' });

  expect((await stack.api.requestOk('POST', '/api/query', { sql: 'SELECT name FROM cities' })).rows).toEqual([
    { name: 'Köln' },
  ]);
  expect(proxy.requestLines).toEqual(
    stack.service.calls.map(({ method, url }) => `${method} ${stack.service.url}${url}`),
  );
});

it('sends webhooks and model requests through the proxy', async () => {
  model.setFailure(createLegacyHandler({ choices: [{ message: { content: "SELECT 'Köln' AS city" } }] }));

  await stack.api.run({ steps: [buildCallStep('only')], webhookUrl: `${stack.service.url}/hook` });
  const draft = await stack.api.requestOk('POST', '/api/ai/sql', { prompt: 'A city' });

  expect((await stack.service.waitForCalls('/hook'))[0]!.headers['user-agent']).toBe('kiwi-fabric');
  expect(draft.sql).toBe("SELECT 'Köln' AS city");
  expect(proxy.requestLines).toContain(`POST ${stack.service.url}/hook`);
  expect(proxy.requestLines).toContain(`POST ${model.settings.KIWI_AI_BASE_URL}/chat/completions`);
});

it.each([
  ['cities', 'name\nKöln\n', { columns: [{ name: 'name' }] }],
  ['oversized', `name\n${'Köln\n'.repeat(2000)}`, { code: 'LIMIT_EXCEEDED' }],
])(
  'reads the gzip-encoded S3 object %s through the proxy, within the unpacked size limit',
  async (name, csv, expected) => {
    const bytes = gzipSync(csv);
    stack.service.on(`/bucket/${name}.csv`, (_call, response) => {
      response.writeHead(200, { 'content-encoding': 'gzip', 'content-length': bytes.length, etag: '"1"' }).end(bytes);
    });
    const connectionStringTemplate = `s3://bucket?endpoint=${stack.service.url}`;
    await stack.api.requestOk('POST', '/api/datasources', { name, type: 'Cloud', connectionStringTemplate });

    const { body } = await stack.api.post('/api/capabilities', {
      dataSourceName: name,
      tableName: `s3_${name}`,
      sourceName: `${name}.csv`,
    });

    expect(body).toMatchObject(expected);
    expect(proxy.requestLines).toContainEqual(expect.stringContaining(`GET ${stack.service.url}/bucket/${name}.csv`));
  },
);

it('tunnels an https:// step over HTTP/1.1 with SNI, and keeps the proxy credentials from the service', async () => {
  const tls = { key: readFileSync(keyPath), cert: readFileSync(certificatePath), ALPNProtocols: ['h2', 'http/1.1'] };
  const server = createServer(tls, ({ socket, headers }: any, response) => {
    response.end(JSON.stringify([socket.servername, socket.alpnProtocol, 'proxy-authorization' in headers]));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `localhost:${(server.address() as AddressInfo).port}`;

  const { steps } = await stack.api
    .run({ steps: [{ id: 'secure', operation: 'restcall', actionUrl: `https://${host}/` }] })
    .finally(() => server.close());

  expect(steps[0].output.body).toEqual(['localhost', 'http/1.1', false]);
  expect(proxy.requestLines).toEqual([`CONNECT ${host}`]);
});
