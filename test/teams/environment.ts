import type { Api } from '../support/api.ts';
import { findFreePort } from '../support/free-port.ts';
import { type Model, startModel } from '../support/model.ts';
import { type Service, startService } from '../support/service.ts';
import { useStack } from '../support/stack.ts';
import { waitUntil } from '../support/wait-until.ts';

/** Everything that a team owns has the team's name in its own name or content. */
export interface Team {
  readonly name: string;
  readonly api: Api;
  readonly serviceUrl: string;
  readonly fileId: string;
  readonly filePath: string;
  readonly queryId: string;
  readonly bulkOperationId: string;
}

const TEAM_SCOPES = ['query', 'saga', 'rawsql', 'files', 'define', 'operate'];
const settings: Record<string, string> = {
  KIWI_LOG_LEVEL: 'debug',
  KIWI_WEBHOOK_SECRET: `whsec_${Buffer.alloc(32, 7).toString('base64')}`,
};
const services: Service[] = [];

export const fixture = {} as { model: Model; red: Team; blue: Team };

beforeAll(async () => {
  fixture.model = await startModel();
  Object.assign(settings, fixture.model.settings);
});
export const stack = useStack(settings);
beforeAll(async () => {
  fixture.red = await createTeam('red');
  fixture.blue = await createTeam('blue');
});
afterAll(() => Promise.all([fixture.model, ...services].map((server) => server.close())));

export async function createCaller(fields: object): Promise<Api> {
  return stack.api.withKey((await stack.api.requestOk('POST', '/api/keys', { name: 'caller', ...fields })).key);
}

export const WAIT_STEP = { id: 'wait', operation: 'wait', signal: 'go' };
export const FAIL_STEP = { id: 'fail', operation: 'fail', message: 'Stopped.' };

export function buildQueryStep(sql: string) {
  return { id: 'read', operation: 'query', sql };
}

async function createTeam(name: string): Promise<Team> {
  const service = await startService();
  services.push(service);
  await stack.api.addService(`${name}_service`, service.url);
  const database = await stack.createDatabase(`
    CREATE TABLE ${name}_orders (id int PRIMARY KEY, ${name}_note text);
    INSERT INTO ${name}_orders VALUES (1, '${name} row')`);
  await stack.api.addDatabase(`${name}_db`, database.url);
  await stack.api.requestOk('POST', '/api/virtual-tables', {
    name: `${name}_shared`,
    sql: `SELECT * FROM ${name}_orders`,
  });
  // No case connects to this broker.
  await stack.api.requestOk('POST', '/api/datasources', {
    name: `${name}_queue`,
    type: 'Queue',
    connectionStringTemplate: `redis://127.0.0.1:${await findFreePort()}`,
  });
  const sources = [`${name}_queue`, `${name}_service`, `${name}_db`, `${name}_file`, `${name}_spare`];
  const api = await createCaller({ name: `${name}-key`, scopes: TEAM_SCOPES, team: name, sources });
  const post = (path: string, body: object) => api.requestOk('POST', path, body);

  const file = await post('/api/files', { fileName: `${name}.csv`, contentBase64: btoa(`id,note\n1,${name}\n`) });
  await post('/api/datasources', { name: `${name}_file`, connectionStringTemplate: file.relativePath });
  await post('/api/capabilities', { dataSourceName: `${name}_file`, tableName: `${name}_upload` });
  await post('/api/virtual-tables', { name: `${name}_view`, sql: `SELECT '${name}' AS note` });
  await api.requestOk('PUT', `/api/saga-definitions/${name}-flow`, {
    steps: [buildQueryStep(`SELECT * FROM ${name}_view`)],
  });
  const { requestId } = await post('/api/query', { sql: `SELECT * FROM ${name}_orders` });

  const tags = { name: `${name}-name`, labels: { owner: name, kind: 'order' }, parameters: { note: name } };
  const insertStep = { id: 'insert', operation: 'insert', table: `${name}_orders`, payload: { id: 2 } };
  await api.run({
    ...tags,
    sagaId: `${name}-compensated`,
    steps: [insertStep, { ...FAIL_STEP, dependsOn: ['insert'] }],
  });
  await api.run({
    ...tags,
    sagaId: `${name}-gap`,
    onFailure: 'pause',
    steps: [{ id: 'call', operation: 'restcall', dataSource: `${name}_service`, actionUrl: '/status/402' }],
  });
  await api.submit({ ...tags, sagaId: `${name}-waiting`, locks: [`${name}-lock`], steps: [WAIT_STEP] });
  await waitUntil(async () => expect((await api.getSaga(`${name}-waiting`)).steps[0].status).toBe('waiting'));
  const operation = await post('/api/bulk-operations', { action: 'cancel', filter: { name: `${name}-none` } });
  return {
    name,
    api,
    serviceUrl: service.url,
    fileId: file.fileId,
    filePath: file.relativePath,
    queryId: requestId,
    bulkOperationId: operation.id,
  };
}
