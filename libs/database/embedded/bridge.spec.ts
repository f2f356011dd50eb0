import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { startEmbeddedDatabase, type EmbeddedDatabase } from '../../../test/support/embedded-database.ts';
import { encodeMessage } from './wire.ts';

let database: EmbeddedDatabase;
const clients: pg.Client[] = [];

beforeAll(async () => {
  database = await startEmbeddedDatabase();
});
afterEach(() => Promise.all(clients.splice(0).map((client) => client.end())));
afterAll(() => database.destroy());

async function connectClient(config: pg.ClientConfig = {}) {
  const client = new pg.Client({ connectionString: database.url, ...config }).on('error', () => {});
  clients.push(client);
  await client.connect();
  return client;
}

async function queryValue(client: pg.Client, query: string | pg.QueryConfig, values?: unknown[]) {
  return Object.values((await client.query(query, values)).rows[0])[0];
}

const createRange = (length: number) => Array.from({ length }, (_, index) => index);

describe('queries', () => {
  it('isolates concurrent transactions', async () => {
    const admin = await connectClient();
    await admin.query('CREATE TABLE counter AS SELECT 0 AS n');

    await Promise.all(
      createRange(10).map(async () => {
        const client = await connectClient();
        for (const iteration of createRange(20)) {
          await client.query('BEGIN');
          const n = await queryValue(client, 'SELECT n FROM counter');
          await client.query('UPDATE counter SET n = $1::int + 1', [n]);
          if (iteration % 2) await client.query('SELECT 1 / $1', [0]).catch(() => {});
          await client.query('COMMIT');
        }
      }),
    );

    expect(await queryValue(admin, 'TABLE counter')).toBe(100);
  });

  it('returns pipelined results and errors in request order', async () => {
    const pipelines = await Promise.all(createRange(3).map(() => connectClient({ pipeline: true })));

    const results = await Promise.all(
      pipelines.map((client) =>
        Promise.all(
          createRange(60).map((n) =>
            queryValue(client, 'SELECT $1::int / $2', [n, Math.sign(n % 7)]).catch((error) => error.code),
          ),
        ),
      ),
    );

    const expected = createRange(60).map((n) => (n % 7 ? n : '22012'));
    expect(results).toEqual([expected, expected, expected]);
  });

  it('fetches a portal in pages while another client queries', async () => {
    const [reader, otherClient] = [await connectClient(), await connectClient()];
    const queryInPages = (text: string) => reader.query({ text, rows: 7 } as pg.QueryConfig);

    const [pagedResult, otherResult] = await Promise.all([
      queryInPages('SELECT generate_series(1, 100)'),
      queryValue(otherClient, 'SELECT $1::int', [1]),
    ]);

    expect([pagedResult.rows.length, otherResult]).toEqual([100, 1]);
    await expect(queryInPages('SELECT 1 / (20 - n) FROM generate_series(1, 30) n')).rejects.toThrow('division by zero');
    reader.connection.sync();
    expect(await queryValue(otherClient, 'SELECT 2')).toBe(2);
  });

  it('sends and receives large values', async () => {
    const text = 'é'.repeat(3_000_000);

    expect((await queryValue(await connectClient(), 'SELECT $1::text', [text])) === text).toBe(true);
  });

  it.each([
    [
      'a recursive function',
      'CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS $$BEGIN RETURN f(); END$$; SELECT f()',
    ],
    ['a long sum', `SELECT 1${'+1'.repeat(50_000)}`],
  ])('reports a stack depth error for %s', async (_, sql) => {
    await expect((await connectClient()).query(sql)).rejects.toThrow('stack depth limit exceeded');
  });

  it('keeps running when a client exceeds idle_in_transaction_session_timeout', async () => {
    const client = await connectClient({ idle_in_transaction_session_timeout: 10 });
    await client.query('BEGIN');
    await sleep(50);
    await client.query('COMMIT');

    expect(await queryValue(await connectClient(), 'SELECT 1')).toBe(1);
  });
});

describe('a client that disconnects', () => {
  beforeAll(async () => (await connectClient()).query('CREATE TABLE abandoned (n int)'));

  it('has its transaction rolled back', async () => {
    const client = await connectClient();
    await client.query('BEGIN; INSERT INTO abandoned VALUES (1)');
    client.connection.stream.destroy();

    expect((await (await connectClient()).query('TABLE abandoned')).rows).toEqual([]);
  });

  it('has its half-sent pipeline rolled back', async () => {
    const { connection } = await connectClient();
    connection.removeAllListeners('commandComplete');
    connection.parse({ name: '', text: 'INSERT INTO abandoned VALUES (1)', types: [] }, true);
    connection.bind({}, true);
    connection.execute({}, true);
    connection.flush();
    await once(connection, 'commandComplete');
    connection.stream.destroy();

    expect((await (await connectClient()).query('TABLE abandoned')).rows).toEqual([]);
  });

  it('does not affect other clients when it is disconnected for an invalid message', async () => {
    const client = await connectClient();
    client.connection.stream.write(encodeMessage('?'));

    expect((await once(client, 'error'))[0]).toMatchObject({ code: '08P01' });
    expect(await queryValue(await connectClient(), 'SELECT 1')).toBe(1);
  });
});

