import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CLI_SCRIPT } from '../../client/kiwi.ts';
import { ADMIN_KEY } from '../../support/fabric.ts';
import { runSql } from '../../support/sql.ts';
import type { InterfaceEnvironment } from './environment.ts';
import { buildArray, defineFeature } from './feature.ts';
import { createQueryTrial } from './queries.ts';
import { buildInsertStep, buildSaga, writeRequestFile } from './sagas.ts';

/** A saga test reads its whole database, so it gets one that does not grow with the features that ran before it. */
async function createTestedSource({ sagaEnvironment, client }: InterfaceEnvironment) {
  const url = await sagaEnvironment.postgres.createDatabase('tested');
  await runSql(url, 'CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items SELECT generate_series(1, 1000)');
  const options = { allowTests: true };
  await client.createDataSource({ name: 'tested', type: 'Rdbms', connectionStringTemplate: url, options });
  await client.createCapability({ dataSourceName: 'tested', tableName: 'items' });
}

async function connectMcpClient({ url, disposables }: InterfaceEnvironment) {
  const client = new Client({ name: 'benchmark', version: '1' });
  const env = { KIWI_URL: url, KIWI_API_KEY: ADMIN_KEY };
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [CLI_SCRIPT, 'fabric', 'mcp'], env }),
  );
  disposables.defer(() => client.close());
  return client;
}

export const TOOLING_FEATURES = [
  defineFeature('saga-test', 1, 'steps', async (environment, size) => {
    const { requestJson, client } = environment;
    await environment.ensureFixture('tested', () => createTestedSource(environment));
    const steps = buildArray(size, (index) => ({ ...buildInsertStep(`s${index}`, { id: -index }), table: 'items' }));
    const saga = buildSaga(...steps);
    return {
      http: () => requestJson('POST /api/saga-tests', { saga }),
      sdk: () => client.testSaga({ saga }),
      cli: `saga test ${writeRequestFile(saga)} --json`,
      countItems: ({ runs }) => runs.filter(({ passed, failedStepId }: any) => passed && failedStepId).length,
    };
  }),
  defineFeature('query-script', 10, 'statements', (environment, size) => {
    const assignments = 'SET @n = @n + 1;\n'.repeat(size);
    return createQueryTrial(environment, `DECLARE @n int = 0;\n${assignments}SELECT @n AS n`, ({ rows }) => rows[0].n);
  }),
  defineFeature('mcp-query', 100, 'rows', async (environment, size) => {
    const client = await environment.ensureFixture('mcp', () => connectMcpClient(environment));
    const sql = `SELECT TOP ${size} a.id, b.quantity FROM stock a CROSS JOIN stock b`;
    return {
      sdk: () => client.callTool({ name: 'query', arguments: { sql, limit: size } }),
      countItems: ({ content }) => JSON.parse(content[0].text).rows.length,
    };
  }),
  defineFeature('query-names', 3, 'three-part names', (environment, size) => {
    const selects = buildArray(size, (index) => `SELECT id FROM shop.dbo.stock WHERE id = ${index + 1}`);
    return createQueryTrial(environment, selects.join(' UNION ALL '), ({ rows }) => rows.length);
  }),
];
