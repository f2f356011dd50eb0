import pg from 'pg';
import { runSql } from '../../support/sql.ts';
import { buildCallStep } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { buildQueryStep, createCaller, fixture, stack, WAIT_STEP } from '../environment.ts';

describe('grants', () => {
  it("runs a definition with its author's grants, also as a subsaga", async () => {
    await stack.api.requestOk('PUT', '/api/saga-definitions/rental-read', {
      steps: [buildQueryStep('SELECT id FROM blue_orders')],
    });
    const caller = await createCaller({ scopes: ['saga'], team: 'red', sources: [] });
    const runSubsaga = (definition: string) =>
      caller.run({ steps: [{ id: 'child', operation: 'subsaga', definition }] });

    expect((await caller.run({ definition: 'rental-read' })).steps[0].output.rows).toEqual([{ id: 1 }]);
    expect((await caller.run({ definition: 'red-flow' })).steps[0].output.rows).toEqual([{ note: 'red' }]);
    expect([(await runSubsaga('rental-read')).status, (await runSubsaga('red-flow')).status]).toEqual([
      'succeeded',
      'succeeded',
    ]);
  });

  it("does not lend an admin's grants to the definition of a team", async () => {
    const author = await createCaller({
      scopes: ['define', 'query'],
      team: 'lender',
      sources: ['red_db', 'temporary'],
    });
    const sql = 'SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES ORDER BY 1';
    await author.requestOk('PUT', '/api/saga-definitions/tables', { steps: [buildQueryStep(sql)] });
    await stack.api.addService('temporary', fixture.red.serviceUrl);
    const callStep = { id: 'call', operation: 'restcall', actionUrl: `${fixture.red.serviceUrl}/a` };
    await author.requestOk('PUT', '/api/saga-definitions/call', { steps: [callStep] });
    await stack.api.requestOk('DELETE', '/api/datasources/temporary');
    const submit = async (body: object) => (await stack.api.post('/api/sagas?team=lender', body)).body;

    expect((await submit({ definition: 'tables' })).steps[0].output.rows).toEqual([
      { TABLE_NAME: 'red_orders' },
      { TABLE_NAME: 'red_shared' },
    ]);
    expect((await submit({ definition: 'call' })).code).toBe('URL_NOT_ALLOWED');
    expect((await submit({ steps: [{ id: 'child', operation: 'subsaga', definition: 'call' }] })).code).toBe(
      'URL_NOT_ALLOWED',
    );
  });

  it('limits a key to the definitions that match its patterns, and to no inline steps', async () => {
    for (const name of ['shop-buy', 'shop-return', 'workshop-buy'])
      await stack.api.requestOk('PUT', `/api/saga-definitions/${name}`, { steps: [buildCallStep('call')] });
    const caller = await createCaller({ scopes: ['saga', 'define'], definitions: ['shop-*u*'], inlineSteps: false });
    const listNames = async () =>
      (await caller.get('/api/saga-definitions')).body.definitions.map(({ name }: any) => name);
    const inlineSaga = { steps: [WAIT_STEP] };

    expect(await listNames()).toEqual(['shop-buy', 'shop-return']);
    expect((await caller.run({ definition: 'shop-buy' })).status).toBe('succeeded');
    expect((await caller.post('/api/sagas', { definition: 'workshop-buy' })).body.code).toBe('UNKNOWN_DEFINITION');
    expect((await caller.get('/api/saga-definitions/workshop-buy')).status).toBe(404);
    expect((await caller.post('/api/sagas', inlineSaga)).body).toMatchObject({ status: 403, code: 'MISSING_GRANT' });
    expect((await caller.put('/api/saga-definitions/shop-rush', inlineSaga)).body.code).toBe('MISSING_GRANT');
  });

  it('lets no team change what is shared', async () => {
    const { api } = fixture.red;
    await stack.api.requestOk('PUT', '/api/saga-definitions/common', { steps: [WAIT_STEP] });

    const responses = [
      await api.put('/api/saga-definitions/common', { steps: [WAIT_STEP] }),
      await api.delete('/api/saga-definitions/common'),
      await api.put('/api/virtual-tables/red_shared', { sql: 'SELECT 1 AS n' }),
      await api.delete('/api/virtual-tables/red_shared'),
    ];

    expect(responses.map(({ body }) => body.code)).toEqual(Array(4).fill('MISSING_GRANT'));
  });

  it("names another team's dependent only to an admin", async () => {
    const other = await createCaller({ scopes: ['define'], team: 'dependent', sources: ['red_file', 'red_db'] });
    await other.requestOk('POST', '/api/virtual-tables', { name: 'report', sql: 'SELECT * FROM red_upload' });
    await other.requestOk('POST', '/api/virtual-tables', { name: 'ids', sql: 'SELECT id FROM red_shared' });
    const detailStart = '"red_upload" cannot be deleted: it is used by';

    expect((await fixture.red.api.delete('/api/capabilities/red_upload')).body.detail).toBe(
      `${detailStart} something that this key does not see.`,
    );
    expect((await stack.api.delete('/api/capabilities/red_upload')).body.detail).toBe(
      `${detailStart} the virtual table "report" of the team "dependent".`,
    );
    expect((await stack.api.put('/api/virtual-tables/red_shared', { sql: 'SELECT 1 AS n' })).body.detail).toMatch(
      /^This change would break the virtual table "ids" of the team "dependent"\./,
    );
  });

  it("hides a team's File source from the keys of other teams, unless their sources name it", async () => {
    const scopes = ['query', 'saga', 'files', 'define'];
    const [otherTeamClient, teammate, guest] = await Promise.all([
      createCaller({ scopes }),
      createCaller({ scopes, team: 'blue' }),
      createCaller({ scopes, sources: ['blue_file'] }),
    ]);
    const sql = 'SELECT note FROM blue_upload';
    const schemaSql = 'SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES';
    await teammate.requestOk('PUT', '/api/datasources/blue_file', { description: 'The owner is unchanged.' });

    const rejections = [
      await otherTeamClient.post('/api/query', { sql }),
      await otherTeamClient.post('/api/sagas', { steps: [buildQueryStep(sql)] }),
      await otherTeamClient.post('/api/virtual-tables', { name: 'copy', sql }),
      await otherTeamClient.post('/api/capabilities', { dataSourceName: 'blue_file', tableName: 'copy' }),
      await otherTeamClient.post('/api/capabilities/blue_upload/execute', {}),
      await otherTeamClient.get('/api/lineage/blue_upload'),
      await otherTeamClient.put('/api/datasources/blue_file', { description: 'changed' }),
      await otherTeamClient.delete('/api/capabilities/blue_upload'),
    ];
    const listings = [
      ...(await Promise.all(
        ['datasources', 'capabilities', 'datasources/blue_fila', 'capabilities/blue_uploaf'].map(
          async (path) => (await otherTeamClient.get(`/api/${path}`)).text,
        ),
      )),
      JSON.stringify(await otherTeamClient.run({ steps: [buildQueryStep(schemaSql)] })),
    ];

    expect(rejections.map(({ status }) => status)).toEqual([422, 422, 422, 422, 404, 404, 404, 404]);
    expect(listings.join()).not.toMatch(/_file|_upload/);
    expect(listings.at(-1)).toContain('blue_orders');
    for (const caller of [teammate, guest, stack.api]) {
      expect((await caller.requestOk('POST', '/api/query', { sql })).rows).toEqual([{ note: 'blue' }]);
      expect((await caller.run({ steps: [buildQueryStep(sql)] })).steps[0].output.rows).toEqual([{ note: 'blue' }]);
    }
  });

  it.each([
    ['PUT', 'datasources'],
    ['PUT', 'capabilities'],
    ['DELETE', 'datasources'],
    ['DELETE', 'capabilities'],
  ] as const)(
    "does not apply a %s of %s to another team's entry that has replaced the caller's",
    async (method, route) => {
      const name = `replaced_${route}`;
      const path = `/api/${route}/${name}`;
      const caller = await createCaller({ scopes: ['files'], team: 'blue' });
      await caller.requestOk('POST', '/api/datasources', { name, connectionStringTemplate: fixture.blue.filePath });
      await caller.requestOk('POST', '/api/capabilities', { dataSourceName: name, tableName: name });
      const lockHolder = new pg.Client(stack.databaseUrl);
      await lockHolder.connect();

      try {
        // Has the effect of deleting both entries and registering them for the team "red", under the catalog's lock.
        await lockHolder.query(`BEGIN;
          UPDATE kiwi_catalog_version SET version = version + 1;
          UPDATE kiwi_data_sources SET id = gen_random_uuid(), owner_team = 'red' WHERE name = '${name}'`);
        const response =
          method === 'PUT'
            ? caller.put(path, { description: 'blue' })
            : caller.delete(route === 'datasources' ? `${path}?cascade=true` : path);
        const blockedUpdateSql = `SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'kiwi_catalog_version'`;
        await waitUntil(async () => expect(await runSql(stack.databaseUrl!, blockedUpdateSql)).toHaveLength(1));
        await lockHolder.query('COMMIT');

        expect((await response).status).toBe(404);
        expect(await stack.api.requestOk('GET', path)).toMatchObject({ description: null });
      } finally {
        await lockHolder.end();
        await stack.api.requestOk('DELETE', `/api/datasources/${name}?cascade=true`);
      }
    },
  );

  it('applies changed grants to a statement that is already cached', async () => {
    const { id, key } = await stack.api.requestOk('POST', '/api/keys', { name: 'reader', scopes: ['query'] });
    const getStatus = async () =>
      (await stack.api.withKey(key).post('/api/query', { sql: 'SELECT id FROM blue_orders' })).status;
    const statuses = [await getStatus()];

    for (const sources of [['red_db'], ['BLUE_DB'], [], null]) {
      await stack.api.requestOk('PUT', `/api/keys/${id}`, { sources });
      statuses.push(await getStatus());
    }

    expect(statuses).toEqual([200, 422, 200, 422, 200]);
  });
});
