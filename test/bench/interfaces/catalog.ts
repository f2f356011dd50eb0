import { runSql } from '../../support/sql.ts';
import { defineFeature, extractItems, buildArray } from './feature.ts';
import { createQueryTrial, writeSqlFile, buildWideSelect } from './queries.ts';
import type { InterfaceEnvironment } from './environment.ts';

/** Defines a feature that lists the catalog entries that `createEntry` creates. */
function defineListFeature(
  kind: string,
  baseSize: number,
  route: string,
  method: 'listKeys' | 'listFiles' | 'listDefinitions' | 'listDataSources' | 'listCapabilities',
  createEntry: (environment: InterfaceEnvironment, name: string) => Promise<unknown>,
) {
  return defineFeature(`${kind}-list`, baseSize, 'entries', async (environment, size) => {
    await environment.ensureFixtures(kind, size, (name) => createEntry(environment, name));
    return {
      http: () => environment.requestJson(`GET /api/${route}`),
      sdk: () => environment.client[method](),
      cli: `${kind} list --json`,
      countItems: (list) => extractItems(list).filter((item) => JSON.stringify(item).includes(`"${kind}_`)).length,
    };
  });
}

/** Creates `size` virtual tables, each of which adds 1 to the previous table's value. Returns the name of the last. */
async function createVirtualTableChain({ ensureFixtures, client }: InterfaceEnvironment, size: number) {
  await ensureFixtures('layer', size, (name, index) => {
    const sql =
      index === 0 ? 'SELECT quantity + 1 AS n FROM stock WHERE id = 1' : `SELECT n + 1 AS n FROM layer_${index - 1}`;
    return client.createVirtualTable({ name, sql });
  });
  return `layer_${size - 1}`;
}

const BASE64_CSV = btoa('a\n1\n');

export const CATALOG_FEATURES = [
  defineFeature('vtable-add', 20, 'columns', ({ generateName, requestJson, client }, size) => {
    const table = { name: generateName(), sql: buildWideSelect(size) };
    return {
      http: () => requestJson('POST /api/virtual-tables', table),
      sdk: () => client.createVirtualTable(table),
      cli: `vtable-add --name ${table.name} ${writeSqlFile(table.sql)} --json`,
      countItems: ({ columns }) => columns.length,
    };
  }),
  defineFeature('vtable-query', 3, 'layers', async (environment, size) =>
    createQueryTrial(
      environment,
      `SELECT n FROM ${await createVirtualTableChain(environment, size)}`,
      ({ rows }) => rows[0].n,
    ),
  ),
  defineFeature('lineage', 3, 'layers', async (environment, size) => {
    const name = await createVirtualTableChain(environment, size);
    return {
      http: () => environment.requestJson(`GET /api/lineage/${name}`),
      sdk: () => environment.client.lineage(name),
      cli: `lineage ${name} --json`,
      countItems: ({ nodes }) => nodes.filter(({ kind }: any) => kind === 'virtualTable').length,
    };
  }),
  defineFeature('discover', 50, 'tables', async ({ ensureFixture, sagaEnvironment, requestJson, client }, size) => {
    const name = `wide_${size}`;
    await ensureFixture(name, async () => {
      const url = await sagaEnvironment.postgres.createDatabase(name);
      const tables = buildArray(
        size,
        (index) => `CREATE TABLE t${index} (id int, name varchar(40), amount numeric(10, 2))`,
      );
      await runSql(url, tables.join(';'));
      await client.createDataSource({ name, type: 'Rdbms', connectionStringTemplate: url });
    });
    return {
      http: () => requestJson(`POST /api/datasources/${name}/discover`, {}),
      sdk: () => client.discover(name),
      cli: `source discover ${name} --json`,
      countItems: (response) => extractItems(response).length,
    };
  }),
  defineListFeature('key', 10, 'keys', 'listKeys', ({ client }, name) => client.createKey({ name, scopes: ['query'] })),
  defineListFeature('file', 10, 'files', 'listFiles', ({ client }, name) =>
    client.createFile({ fileName: `${name}.csv`, contentBase64: BASE64_CSV }),
  ),
  defineListFeature('definition', 10, 'saga-definitions', 'listDefinitions', ({ client }, name) =>
    client.saveDefinition(name, { steps: [{ id: 'wait', operation: 'wait', durationMs: 1 }] }),
  ),
  defineListFeature('source', 10, 'datasources', 'listDataSources', ({ client, sagaEnvironment }, name) =>
    client.createDataSource({ name, type: 'Rest', connectionStringTemplate: sagaEnvironment.serviceUrl }),
  ),
  defineListFeature('capability', 50, 'capabilities', 'listCapabilities', ({ client }, tableName) =>
    client.createCapability({ dataSourceName: 'shop', tableName, sourceName: 'orders' }),
  ),
];
