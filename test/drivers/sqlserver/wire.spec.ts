import { setTimeout as sleep } from 'node:timers/promises';
import { ExactNumber } from '#json';
import { sqlServerDriver } from '../../../libs/drivers/sql/sqlserver/driver.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { matchFailure, createAttemptContext, buildSqlCommand, createStepRunner } from '../postgres/target.ts';
import { cells, buildErrorToken, buildResultTokens, startTdsServer } from './tds-server.ts';

type BatchHandler = Parameters<typeof startTdsServer>[0];

const NO_TOKENS = Buffer.alloc(0);
const buildCountResult = (count: bigint) => buildResultTokens({ kiwi_changed: cells.int(count) });
const resources: { close(): Promise<void> }[] = [];
afterEach(async () => {
  for (const resource of resources.splice(0).reverse()) await resource.close();
});

/**
 * Opens a source without receipts. `handleBatch` responds to the batches that match `pattern`, and all other batches
 * succeed.
 */
async function openSource(pattern: RegExp, handleBatch: BatchHandler, loginError?: Buffer) {
  const batches: string[] = [];
  const server = await startTdsServer((text, socket) => {
    batches.push(text);
    if (pattern.test(text)) return handleBatch(text, socket);
    return /^SELECT (?:IIF|DATEDIFF)/.test(text) ? buildResultTokens({ n: cells.int(1n) }) : NO_TOKENS;
  }, loginError);
  const config = { name: 'shop', connectionStringTemplate: server.url, options: { receipts: false } };
  const connector = await sqlServerDriver.open(config, { concurrency: 1, maxUndoRows: 10 });
  resources.push(server, connector);
  return {
    ...createStepRunner(connector),
    connector,
    server,
    listCommits: () => batches.filter((text) => text.startsWith('COMMIT')),
  };
}

it("returns every digit of a result, and the server's row count", async () => {
  const row = {
    big: cells.int(2n ** 63n - 1n, 8),
    price: cells.decimal(-999_999_999_999_999n, 4),
    money: cells.money(199_900),
    flag: cells.bit(1),
    text: cells.text('Zoë 𝄞'),
    none: cells.text(null),
    bytes: cells.binary('00ff27'),
    local: cells.dateTime('0001-01-01', 863_999_999_999),
    zoned: cells.dateTime('2024-11-03', 234_001_230_007, -300),
  };
  const db = await openSource(/sp_executesql/, () => Buffer.concat([buildResultTokens(row), buildCountResult(3n)]));

  expect((await db.sql('UPDATE t SET n = 1 OUTPUT INSERTED.*')).output).toEqual({
    rowCount: 3,
    rows: [
      {
        big: new ExactNumber('9223372036854775807'),
        price: -99_999_999_999.9999,
        money: 19.99,
        flag: true,
        text: 'Zoë 𝄞',
        none: null,
        bytes: 'AP8n',
        local: '0001-01-01T23:59:59.9999999',
        zoned: '2024-11-03T06:30:00.1230007Z',
      },
    ],
  });
});

it('commits nothing when a result has a decimal that tedious would round', async () => {
  const db = await openSource(/sp_executesql/, () =>
    buildResultTokens({ total: cells.decimal(9_007_199_254_740_993n, 2) }),
  );

  expect(await db.sql('SELECT total FROM t')).toMatchObject(matchFailure(/"total" has more than 15 digits/));
  expect(db.listCommits()).toEqual([]);
});

it.each([
  [[2627, 3621], 'failed'],
  [[1222], 'not_applied'],
])("classifies a step's outcome by the first of its errors: %j", async (numbers, kind) => {
  const db = await openSource(/sp_executesql/, () =>
    Buffer.concat(numbers.map((number) => buildErrorToken(number, 'No.'))),
  );

  expect(await db.sql('DELETE FROM t')).toMatchObject({ kind, message: `No (error ${numbers[0]}).` });
  expect(db.listCommits()).toEqual([]);
});

