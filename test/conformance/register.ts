import type { Driver } from '#connector';
import type { Api } from '../support/api.ts';
import type { TableFixture } from './fixtures.ts';
import type { SourceFixture, TestEnvironment } from './adapter.ts';

let sourceCount = 0;

/**
 * Registers a data source, and each table twice: with full pushdown and with none. `#table` in a query refers to the
 * first, or to the second if `pushdown` is false. `tables` defaults to the discovered tables.
 */
export async function registerSource(
  api: Api,
  { type, subType }: Pick<Driver, 'type' | 'subType'>,
  source: SourceFixture['source'],
  tables?: { tableName: string }[],
) {
  const name = `s${++sourceCount}`;
  await api.requestOk('POST', '/api/datasources', { name, type, subType, ...source });
  const discoverTables = async () =>
    (await api.requestOk('POST', `/api/datasources/${name}/discover`, {})).tables.map(
      ({ tableName, sourceName }: any) => ({
        tableName,
        sourceName,
      }),
    );
  for (const { tableName, ...fields } of tables ?? (await discoverTables())) {
    const addCapability = (mode: string, settings: object) =>
      api.requestOk('POST', '/api/capabilities', {
        dataSourceName: name,
        tableName: `${name}_${mode}_${tableName}`,
        sourceName: tableName,
        ...fields,
        ...settings,
      });
    await addCapability('on', { predicateCapabilities: 'Full' });
    await addCapability('off', { supportsProjection: false, supportsPaging: false });
  }
  const expandTableNames = (sql: string, pushdown = true) => sql.replaceAll('#', `${name}_${pushdown ? 'on' : 'off'}_`);
  return {
    name,
    expandTableNames,
    query: (sql: string, pushdown = true, parameters?: object) =>
      api.requestOk('POST', '/api/query', { sql: expandTableNames(sql, pushdown), parameters }),
  };
}

export async function registerFixture<P extends SourceFixture>(
  { adapter, load }: TestEnvironment<P>,
  api: Api,
  fixture: TableFixture,
) {
  const sourceFixture = await load([fixture]);
  const tables = [{ tableName: fixture.name, ...sourceFixture.getCapabilityFields?.(fixture) }];
  return {
    sourceFixture: sourceFixture as Required<P>,
    ...(await registerSource(api, adapter.driver, sourceFixture.source, tables)),
  };
}
