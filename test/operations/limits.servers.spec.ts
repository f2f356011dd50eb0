import * as fc from 'fast-check';
import { waitUntil } from '../support/wait-until.ts';
import { buildZip } from '../support/file-builders.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep } from '../support/steps.ts';
import { startUpload } from '../support/upload.ts';
import { mutatedSaga, mutatedSql } from './fuzz-inputs.ts';

const MIB = 2 ** 20;
const MAX_UNFINISHED_SAGAS = 40;
/** For a longer or different fuzzing run, set for example `FUZZ_SEED=2 FUZZ_RUNS=20000`. */
const FUZZ_OPTIONS = {
  seed: Number(process.env.FUZZ_SEED ?? 1),
  numRuns: Number(process.env.FUZZ_RUNS ?? 400),
  timeout: 20_000,
  endOnFailure: true,
};
const LIST_MODULES_SCRIPT = `import m from "module"; process.on("SIGUSR2", () => console.error("Loaded", Object.keys(m.createRequire("/").cache).join()))`;

// A node that exceeded its heap limit would crash, and fail every later test. All other limits have their defaults.
const stack = useStack({
  NODE_OPTIONS: `--max-old-space-size=256 --import=data:text/javascript,${encodeURIComponent(LIST_MODULES_SCRIPT)}`,
  KIWI_MAX_UNFINISHED_SAGAS: String(MAX_UNFINISHED_SAGAS),
  KIWI_MAX_UPLOAD_BYTES: String(8 * MIB),
  KIWI_MAX_UNPACKED_BYTES: String(8 * MIB),
  KIWI_QUERY_TIMEOUT_MS: '1500',
});

beforeAll(async () => {
  const shop = await stack.createDatabase(`CREATE TABLE notes (id serial PRIMARY KEY, n int DEFAULT 1, text text);
    INSERT INTO notes (text) VALUES ('a'), (NULL);
    CREATE TABLE many (id int PRIMARY KEY); INSERT INTO many SELECT generate_series(1, 100001)`);
  await stack.api.addDatabase('shop', shop.url);
  await stack.api.requestOk('PUT', '/api/saga-definitions/defined', {
    steps: [buildCallStep('a', { actionUrl: '/a/{id}' })],
  });
});

const postSaga = (body: unknown) => stack.api.post('/api/sagas', body, { prefer: 'wait=10' });
const postQuery = (sql: string) => stack.api.post('/api/query', { sql, parameters: { id: 1, ids: [1, 2] } });
const buildNestedText = (openingText: string, innerText: string, closingText: string, depth: number) =>
  openingText.repeat(depth) + innerText + closingText.repeat(depth);

async function uploadFile(bytes: Buffer, name: string, fields?: Record<string, string>) {
  const pendingUpload = startUpload(stack.fabric.url, name);
  void pendingUpload.write(bytes);
  return pendingUpload.finish(fields);
}

async function registerArchive() {
  const { body } = await uploadFile(
    await buildZip({ '_delta_log/00000000000000000000.json': Buffer.alloc(16 * MIB) }),
    'a.zip',
    { format: 'Delta' },
  );
  await stack.api.post('/api/datasources', { name: 'bomb', type: 'File', connectionStringTemplate: body.relativePath });
  return stack.api.post('/api/capabilities', { dataSourceName: 'bomb', tableName: 'bomb' });
}

