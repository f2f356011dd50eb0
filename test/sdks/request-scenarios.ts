import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ExactNumber } from '#json';
import { buildHttpStep, expectConsistentWithServer, type ScenarioContext } from './scenario-context.ts';

/** Defines the tests of queries, exact numbers and errors that each of the four SDKs must pass. */
export function defineRequestScenarios(getContext: () => ScenarioContext) {
  let { sdk, namePrefix, stack, shop, tempDirectory } = {} as ScenarioContext;
  beforeEach(() => void ({ sdk, namePrefix, stack, shop, tempDirectory } = getContext()));

  it('runs a query with parameters', async () => {
    const sql = `SELECT o.id, c.name, o.total FROM orders o JOIN customers c ON o.customer_id = c.id
      WHERE o.total > @minTotal AND c.name IN (@names) ORDER BY o.id`;

    const result = await sdk.call('query', sql, { minTotal: 100, names: ['Zoë', 'Ben', "'); --"] });

    expect(result.rows).toEqual([
      { id: 1, name: 'Zoë', total: 250.5 },
      { id: 3, name: 'Ben', total: 120.25 },
    ]);
    const { totalMs, sourceSummaries } = await stack.api.requestOk('GET', `/api/query-log/${result.requestId}`);
    expect(result).toMatchObject({ rowCount: 2, originalSql: sql, totalMs });
    expect(result.sourceSummaries[0].executedSql).toContain('SELECT');
    expectConsistentWithServer(sourceSummaries, result.sourceSummaries);
    expect(result.columns).toMatchObject([{ type: 'long' }, { name: 'name' }, { precision: 12, scale: 2 }]);
    expect(await sdk.call('query', 'SELECT id FROM orders WHERE id < 0')).toMatchObject({ rows: [], rowCount: 0 });
  });

  it('reports a 422 as an error with every validation issue', async () => {
    const steps = [
      buildHttpStep('a', '/', { dependsOn: ['b'] }),
      { id: 'c', operation: 'insert', table: 'no', payload: {} },
    ];
    const { code, detail, hint, errors } = (await stack.api.post('/api/sagas', { steps })).body;

    const error = await sdk.callExpectingError('sagas.run', { steps });

    expect(errors.length).toBeGreaterThan(1);
    expect(error).toMatchObject({ kind: 'Validation', status: 422, code, detail, hint });
    expect(error.errors).toMatchObject(errors.map(({ pointer, detail }: any) => ({ pointer, detail })));
    expect(await sdk.callExpectingError('query', 'SELECT FROM')).toMatchObject({
      kind: 'Validation',
      code: 'SQL_SYNTAX',
    });
  });

  it('reports an invalid API key without printing it', async () => {
    const path = join(tempDirectory, 'large.csv');
    await writeFile(path, Buffer.alloc(20e6));
    const unauthenticatedSdk = sdk.with({ key: 'an-invalid-secret' });

    const authErrors = [
      await unauthenticatedSdk.callExpectingError('query', 'SELECT 1'),
      await unauthenticatedSdk.callExpectingError('files.upload', path),
    ];
    const invalidHeaderError = await sdk
      .with({ key: 'an-invalid-secret\nX: y' })
      .callExpectingError('query', 'SELECT 1');

    for (const error of authErrors)
      expect(error).toMatchObject({ kind: 'Authentication', status: 401, code: 'UNAUTHENTICATED' });
    for (const { debugOutput } of [...authErrors, invalidHeaderError])
      expect(debugOutput).not.toContain('an-invalid-secret');
  });

  it('preserves a 19-digit id and a 38-digit decimal in requests and responses', async () => {
    const [id, amount] = ['9223372036854775783', '1234567890123456789012345678.0123456789'];
    const row = { id: new ExactNumber(id), amount: new ExactNumber(amount) };
    await shop.sql('TRUNCATE ledger');

    const saga = await sdk.call('sagas.run', {
      steps: [{ id: 'a', operation: 'insert', table: 'ledger', payload: row }],
    });
    const { rows } = await sdk.call('query', 'SELECT * FROM ledger WHERE id = @id AND amount = @amount', row);

    expect(await shop.sql('SELECT id::text, amount::text FROM ledger')).toEqual([{ id, amount }]);
    expect(saga.steps[0].output.rows).toEqual([row]);
    expect(rows).toEqual([row]);
  });

  it('executes a procedure', async () => {
    const procedure = {
      dataSourceName: 'shop',
      tableName: `${namePrefix}_doubled`,
      sourceName: 'doubled',
      kind: 'SpRead',
    };
    await sdk.call('capabilities.create', procedure);

    expect((await sdk.call('capabilities.execute', procedure.tableName, { n: 21 })).rows).toEqual([{ twice: 42 }]);
  });

  it('reports that the API key lacks a scope', async () => {
    const { key } = await stack.api.requestOk('POST', '/api/keys', { name: namePrefix, scopes: ['query'] });

    expect(await sdk.with({ key }).callExpectingError('files.list')).toMatchObject({
      kind: 'Forbidden',
      code: 'MISSING_SCOPE',
    });
  });
}
