import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buildWorkbook } from '../support/file-builders.ts';
import { expectConsistentWithServer, type ScenarioContext } from './scenario-context.ts';

/** Defines the tests of the catalog, files and the audit that each of the four SDKs must pass. */
export function defineCatalogScenarios(getContext: () => ScenarioContext) {
  let { sdk, namePrefix, stack, shop, tempDirectory } = {} as ScenarioContext;
  beforeEach(() => void ({ sdk, namePrefix, stack, shop, tempDirectory } = getContext()));

  it('lists audit entries', async () => {
    const target = `${namePrefix} audited`;
    for (const signal of ['first', 'second'])
      await sdk.call('definitions.put', target, { steps: [{ id: 'wait', operation: 'wait', signal }] });
    await sdk.call('definitions.delete', target);

    expect(await sdk.call('audit.list', { target, limit: 2 })).toMatchObject({
      entries: [
        { by: 'admin', action: 'definition_deleted', target, changedFields: [] },
        { action: 'definition_updated', changedFields: ['steps'], details: { version: 2 } },
      ],
      nextCursor: expect.any(String),
    });
  });

  it('uploads a file, which can then be queried', async () => {
    const path = join(tempDirectory, `Zoë's "${namePrefix}".csv`);
    const text = `n,word\r\n${'2,--\r\n'.repeat(100_000)}`;
    await writeFile(path, text);

    const file = await sdk.call('files.upload', path);
    await sdk.call('dataSources.create', {
      name: namePrefix,
      type: 'File',
      connectionStringTemplate: file.relativePath,
    });
    await sdk.call('capabilities.create', { dataSourceName: namePrefix, tableName: `${namePrefix}_words` });

    expect(file).toMatchObject({ originalName: `Zoë's "${namePrefix}".csv`, sizeBytes: text.length, format: 'Csv' });
    expect((await sdk.call('query', `SELECT SUM(n) AS n FROM ${namePrefix}_words`)).rows).toEqual([{ n: 200_000 }]);
  });

  it('returns the sheets of a workbook', async () => {
    const path = join(tempDirectory, `${namePrefix}.xlsx`);
    await writeFile(
      path,
      await buildWorkbook({
        Notes: [['Read me']],
        Sales: [
          ['id', 'amount'],
          [1, 2],
        ],
      }),
    );
    const { relativePath } = await sdk.call('files.upload', path);
    await sdk.call('dataSources.create', {
      name: `${namePrefix}_book`,
      type: 'File',
      connectionStringTemplate: relativePath,
    });

    const table = await sdk.call('capabilities.create', {
      dataSourceName: `${namePrefix}_book`,
      tableName: `${namePrefix}_book`,
    });

    expect(table.workbook).toEqual({ sheet: 'Sales', sheets: ['Notes', 'Sales'] });
  });

  it('creates, reads, updates and deletes catalog entries', async () => {
    const [source, table] = [`${namePrefix} shop`, `${namePrefix}/customers`];
    await sdk.call('dataSources.create', { name: source, type: 'Rdbms', connectionStringTemplate: shop.url });
    const options = { register: true, prefix: `${namePrefix}/`, tables: ['customers'] };

    expect(await sdk.call('dataSources.test', source)).toMatchObject({ ok: true });
    expect(await sdk.call('dataSources.discover', source, options)).toMatchObject([{ tableName: table }]);
    await sdk.call('virtualTables.create', { name: `${namePrefix}_names`, sql: `SELECT name FROM [${table}]` });
    for (const [kind, route, name] of [
      ['virtualTables', 'virtual-tables', `${namePrefix}_names`],
      ['capabilities', 'capabilities', table],
      ['dataSources', 'datasources', source],
    ] as const) {
      const updatedEntry = await sdk.call(`${kind}.update`, name, { description: 'Updated' });
      expectConsistentWithServer(
        await stack.api.requestOk('GET', `/api/${route}/${encodeURIComponent(name)}`),
        updatedEntry,
      );
      expect(await sdk.call(`${kind}.get`, name)).toMatchObject({ description: 'Updated' });
      expect(await sdk.call(`${kind}.list`)).toContainEqual(updatedEntry);
      await sdk.call(`${kind}.delete`, name);
      expect(await sdk.callExpectingError(`${kind}.get`, name)).toMatchObject({ kind: 'NotFound', status: 404 });
    }
  });

  it('uploads content from memory, then lists, reads and deletes the file', async () => {
    const file = await sdk.call('files.uploadStream', 'a\tb\n', 'export', 'Tsv');

    const files = await sdk.call('files.list');
    expect(files).toContainEqual(file);
    expect(await sdk.call('files.get', file.fileId)).toMatchObject({ sizeBytes: 4, format: 'Tsv' });
    await sdk.call('files.delete', file.fileId);
    expect(await sdk.call('files.list')).toHaveLength(files.length - 1);
  });

  it('applies, exports and prunes resources', async () => {
    const table = { kind: 'VirtualTable', name: `${namePrefix}_applied`, sql: 'SELECT id FROM customers' };
    const request = { resources: [table], dryRun: false, prune: false, set: namePrefix };

    const dryRun = await sdk.call('resources.apply', { ...request, dryRun: true });
    const result = await sdk.call('resources.apply', request);

    expect(result).toEqual(dryRun);
    expect(result.changes).toMatchObject([{ kind: 'VirtualTable', action: 'create', name: table.name }]);
    expect(await sdk.call('resources.export')).toContainEqual(table);
    expect(await sdk.call('resources.apply', request)).toEqual({ changes: [], unchangedCount: 1 });
    expect((await sdk.call('resources.apply', { ...request, resources: [], prune: true })).changes).toEqual([
      { kind: 'VirtualTable', action: 'delete', name: table.name, differences: [] },
    ]);
  });

  it('rejects an update whose etag is stale', async () => {
    const name = `${namePrefix}_guarded`;
    const body = { steps: [{ id: 'wait', operation: 'wait', signal: 'go' }] };
    const definition = await sdk.call('definitions.put', name, body);
    const table = await sdk.call('virtualTables.create', { name, sql: 'SELECT 1 AS n' });
    const source = await sdk.call('dataSources.create', {
      name: `${name}_db`,
      type: 'Rdbms',
      connectionStringTemplate: shop.url,
    });
    const capability = await sdk.call('capabilities.create', {
      dataSourceName: source.name,
      tableName: source.name,
      sourceName: 'customers',
    });

    for (const [call, target, changes, options] of [
      ['definitions.putIfMatch', name, { ...body, description: 'New' }, { ifMatch: definition.etag, fromVersion: 1 }],
      ['virtualTables.updateIfMatch', name, { description: 'New' }, { ifMatch: table.etag }],
      ['dataSources.updateIfMatch', source.name, { description: 'New' }, { ifMatch: source.etag }],
      ['capabilities.updateIfMatch', source.name, { description: 'New' }, { ifMatch: capability.etag }],
    ] as const) {
      expect((await sdk.call(call, target, changes, options)).description).toBe('New');
      expect((await sdk.callExpectingError(call, target, changes, options)).code).toBe('PRECONDITION_FAILED');
    }
    await sdk.call('dataSources.deleteCascade', source.name, { cascade: true });
    await sdk.call('definitions.delete', name);
  });

  it('deletes a source with its capabilities', async () => {
    const name = `${namePrefix}_cascade`;
    await sdk.call('dataSources.create', { name, type: 'Rdbms', connectionStringTemplate: shop.url });
    await sdk.call('capabilities.create', { dataSourceName: name, tableName: name, sourceName: 'customers' });

    expect((await sdk.callExpectingError('dataSources.deleteCascade', name, { cascade: false })).status).toBe(409);
    await sdk.call('dataSources.deleteCascade', name, { cascade: true });

    expect((await sdk.callExpectingError('capabilities.get', name)).status).toBe(404);
  });
}
