import {
  APPLIED_OUTCOME,
  connect,
  matchFailure,
  createAttemptContext,
  buildSqlCommand,
  createStepRunner,
  usePostgres,
} from '../drivers/postgres/target.ts';
import { startPgBouncer } from '../support/pgbouncer-server.ts';
import { runSql } from '../support/sql.ts';

const SCHEMA = `CREATE SCHEMA shop; CREATE TABLE shop.stock (id int PRIMARY KEY, quantity int);
  INSERT INTO shop.stock VALUES (1, 10)`;
const SELECT_SESSION_STATE_SQL = `SELECT pg_backend_pid() AS pid,
  ARRAY(SELECT name || '=' || setting FROM pg_settings WHERE name <> 'application_name' ORDER BY name) AS settings,
  (SELECT count(*) FROM pg_prepared_statements) AS prepared_statements, (SELECT count(*) FROM pg_cursors WHERE name <> '') AS cursors,
  (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') AS advisory_locks, to_regclass('pg_temp.scratch') AS temp_table`;

const postgres = usePostgres();

async function openPooledSource(query: string, settings: Record<string, string | number>) {
  const database = await postgres.createTarget(SCHEMA);
  const pooler = await startPgBouncer(database.url, settings);
  postgres.closeAfterTest({ close: () => pooler.destroy() });
  const url = pooler.toProxyUrl(database.url);
  return { database, url, ...createStepRunner(postgres.closeAfterTest(await connect(`${url}?${query}`))) };
}

it.each([
  { pool_mode: 'session' },
  { pool_mode: 'transaction' },
  { pool_mode: 'transaction', ignore_startup_parameters: 'options' },
])('writes, undoes and applies search_path and options with %j', async (settings) => {
  const source = await openPooledSource('search_path=shop&options=-c%20work_mem%3D7MB', settings);

  const updateOutcome = await source.update('stock', { quantity: 7 }, { id: 1 });
  const readOutcome = await source.sql("SELECT quantity, current_setting('work_mem') AS memory FROM stock");

  expect(readOutcome.output.rows).toEqual([{ quantity: 7, memory: '7MB' }]);
  expect(await updateOutcome.undo()).toEqual(APPLIED_OUTCOME);
  expect(await source.database.query('SELECT quantity FROM shop.stock')).toEqual([{ quantity: 10 }]);
});

it("leaves no session state in the backend for the pooler's next client", async () => {
  const source = await openPooledSource('search_path=shop', { default_pool_size: 1 });
  const initialState = await runSql(source.url, SELECT_SESSION_STATE_SQL);
  const updateCommand = await source.commands.update('stock', { quantity: { $increment: 1 } }, { id: 1 });
  const changeSessionSql = `SET work_mem = '9MB'; SELECT pg_advisory_lock(1); CREATE TEMP TABLE scratch (n int);
    DECLARE held CURSOR WITH HOLD FOR SELECT 1`;
  const cases = [
    [updateCommand, APPLIED_OUTCOME],
    [buildSqlCommand(changeSessionSql), APPLIED_OUTCOME],
    [buildSqlCommand(`${changeSessionSql}; SELECT 1 / 0`), matchFailure(/division by zero/)],
  ] as const;

  for (const [command, expectedOutcome] of cases) {
    expect(await source.run(command, createAttemptContext(3000))).toMatchObject(expectedOutcome);
    expect(await runSql(source.url, SELECT_SESSION_STATE_SQL)).toEqual(initialState);
  }
});

