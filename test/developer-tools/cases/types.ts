import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runProcess } from '../../client/kiwi.ts';
import { ROOT } from '../../docs/manual.ts';
import type { Environment } from './environment.ts';

const PREAMBLE = [
  "import { KiwiFabricClient, type Saga, type Step, type TableRow } from 'kiwifabric';",
  'declare const client: KiwiFabricClient;',
  'declare const text: string;',
];

const runSteps = (...steps: string[]) => `await client.runSaga({ steps: [${steps.join(', ')}] });`;
const buildUpdate = (setClauses: string, filter = "{ sku: 'A' }", table = 'stock') =>
  `{ id: 'a', operation: 'update', table: '${table}', setClauses: ${setClauses}, filter: ${filter} }`;
const buildInsert = (payload: string) => `{ id: 'a', operation: 'insert', table: 'orders', payload: ${payload} }`;
const buildWait = (id: string, dependency?: string) =>
  `{ id: '${id}', operation: 'wait', signal: 's'${dependency ? `, dependsOn: ['${dependency}']` : ''} }`;
const buildSubsaga = (fields: string) => `{ id: 'sub', operation: 'subsaga', ${fields} }`;
const runDefinition = (name: string, parameters: string) =>
  `await client.startSaga({ definition: '${name}', parameters: ${parameters} });`;

const VALID_STATEMENTS = [
  runSteps(
    buildUpdate('{ quantity: { $increment: -1 }, price: 1n }', "{ sku: { $in: ['A', text] }, price: { $gte: '1.5' } }"),
    buildWait('b', 'a'),
  ),
  runSteps(buildInsert("[{ customer: { $from: 'parameters.customer' }, charge_id: null }, { $cel: 'item' }]")),
  runSteps(
    "{ id: 'a', operation: 'execute', table: 'hold', spParameters: { item: 'A' }, compensationTable: 'release' }",
  ),
  runSteps(buildWait('a'), buildSubsaga(`dependsOn: ['a'], steps: [${buildWait('b')}, ${buildWait('c', 'b')}]`)),
  runSteps(
    buildSubsaga(
      "definition: 'refund', parameters: { orderId: { $from: 'item' }, lines: [{ sku: { $cel: 'item' } }] }",
    ),
  ),
  runSteps("{ id: text, operation: 'compute', value: 1 }", buildWait('b', 'computed')),
  runDefinition('refund', "{ orderId: 1, reason: 'late', lines: [{ sku: 'A' }] }"),
  runDefinition('restock', "{ sku: 'A', amount: 1 }"),
  "await client.runSaga({ definition: 'restock' });",
  `const steps: Step[] = [${buildWait('a')}], saga: Saga = { steps }; await client.testSaga({ saga });`,
  "await client.saveDefinition('copy', await client.getDefinition('refund'));",
  "(await client.query<TableRow<'stock'>>('SELECT * FROM stock')).rows[0]!.quantity.toFixed();",
];

const INVALID_STATEMENTS = {
  table: runSteps(buildUpdate('{ quantity: 1 }', undefined, 'stok')),
  'assigned column': runSteps(buildUpdate('{ quantity: 1, prize: 1 }')),
  'filter column': runSteps(buildUpdate('{ quantity: 1 }', "{ sku: 'A', customer: 'A' }")),
  'payload column': runSteps(buildInsert("{ customer: 'A', totl: 1 }")),
  'value type': runSteps(buildUpdate("{ quantity: 'many' }")),
  'operand type': runSteps(buildUpdate('{ quantity: 1 }', '{ sku: { $gt: 1 } }')),
  'increment of text': runSteps(buildUpdate('{ sku: { $increment: 1 } }')),
  'null in a required column': runSteps(buildInsert('{ customer: null }')),
  'procedure parameter': runSteps(
    "{ id: 'a', operation: 'execute', table: 'hold', spParameters: { item: 'A', itm: 1 } }",
  ),
  'dependsOn id': runSteps(buildUpdate('{ quantity: 1 }'), buildWait('b', 'c')),
  'dependsOn id in a subsaga': runSteps(buildWait('a'), buildSubsaga(`steps: [${buildWait('b', 'a')}]`)),
  'dependsOn id in a definition': `await client.saveDefinition('new', { steps: [${buildWait('a', 'b')}] });`,
  'definition name': runDefinition('refnd', '{ orderId: 1 }'),
  'definition name in a subsaga': runSteps(buildSubsaga("definition: 'refnd'")),
  'definition parameter': runDefinition('refund', "{ orderId: 1, reasn: 'late' }"),
  'definition parameter without a schema': runDefinition('restock', "{ sku: 'A', amont: 1 }"),
  'type of a definition parameter': runDefinition('refund', "{ orderId: '1' }"),
  'value of a definition parameter': runDefinition('refund', "{ orderId: 1, reason: 'early' }"),
  'missing definition parameter': "await client.runSaga({ definition: 'refund' });",
};

const REFUND_SCHEMA = {
  type: 'object',
  required: ['orderId', 'reason'],
  properties: {
    orderId: { type: 'integer' },
    reason: { enum: ['late', 'damaged "*/'], default: 'late' },
    lines: { type: 'array', items: { properties: { sku: { type: 'string' } } } },
  },
};

export function defineTypeCases(environment: Environment) {
  it('makes tsc reject each mistake, and accept valid sagas', async () => {
    const { stack, directory } = environment;
    const restock = {
      id: 'a',
      operation: 'rawsql',
      dataSource: 'shop',
      actionSql: 'SELECT @amount, @item',
      parameters: { item: { $from: 'parameters.sku' } },
    };
    await stack.api.requestOk('PUT', '/api/saga-definitions/restock', { steps: [restock] });
    await stack.api.requestOk('PUT', '/api/saga-definitions/refund', {
      steps: [{ id: 'a', operation: 'compute', value: 1 }],
      parameterSchema: REFUND_SCHEMA,
    });
    await stack.api.requestOk('POST', '/api/virtual-tables', {
      name: 'low_stock',
      sql: `SELECT sku AS [the "sku"] FROM stock`,
    });
    const lines = [...PREAMBLE, ...VALID_STATEMENTS, ...Object.values(INVALID_STATEMENTS)];
    const compilerOptions = {
      strict: true,
      noEmit: true,
      skipLibCheck: true,
      module: 'nodenext',
      target: 'esnext',
      types: ['node'],
      typeRoots: [join(ROOT, 'node_modules/@types')],
      customConditions: ['source'],
      allowImportingTsExtensions: true,
      paths: { kiwifabric: [join(ROOT, 'libs/client/index.ts')] },
    };
    await writeFile(join(directory, 'catalog.mts'), (await environment.runCli(['types'])).stdout);
    await writeFile(join(directory, 'program.mts'), lines.join('\n'));
    await writeFile(join(directory, 'tsconfig.json'), JSON.stringify({ compilerOptions }));

    const { stdout } = await runProcess(process.execPath, [join(ROOT, 'node_modules/typescript/bin/tsc')], {
      cwd: directory,
    });

    const rejectedLines = [...stdout.matchAll(/^(\S+)\((\d+),.*/gm)].flatMap(([error, path, line]) => {
      if (path === 'program.mts') return [lines[Number(line) - 1]];
      // A user's program reads the SDK's declarations, and does not compile its source against the catalog.
      return path!.includes('libs/client/') && !path!.endsWith('catalog-types.ts') ? [] : [error];
    });
    expect([...new Set(rejectedLines)]).toEqual(Object.values(INVALID_STATEMENTS));
  });
}