describe('prepared statements', () => {
  const runPrepared = (client: pg.Client, n: number) =>
    queryValue(client, { name: 'same', text: `SELECT ${n} + $1`, values: [10] });

  it('are scoped to one client and deallocated when it disconnects', async () => {
    const [firstClient, secondClient] = [await connectClient(), await connectClient()];

    expect([
      await runPrepared(firstClient, 1),
      await runPrepared(secondClient, 2),
      await runPrepared(firstClient, 1),
    ]).toEqual([11, 12, 11]);

    await Promise.all([firstClient.end(), secondClient.end()]);
    expect(await queryValue(await connectClient(), 'SELECT count(*)::int FROM pg_prepared_statements')).toBe(0);
  });

  it.each(['DISCARD ALL', 'DEALLOCATE ALL'])("remain usable after another client's %s", async (sql) => {
    const client = await connectClient();
    await runPrepared(client, 1);

    await (await connectClient()).query(sql);

    expect(await runPrepared(client, 1)).toBe(11);
  });
});

describe('settings', () => {
  beforeAll(async () => (await connectClient()).query('CREATE ROLE reader'));

  it.each([
    ['search_path', 'SET search_path TO other', 'other'],
    ['TimeZone', "/* first */ set time zone 'Asia/Tokyo'", 'Asia/Tokyo'],
    ['work_mem', "SELECT set_config('work_mem', '9MB', false)", '9MB'],
    ['app.tenant', "SET app.tenant = 'o''hara'", "o'hara"],
    ['role', 'SET ROLE reader', 'reader'],
    ['transaction_read_only', 'SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY', 'on'],
  ])('scopes %s to the client that set it', async (name, sql, expected) => {
    const [setter, otherClient] = [await connectClient(), await connectClient()];
    const readSetting = (client: pg.Client) =>
      queryValue(client, "SELECT coalesce(current_setting($1, true), '')", [name]);
    const before = await readSetting(otherClient);

    await setter.query(sql);

    expect([await readSetting(setter), await readSetting(otherClient), await readSetting(setter)]).toEqual([
      expected,
      before,
      expected,
    ]);
  });

  it('applies startup options, and returns to them on RESET', async () => {
    const client = await connectClient({ options: '-c search_path="my\\ schema" --work-mem=5MB' });
    await client.query("SET work_mem = '6MB'");
    await client.query('RESET ALL');

    expect(await queryValue(await connectClient(), 'SHOW search_path')).toBe('public');
    expect([await queryValue(client, 'SHOW search_path'), await queryValue(client, 'SHOW work_mem')]).toEqual([
      '"my schema"',
      '5MB',
    ]);
  });

  it('rejects an unknown option or database', async () => {
    const client = await connectClient({ options: '-c no_such=1' });

    await expect(client.query('SELECT 1')).rejects.toThrow('unrecognized configuration parameter "no_such"');
    await expect(connectClient({ connectionString: database.url.replace('/postgres?', '/shop?') })).rejects.toThrow(
      'database "shop" does not exist',
    );
  });
});

it('sends notifications only to the clients that listen', async () => {
  const scripts = [
    'LISTEN News',
    '-- LISTEN news;\nLISTEN "Other ""one"""',
    'LISTEN news; LISTEN "Other ""one"""; UNLISTEN news',
    'LISTEN news; UNLISTEN *',
    'BEGIN; LISTEN news; ROLLBACK',
    "SELECT '; LISTEN news'",
  ];
  const receivedPayloads = scripts.map((): unknown[] => []);
  for (const [index, sql] of scripts.entries()) {
    await (
      await connectClient()
    )
      .on('notification', ({ payload }) => receivedPayloads[index]!.push(payload))
      .query(sql);
  }

  await (await connectClient()).query(`NOTIFY news, 'a'; SELECT pg_notify('Other "one"', 'b')`);
  await Promise.all(clients.map((client) => client.query('SELECT 1')));

  expect(receivedPayloads).toEqual([['a'], ['b'], ['b'], [], [], []]);
});

describe('COPY', () => {
  function runCopy(client: pg.Client, sql: string, chunks: string[] = []) {
    let output = '';
    return new Promise((resolve, reject) => {
      const query = new pg.Query(sql, (error) => (error ? reject(error) : resolve(output)));
      const handleCopyInResponse = () =>
        client.connection.stream.write(
          Buffer.concat([...chunks.map((chunk) => encodeMessage('d', chunk)), encodeMessage('c')]),
        );
      const handleCopyData = ({ chunk }: { chunk: Buffer }) => (output += chunk.toString());
      client.query(Object.assign(query, { handleCopyInResponse, handleCopyData }));
    });
  }

  it('copies from STDIN and to STDOUT, and rolls back a failed COPY', async () => {
    const client = await connectClient();
    await client.query('CREATE TABLE copied (n int, t text)');

    await runCopy(client, 'COPY copied FROM STDIN (FORMAT csv)', ['1,a\n2', ',b\n']);
    await expect(runCopy(client, 'COPY copied FROM STDIN (FORMAT csv)', ['3,c\n', 'x,d\n', '5,e\n'])).rejects.toThrow(
      'invalid input',
    );
    await expect(runCopy(client, 'COPY missing FROM STDIN', ['1\n'])).rejects.toThrow('does not exist');
    await expect(runCopy(client, 'SELECT 1; COPY copied FROM STDIN')).rejects.toThrow('only as a query by itself');

    expect(await runCopy(await connectClient(), 'COPY copied TO STDOUT (FORMAT csv)')).toBe('1,a\n2,b\n');
  });
});
