import { globSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { readResourceDirectory } from '../../../apps/cli/resources/read-directory.ts';
import { readProjectFile, ROOT } from '../../docs/manual.ts';
import {
  TOKEN,
  CRM_SOURCE,
  stack,
  variables,
  runKiwi,
  writeFiles,
  applyResources,
  listActions,
} from './environment.ts';

it('creates a resource once under concurrent applies', async () => {
  const resources = [{ ...CRM_SOURCE, name: 'concurrent', connectionStringTemplate: stack.service.url }];

  const responses = await Promise.all([1, 2, 3].map(() => applyResources(resources, { set: 'concurrent' })));

  expect(responses.flatMap(listActions)).toEqual(['create concurrent']);
});

it('exports each form of secret as a mask that the secret can replace', async () => {
  const { host, origin } = new URL(stack.service.url);
  const oauth = { type: 'oauth2', tokenUrl: `${origin}/token`, clientId: 'kiwi', clientSecret: TOKEN };
  // Apply connects only to a source that has capabilities.
  const sources: [type: string, connectionStringTemplate: string, fields?: object][] = [
    [
      'Rest',
      `${origin}/v2/`,
      { options: { auth: { type: 'header', name: 'X-Key', value: TOKEN }, headers: { 'X-Tenant': TOKEN } } },
    ],
    ['Rest', origin, { options: { auth: oauth, concurrency: 3 } }],
    ['Rest', origin, { username: TOKEN }],
    ['Soap', `${origin}/service?wsdl`, { username: 'kiwi', password: TOKEN }],
    [
      'Rdbms',
      `Host=127.0.0.1;Port=${host.split(':')[1]};Database=shop;Username=kiwi;Password=${TOKEN}`,
      { subType: 'PostgreSQL' },
    ],
    ['Rdbms', `mysql://{username}:{password}@${host}/shop`, { username: 'kiwi', password: TOKEN }],
    ['Rdbms', `sqlserver://kiwi:${TOKEN}@${host}/shop`],
    ['NoSql', `redis://:${TOKEN}@${host}/2`],
    ['NoSql', `mongodb://kiwi:${TOKEN}@${host}/reviews?replicaSet=rs0`],
    ['Cloud', `s3://id:${TOKEN}@bucket/data?endpoint=${origin}`],
    ['Queue', `amqp://kiwi:${TOKEN}@${host}/shop`],
  ];
  const resources = [
    ...sources.map(([type, connectionStringTemplate, fields], index) => ({
      kind: 'DataSource',
      name: `form${index}`,
      type,
      connectionStringTemplate,
      ...fields,
    })),
    {
      kind: 'Capability',
      dataSourceName: 'form0',
      tableName: 'form_table',
      sourceName: '/parcels',
      columns: [{ name: 'id', type: 'string' }],
      identityColumn: 'id',
      options: { rowsPath: 'data' },
    },
  ];
  await stack.api.requestOk('POST', '/api/apply', { resources, set: 'forms' });

  const { text } = await stack.api.get('/api/export');

  expect(text).not.toContain(TOKEN);
  const exported = JSON.parse(text.replaceAll('********', TOKEN)).resources.filter(({ name, tableName }: any) =>
    (name ?? tableName).startsWith('form'),
  );
  expect((await applyResources(exported, { set: 'forms', prune: true })).body).toEqual({
    changes: [],
    unchangedCount: resources.length,
  });
});

it("checks a definition's trigger against a source of the same apply, and masks a sensitive parameter", async () => {
  const connectionStringTemplate = `amqp://${new URL(stack.service.url).host}`;
  const steps = [{ id: 'wait', operation: 'wait', signal: 'go' }];
  const schedule = { cron: '0 0 1 1 *', parameters: { card: TOKEN } };

  const response = await applyResources(
    [
      { kind: 'Definition', name: 'consume', trigger: { dataSource: 'broker', queue: 'orders' }, steps },
      { kind: 'Definition', name: 'yearly', sensitive: ['parameters.card'], schedule, steps },
      { kind: 'DataSource', name: 'broker', type: 'Queue', connectionStringTemplate },
    ],
    { dryRun: true },
  );

  expect(listActions(response)).toEqual(['create broker', 'create consume', 'create yearly']);
  expect(response.text).not.toContain(TOKEN);
});

const buildParent = (name: string, definition: string) => ({
  kind: 'Definition',
  name,
  steps: [{ id: 'a', operation: 'subsaga', definition }],
});
const REST_SOURCE = { ...CRM_SOURCE, connectionStringTemplate: 'http://127.0.0.1:1' };

it.each<[string, object[], string[]]>([
  [
    'an unknown kind',
    [{ kind: 'SpWrite' }, {}],
    ['INVALID_FIELD /resources/0/kind', 'INVALID_FIELD /resources/1/kind'],
  ],
  ['an unknown field', [{ ...REST_SOURCE, discover: { prefx: 'a' } }], ['UNKNOWN_FIELD /resources/0/discover/prefx']],
  ['a repeated name', [REST_SOURCE, { ...REST_SOURCE, name: 'CRM' }], ['NAME_TAKEN /resources/1/name']],
  ['a masked secret', [{ ...REST_SOURCE, password: '********' }], ['INVALID_FIELD /resources/0/password']],
  [
    'an unknown source',
    [{ kind: 'Capability', dataSourceName: 'x', tableName: 't' }],
    ['UNKNOWN_SOURCE /resources/0/dataSourceName'],
  ],
  ['a cycle of subsagas', [buildParent('a', 'b'), buildParent('b', 'a')], ['DEPENDENCY_CYCLE /resources/1/steps']],
  [
    'an invalid subsaga',
    [buildParent('a', 'b'), { kind: 'Definition', name: 'b', steps: 1 }],
    ['INVALID_FIELD /resources/1/steps'],
  ],
])('rejects %s', async (_description, resources, expectedErrors) => {
  const { body } = await applyResources(resources);

  expect(body.errors.map(({ code, pointer }: any) => `${code} ${pointer}`)).toEqual(expectedErrors);
});

it('runs a saga from a YAML file', async () => {
  await writeFiles({ 'saga.yaml': '- id: call\n  operation: restcall\n  dataSource: service\n  actionUrl: /yaml\n' });

  expect((await runKiwi('saga run saga.yaml')).code).toBe(0);
  expect(stack.service.listCalls('/yaml')).toHaveLength(1);
});

it('serves JSON Schemas that accept every example and reject a misspelt field', async () => {
  const compileSchema = async (name: string) =>
    new Ajv({ strictTypes: false }).compile(await stack.api.withKey().requestOk('GET', `/schemas/${name}.json`));
  const [isSaga, isResource] = await Promise.all([compileSchema('saga'), compileSchema('resource')]);
  const examplePaths = globSync('examples/{,recipes/}*.json', { cwd: ROOT });
  const documents = await readResourceDirectory(join(ROOT, 'examples/shop'), variables);
  const step = { id: 'a', operation: 'delete', table: 'stock', filter: { sku: 'A' } };

  expect(examplePaths.length).toBeGreaterThan(10);
  expect(examplePaths.filter((path) => !isSaga(JSON.parse(readProjectFile(path))))).toEqual([]);
  expect(documents.filter(({ resource }) => !isResource(resource))).toEqual([]);
  expect(
    [[step], [{ ...step, dependsOm: [] }], [{ ...step, operation: 'remove' }]].map((steps) => isSaga(steps)),
  ).toEqual([true, false, false]);
  expect([REST_SOURCE, { ...REST_SOURCE, sql: 'SELECT 1' }].map((resource) => isResource(resource))).toEqual([
    true,
    false,
  ]);
});
