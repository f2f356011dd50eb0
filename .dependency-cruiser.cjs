/** The libraries that each library may import. Apps may import any. */
const ALLOWED_IMPORTS = {
  errors: [],
  duckdb: [],
  json: ['errors'],
  runtime: ['errors'],
  expression: ['errors', 'json'],
  client: ['json'],
  http: ['errors', 'json', 'runtime'],
  connector: ['errors', 'json', 'http'],
  connections: ['errors', 'connector'],
  database: ['runtime', 'connections'],
  tsql: ['errors', 'json', 'connector'],
  storage: ['errors', 'connector', 'http'],
  auth: ['errors', 'json', 'runtime', 'http'],
  drivers: ['errors', 'json', 'runtime', 'http', 'connector', 'connections', 'storage', 'duckdb', 'expression'],
  catalog: ['errors', 'json', 'runtime', 'http', 'auth', 'connector'],
  files: ['errors', 'json', 'runtime', 'http', 'auth', 'connector', 'catalog', 'storage'],
  assistant: ['errors', 'json', 'runtime', 'http', 'auth', 'connector', 'catalog'],
  saga: ['errors', 'json', 'runtime', 'http', 'auth', 'connector', 'catalog', 'connections', 'expression'],
  query: ['errors', 'json', 'runtime', 'http', 'auth', 'connector', 'catalog', 'storage', 'tsql', 'duckdb'],
  resources: ['errors', 'json', 'runtime', 'http', 'auth', 'connector', 'catalog', 'files', 'query', 'saga'],
};

/** The modules that other libraries may import. Each has a `#` specifier in package.json. */
const ENTRY_POINTS = [
  '^libs/[^/]+/index\\.ts$',
  '^libs/(client/(formatting|parameter-fields|resources)|database/embedded|http/(client|server)|runtime/(memory|telemetry)|storage/s3)/index\\.ts$',
  '^libs/(runtime/(child-process|fsync)|storage/upload-paths)\\.ts$',
];

/** The directories of `libs/saga`. Each may import only those before it. */
const SAGA_LAYERS = [
  'core/model',
  'core/references',
  'core/operations',
  'core/(planner|state-machine)',
  'core/views',
  'api/dto',
  'store',
  'queue',
  'telemetry',
  'worker',
  'services',
  'testing',
  'maintenance',
  'api(?!/dto)',
];

module.exports = {
  forbidden: [
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    { name: 'no-unresolved', severity: 'error', from: {}, to: { couldNotResolve: true } },
    { name: 'libs-do-not-import-apps', severity: 'error', from: { path: '^libs/' }, to: { path: '^(apps|test)/' } },
    {
      name: 'cli-imports-only-client',
      severity: 'error',
      from: { path: '^apps/cli/' },
      to: { path: '^(apps|libs)/', pathNot: '^(apps/cli|libs/client)/' },
    },
    {
      name: 'only-entry-points',
      severity: 'error',
      from: { path: '^((?:apps|libs)/[^/]+)/' },
      to: { path: '^libs/', pathNot: ['^$1/', ...ENTRY_POINTS] },
    },
    ...Object.entries(ALLOWED_IMPORTS).map(([lib, allowed]) => ({
      name: `${lib}-imports`,
      severity: 'error',
      from: { path: `^libs/${lib}/` },
      to: { path: '^libs/', pathNot: `^libs/(${[lib, ...allowed].join('|')})/` },
    })),
    {
      name: 'console-imports-only-client',
      severity: 'error',
      from: { path: '^apps/console/' },
      to: { path: '^(apps|libs|migrations)/', pathNot: '^(apps/console|libs/client)/' },
    },
    {
      name: 'cores-are-pure',
      severity: 'error',
      from: { path: '^(libs/[^/]+/core)/' },
      // `node:util` is allowed for `isDeepStrictEqual`.
      to: { pathNot: ['^$1/', '^libs/(errors|json|connector|tsql|expression)/', '^util$'] },
    },
    ...SAGA_LAYERS.slice(0, -1).map((layer, index) => ({
      name: 'saga-layers',
      severity: 'error',
      from: { path: `^libs/saga/${layer}/` },
      to: { path: SAGA_LAYERS.slice(index + 1).map((laterLayer) => `^libs/saga/${laterLayer}/`) },
    })),
    {
      name: 'only-sql-drivers-import-sql',
      severity: 'error',
      from: { path: '^libs/drivers/[^/]+/', pathNot: '^libs/drivers/sql/' },
      to: { path: '^libs/drivers/sql/' },
    },
    {
      name: 'only-step-queue-imports-bullmq',
      severity: 'error',
      from: { pathNot: ['^libs/saga/queue/step-queue\\.ts$', '^libs/drivers/queue/bullmq/'] },
      to: { path: 'node_modules/bullmq/' },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    exclude: { path: '\\.spec\\.ts$' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['source', 'import', 'require', 'node', 'default'],
    },
  },
};
