import { ExactNumber } from '#json';
import { buildSagaPath, getStepStatuses } from '../../support/api.ts';
import { buildCallStep, buildRejectedStep, SHORT_BACKOFF_RETRY } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { api, archiveProxy, buildQueryStep, cluster, createClientWithScopes } from './environment.ts';

const FILM_ID = new ExactNumber('9007199254740993');
const runQueryStep = async (sql: string, fields?: object) =>
  (await api.run({ steps: [buildQueryStep('read', sql, fields)] })).steps[0];

describe('a query step', () => {
  it.each([
    ['by key', 'SELECT id, rate, added FROM films WHERE id = @id'],
    ['in the engine', 'SELECT id, MAX(rate) AS rate, MAX(added) AS added FROM films WHERE id + 0 = @id GROUP BY id'],
  ])('reads exact values as a read-only user, %s', async (_path, sql) => {
    const result = await api.run({ parameters: { id: FILM_ID }, steps: [buildQueryStep('film', sql)] });

    expect(result.steps[0].output).toEqual({
      rowCount: 1,
      rows: [{ id: FILM_ID, rate: new ExactNumber('2.12345678901234567891'), added: '2024-05-01T10:00:00.123456Z' }],
    });
  });

  it("joins the saga's earlier write to another source, and keeps its result when the write is undone", async () => {
    const sql = 'SELECT TOP (@id) title FROM rentals r JOIN films f ON f.id = r.film_id WHERE r.id = @id';

    const result = await api.run({
      steps: [
        buildCallStep('notify', { actionBody: { $from: 'steps.read.row.TITLE' } }),
        buildQueryStep('read', sql, { parameters: { id: { $from: 'steps.rent.row.id' } }, expectRows: 1 }),
        { id: 'rent', operation: 'insert', table: 'rentals', payload: { id: 1, film_id: FILM_ID } },
        buildRejectedStep('notify'),
      ],
    });

    expect(result).toMatchObject({ status: 'compensated', gaps: [] });
    expect(result.steps[1]).toMatchObject({ attempts: 1, output: { rowCount: 1, rows: [{ title: 'Alien' }] } });
    expect(cluster.service.listCalls('/notify').map(({ body }) => body)).toEqual(['"Alien"']);
    expect((await runQueryStep('SELECT id FROM rentals')).output).toEqual({ rowCount: 0, rows: [] });
  });

  it('pushes its key filter to a SQL table that has the default predicateCapabilities', async () => {
    const capability = { dataSourceName: 'shop', tableName: 'unpushed', sourceName: 'inverses' };
    await api.requestOk('POST', '/api/capabilities', capability);

    // A read of the whole view divides by zero.
    const { output } = await runQueryStep('SELECT inverse FROM unpushed WHERE id = @id', { parameters: { id: 5 } });

    expect(output).toEqual({ rowCount: 1, rows: [{ inverse: 2 }] });
  });

  it("passes the step's parameters to a procedure", async () => {
    await api.requestOk('POST', '/api/capabilities', { dataSourceName: 'shop', tableName: 'add_one', kind: 'SpRead' });

    expect((await runQueryStep('SELECT total FROM add_one', { parameters: { n: 2 } })).output.rows).toEqual([
      { total: 3 },
    ]);
  });

  it('reports each invalid statement and reference with its position, before any effect', async () => {
    const { status, body } = await api.post('/api/sagas', {
      parameters: { filmId: 1 },
      steps: [
        buildCallStep('call', { actionBody: [{ $from: 'steps.good.row.titel' }, { $from: 'steps.good.rows.3.rate' }] }),
        buildQueryStep('good', 'SELECT title FROM films'),
        buildQueryStep('syntax', 'SELECT title FROM films WHERE'),
        buildQueryStep('table', 'SELECT title\nFROM flims'),
        buildQueryStep('column', 'SELECT titel FROM films'),
        buildQueryStep('parameter', 'SELECT title FROM films WHERE id = @filmid'),
        buildQueryStep('write', 'DELETE FROM films'),
        buildCallStep('each', {
          forEach: { $from: 'steps.good.rows' },
          actionBody: [{ $from: 'item.Title' }, { $from: 'item.id' }],
        }),
        { id: 'expression', operation: 'compute', value: { $cel: 'steps.good.row.rate * 2' } },
      ],
    });

    expect(status).toBe(422);
    expect(body.errors.map(({ code, pointer, detail }: any) => `${code} ${pointer} ${detail.split(':')[0]}`)).toEqual([
      'UNKNOWN_COLUMN /steps/0/actionBody/0 The result of step "good" has no column "titel".',
      'UNKNOWN_COLUMN /steps/0/actionBody/1 The result of step "good" has no column "rate".',
      'SQL_SYNTAX /steps/2/sql Line 1, column 30',
      'UNKNOWN_TABLE /steps/3/sql Line 2, column 6',
      'UNKNOWN_COLUMN /steps/4/sql Line 1, column 8',
      'UNKNOWN_PARAMETER /steps/5/sql Line 1, column 36',
      'UNSUPPORTED /steps/6/sql Line 1, column 1',
      'UNKNOWN_COLUMN /steps/7/actionBody/1 The result of step "good" has no column "id".',
      expect.stringMatching(/^UNKNOWN_COLUMN \/steps\/8\/value/),
    ]);
    expect(body.errors[5].hint).toBe('Did you mean "filmId"?');
    expect(cluster.service.calls).toEqual([]);
  });

  it.each([
    ['SELECT id FROM films WHERE id = 1', { expectRows: 1 }, 'The query returned 0 rows; expectRows.min is 1.'],
    ['SELECT id FROM films', { expectRows: { max: 0 } }, 'The query returned 1 row; expectRows.max is 0.'],
    ['SELECT 1 / (id - id) AS x FROM films', {}, 'Division by zero.'],
  ])('fails without a retry: %s', async (sql, fields, errorMessage) => {
    expect(await runQueryStep(sql, fields)).toMatchObject({ status: 'failed', attempts: 1, errorMessage });
  });

  it('cancels an attempt at its timeout, and retries it', async () => {
    cluster.service.on('/parcels', () => {});

    expect(
      await runQueryStep('SELECT id FROM parcels', { timeoutMs: 200, retry: { attempts: 2, backoffMs: 1 } }),
    ).toMatchObject({
      status: 'failed',
      attempts: 2,
      errorMessage: 'The query took longer than timeoutMs (200).',
    });
  });

  it('is retried until its source is reachable again', async () => {
    const restoreSource = await archiveProxy.makeUnreachable();
    const retry = { ...SHORT_BACKOFF_RETRY, attempts: 20 };
    const sagaId = await api.submit({ steps: [buildQueryStep('read', 'SELECT title FROM films', { retry })] });
    await waitUntil(async () =>
      expect((await api.getSaga(sagaId)).steps[0].errorMessage).toMatch(/"archive" could not be read/),
    );

    await restoreSource();

    expect((await api.waitUntilInactive(sagaId)).steps[0].output.rows).toEqual([{ title: 'Alien' }]);
  });

  it('polls until a row exists', async () => {
    const poll = { until: 'response.rowCount > 0', intervalMs: 100, timeoutMs: 20_000 };
    cluster.service.on('/parcels', { body: [] }, { body: [] }, { body: [{ id: 7 }] });

    expect((await runQueryStep('SELECT id FROM parcels', { poll })).output).toEqual({ rowCount: 1, rows: [{ id: 7 }] });
    expect(cluster.service.calls).toHaveLength(3);
  });

  it.each([
    [10_000, 1, 10_000, undefined],
    [10_001, 1, 10_000, true],
    [30_000, 100, 10_000, true],
    [4000, 1000, 0, true],
  ])('counts all of %d rows of %d characters, and stores %d', async (rowCount, width, storedCount, truncated) => {
    const sql = "SELECT value, REPLICATE('é', @width / 2) AS text FROM GENERATE_SERIES(1, @rowCount) ORDER BY value";

    const { output } = await runQueryStep(sql, { parameters: { rowCount, width }, expectRows: rowCount });

    expect([output.rowCount, output.rows.length, output.rows.at(-1)?.value ?? 0, output.truncated]).toEqual([
      rowCount,
      storedCount,
      storedCount,
      truncated,
    ]);
  });

  it('needs the scope "query", unless it comes from a definition', async () => {
    const steps = [buildQueryStep('read', 'SELECT title FROM films')];
    const sagaClient = await createClientWithScopes('saga', 'rawsql');
    const queryClient = await createClientWithScopes('saga', 'query');
    await api.requestOk('PUT', '/api/saga-definitions/read-films', { steps });

    expect((await sagaClient.post('/api/sagas/plan', { steps })).body).toMatchObject({
      code: 'MISSING_SCOPE',
      errors: [{ pointer: '/steps/0/operation' }],
    });
    expect((await sagaClient.run({ definition: 'read-films' })).status).toBe('succeeded');
    expect((await queryClient.run({ steps })).status).toBe('succeeded');
  });

  it('prevents the deletion of the tables that it reads while its saga is unfinished', async () => {
    await api.requestOk('POST', '/api/virtual-tables', { name: 'note_ids', sql: 'SELECT id FROM notes' });
    await api.requestOk('POST', '/api/virtual-tables', { name: 'constants', sql: 'SELECT 1 AS one' });
    const sagaId = await api.submit({
      steps: [
        { id: 'pause', operation: 'wait', signal: 'go' },
        buildQueryStep(
          'read',
          'SELECT one FROM constants WHERE one NOT IN (SELECT id FROM note_ids UNION SELECT id FROM rentals)',
          {
            dependsOn: ['pause'],
          },
        ),
      ],
    });
    const paths = ['capabilities/rentals', 'virtual-tables/constants', 'virtual-tables/note_ids'];
    for (const path of paths)
      expect((await api.delete(`/api/${path}`)).body.detail).toContain(`the unfinished saga "${sagaId}"`);

    await api.requestOk('POST', `${buildSagaPath(sagaId)}/signals/go`);

    expect(getStepStatuses(await api.waitUntilInactive(sagaId)).read).toBe('succeeded');
    await api.requestOk('DELETE', '/api/virtual-tables/constants');
  });
});