it('retries a deadlock victim', async () => {
  const responses = [buildErrorToken(1205, 'Deadlock.', 13), buildCountResult(1n)];
  const db = await openSource(/sp_executesql/, () => responses.shift());

  expect(await db.sql('DELETE FROM t')).toMatchObject({ kind: 'applied', output: { rowCount: 1 } });
  expect(db.listCommits()).toHaveLength(1);
});

it('does not repeat a commit whose reply is lost', async () => {
  const db = await openSource(/^COMMIT/, (_text, socket) => void socket.destroy());

  expect(await db.sql('DELETE FROM t')).toMatchObject({ kind: 'unknown' });
  expect(db.listCommits()).toHaveLength(1);
});

it('closes the connection when a statement exceeds its timeout', async () => {
  const db = await openSource(/sp_executesql/, () => undefined);

  expect((await db.run(buildSqlCommand("WAITFOR DELAY '01:00'"), createAttemptContext(300))).message).toMatch(
    /before the timeout/,
  );
  await waitUntil(() => expect(db.server.getConnectionCount()).toBe(0));
});

it.each([
  [18456, "Login failed for user 'kiwi'.", undefined],
  [18401, "Login failed for user 'kiwi'. Reason: Server is in script upgrade mode.", 'unreachable'],
])('classifies login error %d', async (number, message, expectedTransientReason) => {
  const db = await openSource(/./, () => NO_TOKENS, buildErrorToken(number, message, 14));

  const outcome = await db.run(buildSqlCommand('UPDATE t SET n = 1'), createAttemptContext());

  expect(outcome).toMatchObject({ kind: 'not_applied', message: `Cannot connect to the database: ${message}` });
  expect('transient' in outcome ? outcome.transient : undefined).toBe(expectedTransientReason);
});

it("reports the server's message for a rejected login", async () => {
  const db = await openSource(/./, () => NO_TOKENS, buildErrorToken(18456, "Login failed for user 'kiwi'.", 14));

  await expect(db.connector.testConnection()).rejects.toThrow(
    /Cannot connect to the database: Login failed for user 'kiwi'\.$/,
  );
});

describe('a query', () => {
  const columns = [{ name: 'note', type: 'string', isNullable: true, nativeType: 'nvarchar(max)' }] as const;
  const table = { sourceName: 't', name: 't', columns, key: [], isWritable: false };
  const request = { name: 't', table, kind: 'Table', options: {}, columns, filters: [], parameters: {} } as const;
  const buildNoteRows = (length: number) => Array.from({ length }, () => ({ note: cells.text('x'.repeat(999)) }));
  const largeResult = buildResultTokens(...buildNoteRows(300));

  async function fetchTable(handleBatch: BatchHandler, maxWrites = Infinity) {
    const db = await openSource(/FROM t;/, handleBatch);
    let length = 0;
    const writeCsv = async (csv: Buffer) => {
      if (maxWrites-- === 0) throw new Error('Too many rows.');
      length += csv.length;
      await sleep(20);
    };
    const { signal } = new AbortController();
    const context = { signal, deadline: performance.now() + 30_000, writeCsv, writeRows: async () => undefined };
    return { ...(await db.connector.reader!.planScan(request).fetch(context)), length };
  }

  it('passes all its rows to a consumer that applies backpressure', async () => {
    expect(await fetchTable(() => largeResult)).toEqual({ rowCount: 300, length: 300_000 });
  });

  it('stops when its consumer fails', async () => {
    await expect(fetchTable(() => largeResult, 1)).rejects.toThrow('Too many rows.');
  });

  it('fails when the connection breaks during backpressure', async () => {
    const handleBatch: BatchHandler = (_text, socket) => (
      setImmediate(() => socket.end()),
      buildResultTokens(...buildNoteRows(140))
    );

    await expect(fetchTable(handleBatch)).rejects.toThrow(/connection .* was lost/);
    await sleep(40);
  });

  it('fails when the connection breaks in the middle of a result', async () => {
    const firstPacket = Buffer.concat([Buffer.of(4, 0, 0x10, 0x08, 0, 0, 0, 0), largeResult.subarray(0, 0x1000)]);

    await expect(fetchTable((_text, socket) => void socket.end(firstPacket))).rejects.toThrow(/connection .* was lost/);
  });
});
