import { globSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { stringify as stringifyYaml } from 'yaml';
import type { InterfaceEnvironment } from './environment.ts';
import { buildArray, defineFeature, type Trial } from './feature.ts';
import { createQueryTrial } from './queries.ts';
import { buildMixedSteps, buildSaga } from './sagas.ts';

const buildCapabilities = (prefix: string, count: number): any[] =>
  buildArray(count, (index) => ({
    kind: 'Capability',
    dataSourceName: 'shop',
    tableName: `${prefix}_${index}`,
    sourceName: 'orders',
  }));

/** Leaves exactly `count` tables named `declared_N` in the catalog. */
const declareTables = ({ client }: InterfaceEnvironment, count: number) =>
  client.applyResources({ resources: buildCapabilities('declared', count), set: 'declared', prune: true });
const countDeclaredTables = (text: string) => new Set(text.match(/declared_\d+/g)).size;
const readYamlFiles = (directory: string) =>
  globSync(`${directory}/**/*.yaml`)
    .map((path) => readFileSync(path, 'utf8'))
    .join('\n');

const buildDefinitions = (count: number): any[] =>
  buildArray(count, (index) => ({
    kind: 'Definition',
    name: `applied_${index}`,
    ...buildSaga(...buildMixedSteps(10)),
  }));

/** Returns a trial that applies `resources` to a set that has exactly `storedResources`, and prunes the others. */
async function createApplyTrial(
  { requestJson, client, generateName }: InterfaceEnvironment,
  storedResources: any[],
  resources: any[],
  countItems: Trial['countItems'] = ({ changes }) => changes.length,
): Promise<Trial> {
  const request = { resources, set: 'applied', prune: true };
  await client.applyResources({ ...request, resources: storedResources });
  const directory = generateName();
  mkdirSync(directory);
  for (const [index, resource] of resources.entries())
    writeFileSync(`${directory}/${index}.yaml`, stringifyYaml(resource));
  return {
    http: () => requestJson('POST /api/apply', request),
    sdk: () => client.applyResources(request),
    cli: `apply ${directory} --set applied --prune --json`,
    // Empties the set, whose resources would otherwise be part of every later export.
    countItems: (response) => client.applyResources({ ...request, resources: [] }).then(() => countItems(response)),
  };
}

export const RESOURCE_FEATURES = [
  defineFeature('apply', 20, 'tables', (environment, size) =>
    createApplyTrial(environment, [], buildCapabilities('applied', size)),
  ),
  defineFeature('apply-unchanged', 20, 'tables', (environment, size) => {
    const tables = buildCapabilities('applied', size);
    return createApplyTrial(environment, tables, tables, ({ unchangedCount }) => unchangedCount);
  }),
  defineFeature('apply-prune', 20, 'tables', (environment, size) => {
    // The CLI rejects an empty directory, so one table remains.
    const tables = buildCapabilities('applied', size + 1);
    return createApplyTrial(environment, tables, tables.slice(0, 1));
  }),
  defineFeature('apply-definitions', 5, 'definitions', (environment, size) =>
    createApplyTrial(environment, [], buildDefinitions(size)),
  ),
  defineFeature('export', 20, 'tables', async (environment, size) => {
    await declareTables(environment, size);
    const directory = environment.generateName();
    return {
      http: () => environment.requestJson('GET /api/export'),
      sdk: () => environment.client.exportResources(),
      cli: `export ${directory}`,
      countItems: (response) =>
        countDeclaredTables(typeof response === 'string' ? readYamlFiles(directory) : JSON.stringify(response)),
    };
  }),
  defineFeature('types', 20, 'tables', async (environment, size) => {
    await declareTables(environment, size);
    return { cli: 'types', countItems: countDeclaredTables };
  }),
  defineFeature('information-schema', 20, 'tables', async (environment, size) => {
    await declareTables(environment, size);
    const sql =
      "SELECT COUNT(DISTINCT TABLE_NAME) AS n FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME LIKE 'declared%'";
    return createQueryTrial(environment, sql, ({ rows }) => rows[0].n);
  }),
];