it("sets its timeout and sees a changed table after another client has reset the backend's session", async () => {
  const source = await openPooledSource('search_path=shop', { default_pool_size: 1 });
  await (await source.delete('stock', { id: 1 })).undo();

  await runSql(source.url, 'DISCARD ALL');
  await source.database.query("ALTER TABLE shop.stock ADD note text; UPDATE shop.stock SET note = 'new'");

  expect(await (await source.delete('stock', { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
  const { output } = await source.sql("SELECT note, current_setting('statement_timeout') <> '0' AS timed FROM stock");
  expect(output.rows).toEqual([{ note: 'new', timed: true }]);
});

it("treats the pooler's own errors as transient", async () => {
  const source = await openPooledSource('search_path=shop', { default_pool_size: 1, query_wait_timeout: 0.1 });
  const updateCommand = await source.commands.update('stock', { quantity: 7 }, { id: 1 });
  await source.run(updateCommand);
  await source.database.query('SELECT pg_advisory_lock(1)');
  const blockingQuery = runSql(source.url, 'SELECT pg_advisory_xact_lock(1)');
  await source.database.waitUntilBlocked();

  const outcome = await source.run(updateCommand);

  await source.database.query('SELECT pg_advisory_unlock(1)');
  await blockingQuery;
  expect(outcome).toMatchObject({
    kind: expect.stringMatching(/^(not_applied|unknown)$/),
    message: expect.stringContaining('query_wait_timeout'),
  });
});

it.each([
  { poolSize: 1, privilege: 'SELECT', statementCount: 2 },
  { poolSize: 4, privilege: 'SELECT', statementCount: 2 },
  { poolSize: 4, privilege: 'SELECT (account, statement_hash)', statementCount: 1 },
])('reads every row of a repeated costly lookup with %j', async ({ poolSize, privilege, statementCount }) => {
  const database = await postgres.createTarget(`
    CREATE UNLOGGED TABLE entries AS SELECT n % 100 AS account FROM generate_series(1, 4000) n;
    CREATE INDEX ON entries (account); ANALYZE entries;
    CREATE FUNCTION get_statement_hash() RETURNS text STABLE COST 5000 LANGUAGE plpgsql AS 'BEGIN RETURN md5(current_query()); END';
    CREATE VIEW traced_entries AS SELECT account, get_statement_hash() AS statement_hash FROM entries`);
  const credentials = { username: `reader_${poolSize}_${statementCount}`, password: 'pencil' };
  await database.query(`CREATE USER ${credentials.username} PASSWORD '${credentials.password}';
    GRANT ${privilege} ON traced_entries TO ${credentials.username}`);
  const userUrl = Object.assign(new URL(database.url), credentials).href;
  const pooler = await startPgBouncer(userUrl, { default_pool_size: poolSize });
  postgres.closeAfterTest({ close: () => pooler.destroy() });
  const { reader } = postgres.closeAfterTest(await connect(pooler.toProxyUrl(userUrl)));
  const table = await database.getTableSchema('traced_entries');
  const values = Array.from({ length: 32 }, (_, index) => String(index));
  const filters = [{ kind: 'in', isNegated: false, column: table.columns[0]!, values }] as const;
  const request = { name: table.name, table, options: {}, columns: table.columns.slice(1), filters, parameters: {} };
  const countRowsAndStatements = async () => {
    let csv = '';
    await reader!.planScan({ ...request, kind: 'Table' }).fetch({
      signal: new AbortController().signal,
      deadline: performance.now() + 30_000,
      writeRows: () => Promise.reject(new Error('Expected CSV.')),
      writeCsv: async (bytes) => void (csv += bytes.toString()),
    });
    const hashes = csv.trimEnd().split('\n');
    return [hashes.length, new Set(hashes).size];
  };

  expect(await countRowsAndStatements()).toEqual([1280, 1]);
  expect(await countRowsAndStatements()).toEqual([1280, statementCount]);
  expect(await countRowsAndStatements()).toEqual([1280, statementCount]);
});

it('keeps its prepared statements on a direct connection', async () => {
  const database = await postgres.createTarget(SCHEMA);
  await database.update('shop.stock', { quantity: 7 }, { id: 1 });

  const { output } = await database.sql(
    "SELECT name FROM pg_prepared_statements WHERE statement LIKE '%UPDATE%stock%'",
  );

  expect(output.rows).toHaveLength(1);
});
