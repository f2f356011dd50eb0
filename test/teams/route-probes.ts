import { buildQueryStep, type Team, WAIT_STEP } from './environment.ts';

/** A request for something of one team, with the status that the key of another team must get. */
export type Probe = readonly [expectedStatus: number, path: string, body?: object, headers?: Record<string, string>];

type Target = Omit<Team, 'api'>;

function listSagaBodies({ name, serviceUrl }: Target): [number, object][] {
  const buildSaga = (step: object) => ({ steps: [{ id: 'step', ...step }] });
  const insertStep = { operation: 'insert', table: `${name}_orders`, payload: { id: 9 } };
  return [
    [422, buildSaga(insertStep)],
    [422, buildSaga({ operation: 'job', dataSource: `${name}_queue`, queue: 'orders', jobName: 'ship' })],
    [422, buildSaga({ operation: 'publish', dataSource: `${name}_queue`, queue: 'orders' })],
    [422, buildSaga({ operation: 'rawsql', dataSource: `${name}_db`, actionSql: 'SELECT 1' })],
    [422, buildSaga({ operation: 'restcall', dataSource: `${name}_service`, actionUrl: '/a' })],
    [403, buildSaga({ operation: 'restcall', actionUrl: `${serviceUrl}/a` })],
    [403, { ...buildSaga(buildQueryStep('SELECT 1 AS n')), webhookUrl: `${serviceUrl}/a` }],
    [422, buildSaga({ operation: 'subsaga', steps: [{ id: 'inner', ...insertStep }] })],
    [422, buildSaga({ operation: 'subsaga', definition: `${name}-flow` })],
    [422, buildSaga({ operation: 'subsaga', definition: `${name}/${name}-flow` })],
    ...listStatements(name).map((sql): [number, object] => [422, buildSaga(buildQueryStep(sql))]),
  ];
}

function listStatements(name: string): string[] {
  const tables = ['_orders', '_shared', '_view', '_upload', '_db.INFORMATION_SCHEMA.TABLES', `_db.dbo.${name}_orders`];
  return tables.map((suffix) => `SELECT * FROM ${name}${suffix}`);
}

function listSubmissions(path: string, target: Target): Probe[] {
  const { name, serviceUrl } = target;
  return [
    ...listSagaBodies(target).map(([status, body]): Probe => [status, path, body]),
    [422, path, { definition: `${name}-flow` }],
    [422, path, { definition: `${name}/${name}-flow` }],
    [403, path, { definition: 'red-flow', webhookUrl: `${serviceUrl}/a` }],
    [404, `${path}?team=${name}`, { definition: `${name}-flow` }],
  ];
}

/**
 * The requests with which the team `red` tries each route that needs neither `admin` nor all teams. A route that is
 * missing here fails the test.
 */