describe('past a limit', () => {
  it.each<[string, number, () => Promise<{ status?: number; body: any }>]>([
    ['KIWI_MAX_BODY_BYTES', 413, () => postSaga(`"${'x'.repeat(16 * MIB)}"`)],
    ['KIWI_MAX_JSON_DEPTH', 422, () => postSaga(buildNestedText('[', '', ']', 8 * MIB - 1))],
    ['KIWI_MAX_JSON_DEPTH', 422, () => postSaga(buildNestedText('{"a":', '1', '}', 2 * MIB))],
    ['KIWI_MAX_STEPS', 422, () => postSaga(`{"steps":[${'{},'.repeat(MIB - 100)}{}]}`)],
    ['KIWI_MAX_UPLOAD_BYTES', 413, () => uploadFile(Buffer.alloc(9 * MIB), 'a.csv')],
    ['KIWI_MAX_UNPACKED_BYTES', 422, registerArchive],
    ['KIWI_MAX_SQL_LENGTH', 422, () => postQuery(`SELECT 1${'+1'.repeat(7 * MIB)}`)],
    ['200 levels', 422, () => postQuery(`SELECT ${buildNestedText('(', '1', ')', 500_000)}`)],
    ['200 levels', 422, () => postQuery(buildNestedText('SELECT * FROM (', 'SELECT 1 a', ') t', 50_000))],
    [
      'KIWI_QUERY_TIMEOUT_MS',
      504,
      () => postQuery('SELECT COUNT_BIG(*) FROM many a JOIN many b ON a.id % 7 <> b.id % 5 + a.id % 3'),
    ],
  ])(
    'of %s, a request gets %i, and the limit is named (%#)',
    async (limit, status, sendRequest) => {
      const response = await sendRequest();

      expect(response.status).toBe(status);
      expect(response.body.detail + response.body.hint).toContain(limit);
    },
    15_000,
  );

  it.each([
    ['KIWI_MAX_STEPS', buildCallStep('each', { forEach: { $from: 'parameters.list' } })],
    ['KIWI_MAX_UNDO_ROWS', { id: 'all', operation: 'delete', table: 'many', filter: { id: { $gt: 0 } } }],
  ])(
    'of %s, a step has no effect, and the limit is named',
    async (limit, step) => {
      const { text } = await postSaga({ parameters: { list: Array(100_000).fill(0) }, steps: [step] });

      expect(text).toContain(limit);
      expect(stack.service.calls).toEqual([]);
      expect((await postQuery('SELECT COUNT(*) AS n FROM many')).body.rows).toEqual([{ n: 100_001 }]);
    },
    15_000,
  );

  it('of KIWI_MAX_RESPONSE_BYTES, an endless response is truncated', async () => {
    stack.service.on('/endless', (_call, response) => {
      const writeChunk = () => void response.write(Buffer.alloc(MIB), (error) => error || writeChunk());
      writeChunk();
    });

    const { text, body } = await postSaga({ steps: [buildCallStep('endless')] });

    expect([body.status, text.length < 2000]).toEqual(['succeeded', true]);
  }, 15_000);

  it('of KIWI_MAX_UNFINISHED_SAGAS, new sagas get 429 until others finish, and resubmissions are accepted', async () => {
    const releaseResponse = stack.service.deferResponses('/held');
    const submitSaga = (index: number) =>
      stack.api.post(
        '/api/sagas',
        { sagaId: `held-${index}`, steps: [buildCallStep('held')] },
        { prefer: 'respond-async' },
      );

    const responses = await Promise.all(
      Array.from({ length: 3 * MAX_UNFINISHED_SAGAS }, (_, index) => submitSaga(index)),
    );
    while ((await submitSaga(responses.length)).status === 202) responses.push(await submitSaga(responses.length));

    const acceptedIndexes = responses.flatMap(({ status }, index) => (status === 202 ? [index] : []));
    expect(acceptedIndexes).toHaveLength(MAX_UNFINISHED_SAGAS);
    expect(await submitSaga(-1)).toMatchObject({
      status: 429,
      headers: { 'retry-after': '1' },
      body: { code: 'TOO_MANY_SAGAS', hint: expect.stringContaining('KIWI_MAX_UNFINISHED_SAGAS') },
    });
    expect((await submitSaga(acceptedIndexes[0]!)).status).toBe(202);
    releaseResponse();
    for (const index of acceptedIndexes) await stack.api.waitUntilInactive(`held-${index}`);
    await waitUntil(async () => expect((await submitSaga(-1)).status).toBe(202));
    await stack.api.waitUntilInactive('held--1');
    expect(stack.service.calls).toHaveLength(MAX_UNFINISHED_SAGAS + 1);
  });
});

describe('fuzzing', () => {
  /** Sends generated inputs, asserts that none causes an internal error, and returns the response count by status. */
  async function runFuzzer(
    input: fc.Arbitrary<string>,
    sendRequest: (text: string) => Promise<{ status: number; text: string }>,
  ) {
    const counts: Record<number, number> = {};
    await fc.assert(
      fc.property(input, async (requestText) => {
        const { status, text } = await sendRequest(requestText);
        counts[status] = (counts[status] ?? 0) + 1;
        expect(`${status} ${text}`).not.toMatch(/^(500|503)|had an internal error|Internal error in Kiwi Fabric/);
      }),
      FUZZ_OPTIONS,
    );
    expect(stack.fabric.getOutput()).not.toContain('"level":"error"');
    return counts;
  }
  const timeoutMs = 60_000 + 100 * FUZZ_OPTIONS.numRuns;

  it(
    'finds no saga that gives a 500, a hang or a crash',
    async () => {
      const counts = await runFuzzer(mutatedSaga, async (text) => {
        const response = await stack.api.post('/api/sagas', text, { prefer: 'wait=1' });
        // Sagas that wait by design would accumulate until they reach KIWI_MAX_UNFINISHED_SAGAS.
        if (response.status === 202) await stack.api.post(`${response.headers.location}/cancel`);
        return response;
      });

      expect(Math.min(counts[200]!, counts[422]!)).toBeGreaterThan(FUZZ_OPTIONS.numRuns / 20);
    },
    timeoutMs,
  );

  it(
    'finds no SQL statement that gives a 500, a hang or a crash',
    async () => {
      const counts = await runFuzzer(mutatedSql, postQuery);

      expect(Math.min(counts[200]!, counts[422]!)).toBeGreaterThan(FUZZ_OPTIONS.numRuns / 20);
    },
    timeoutMs,
  );
});

it("propagates a caller's trace context, and loads no tracing SDK, when no exporter is configured", async () => {
  const context = { traceparent: '00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01', tracestate: 'shop=7' };

  await stack.api.post('/api/sagas', { steps: [buildCallStep('traced')] }, context);
  stack.fabric.sendSignal('SIGUSR2');

  expect(stack.service.listCalls('/traced')[0]!.headers).toMatchObject(context);
  const loadedModules = await waitUntil(() => /^Loaded .*\n/m.exec(stack.fabric.getOutput())![0]);
  // prom-client loads only the API package, which is a no-op without the SDK.
  expect(new Set(loadedModules.match(/@opentelemetry\/[\w-]+/g))).toEqual(new Set(['@opentelemetry/api']));
});