export function buildRouteProbes(target: Target): Record<string, Probe[]> {
  const { name, fileId, filePath, queryId, bulkOperationId } = target;
  const waitingSaga = `/api/sagas/${name}-waiting`;
  const statements = listStatements(name);
  const listTablePaths = (suffix = '') =>
    ['orders', 'upload'].map((table) => `/api/capabilities/${name}_${table}${suffix}`);
  const listSourcePaths = (suffix = '') =>
    ['db', 'file'].map((source) => `/api/datasources/${name}_${source}${suffix}`);
  const virtualTablePaths = ['view', 'shared'].map((table) => `/api/virtual-tables/${name}_${table}`);
  const definitionPaths = [`/api/saga-definitions/${name}-flow`, `/api/saga-definitions/${name}%2F${name}-flow`];
  const expectNotFound = (paths: string[], body?: object) => paths.map((path): Probe => [404, path, body]);
  const searches = [
    '',
    'status=running,compensated',
    `name=${name}-name`,
    `search=${name}`,
    `table=${name}_orders`,
    `label=owner:${name}`,
    'label=kind:order&status=running',
  ];
  return {
    'GET /api/me': [[200, '/api/me']],

    'POST /api/sagas': listSubmissions('/api/sagas', target),
    'POST /api/sagas/plan': listSubmissions('/api/sagas/plan', target),
    'GET /api/sagas': [
      ...searches.map((query): Probe => [200, `/api/sagas?${query}`]),
      [404, `/api/sagas?team=${name}`],
    ],
    'GET /api/sagas/:sagaId': expectNotFound([waitingSaga, `${waitingSaga}?team=${name}`]),
    'GET /api/sagas/:sagaId/events': [
      [404, `${waitingSaga}/events`],
      [404, `${waitingSaga}/events`, undefined, { accept: 'text/event-stream' }],
    ],
    'GET /api/sagas/:sagaId/submission': [[404, `${waitingSaga}/submission`]],
    'GET /api/sagas/:sagaId/steps/:stepId/input': [[404, `${waitingSaga}/steps/wait/input`]],
    'DELETE /api/sagas/:sagaId': [[404, `/api/sagas/${name}-compensated`]],
    'POST /api/sagas/:sagaId/cancel': [[404, `${waitingSaga}/cancel`]],
    'POST /api/sagas/:sagaId/signals/:name': [[404, `${waitingSaga}/signals/go`, {}]],
    'POST /api/sagas/:sagaId/rerun': [[404, `/api/sagas/${name}-compensated/rerun`, {}]],
    'POST /api/sagas/:sagaId/gaps/:stepId': [[404, `/api/sagas/${name}-gap/gaps/call`, { action: 'retry' }]],
    'GET /api/gaps': [[200, '/api/gaps']],
    'GET /api/locks': [
      [200, '/api/locks'],
      [200, `/api/locks?cursor=${Buffer.from('\u0001a').toString('base64url')}`],
    ],
    'GET /api/saga-counts': [[404, `/api/saga-counts?team=${name}`]],
    'POST /api/bulk-operations': ['cancel', 'rerun', 'retry'].map((action) => [
      200,
      '/api/bulk-operations',
      { action, filter: { name: `${name}-name` }, dryRun: true },
    ]),
    'GET /api/bulk-operations/:id': [[404, `/api/bulk-operations/${bulkOperationId}`]],
    'POST /api/bulk-operations/:id/stop': [[404, `/api/bulk-operations/${bulkOperationId}/stop`]],

    'GET /api/saga-definitions': [[200, '/api/saga-definitions']],
    'GET /api/saga-definitions/:name': expectNotFound([...definitionPaths, `${definitionPaths[0]}?version=2`]),
    'PUT /api/saga-definitions/:name': [
      ...listSagaBodies(target).map(([status, body]): Probe => [status, definitionPaths[0]!, body]),
      [422, definitionPaths[0]!, { steps: [WAIT_STEP], trigger: { dataSource: `${name}_queue`, queue: 'orders' } }],
    ],
    'DELETE /api/saga-definitions/:name': expectNotFound(definitionPaths),

    'POST /api/query': statements.map((sql) => [422, '/api/query', { sql }]),
    'POST /api/query/explain': statements.map((sql) => [422, '/api/query/explain', { sql }]),
    'GET /api/query-log': [[200, '/api/query-log?status=succeeded']],
    'GET /api/query-log/:requestId': [[404, `/api/query-log/${queryId}`]],
    'GET /api/virtual-tables': [[200, '/api/virtual-tables']],
    'POST /api/virtual-tables': statements.map((sql) => [422, '/api/virtual-tables', { name: 'copy', sql }]),
    'GET /api/virtual-tables/:name': expectNotFound(virtualTablePaths),
    'PUT /api/virtual-tables/:name': [
      ...expectNotFound(virtualTablePaths, { sql: 'SELECT 1 AS n' }),
      [422, '/api/virtual-tables/red_view', { sql: statements[0] }],
    ],
    'DELETE /api/virtual-tables/:name': expectNotFound(virtualTablePaths),
    'GET /api/lineage/:name': expectNotFound(
      ['orders', 'shared', 'view'].map((table) => `/api/lineage/${name}_${table}`),
    ),

    'GET /api/datasources': [[200, '/api/datasources']],
    'POST /api/datasources': [
      [403, '/api/datasources', { name: `${name}_file`, connectionStringTemplate: filePath }],
      [422, '/api/datasources', { name: 'red_spare', connectionStringTemplate: filePath }],
    ],
    'GET /api/datasources/:name': expectNotFound(listSourcePaths()),
    'PUT /api/datasources/:name': [
      ...expectNotFound(listSourcePaths(), { description: 'changed' }),
      [422, '/api/datasources/red_file', { connectionStringTemplate: filePath }],
    ],
    'DELETE /api/datasources/:name': expectNotFound(listSourcePaths()),
    'POST /api/datasources/:name/test': expectNotFound(listSourcePaths('/test')),
    'POST /api/datasources/:name/discover': expectNotFound(listSourcePaths('/discover'), {}),
    'GET /api/capabilities': [[200, '/api/capabilities']],
    'POST /api/capabilities': [[422, '/api/capabilities', { dataSourceName: `${name}_file`, tableName: 'copy' }]],
    'GET /api/capabilities/:tableName': expectNotFound(listTablePaths()),
    'PUT /api/capabilities/:tableName': [
      ...expectNotFound(listTablePaths(), { description: 'changed' }),
      [422, '/api/capabilities/red_upload', { dataSourceName: `${name}_file` }],
    ],
    'DELETE /api/capabilities/:tableName': expectNotFound(listTablePaths()),
    'POST /api/capabilities/:tableName/execute': expectNotFound(listTablePaths('/execute'), {}),

    'GET /api/files': [[200, '/api/files']],
    'POST /api/files': [[404, `/api/files?team=${name}`, { fileName: 'a.csv', contentBase64: btoa('a\n1\n') }]],
    'GET /api/files/:fileId': [[404, `/api/files/${fileId}`]],
    'DELETE /api/files/:fileId': [[404, `/api/files/${fileId}`]],

    // The model's scripted reply uses a table of the team `blue`.
    'POST /api/ai/sql': [[422, '/api/ai/sql', { prompt: 'List all orders' }]],
    'POST /api/ai/saga': [[422, '/api/ai/saga', { prompt: 'Add an order' }]],
  };
}
