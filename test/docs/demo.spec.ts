import { spawn } from 'node:child_process';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Api, createApiClient, getStepStatuses } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { findFreePort } from '../support/free-port.ts';
import { stopProcess } from '../support/server-process.ts';
import { listCodeBlocks, listRequestExamples, PAGES, readProjectFile, parseCurlCommand, ROOT } from './manual.ts';

const START_TIMEOUT_MS = 150_000;

let demo: ReturnType<typeof spawn>;
let tempDirectory: string;
let url: string;
let api: Api;
let output = '';
let lastUploadPath = '';
// The database processes inherit the demo's stderr, so the `close` event fires only after they have exited too.
let hasClosed = false;

beforeAll(async () => {
  tempDirectory = await mkdtemp(join(tmpdir(), 'kiwi-'));
  const port = await findFreePort();
  url = `http://127.0.0.1:${port}`;
  const env = { PORT: String(port), TMPDIR: tempDirectory };
  demo = spawn(process.execPath, ['dist/examples/demo/main.js'], { cwd: ROOT, env });
  demo.on('close', () => (hasClosed = true));
  for (const stream of [demo.stdout!, demo.stderr!]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  await waitUntil(() => {
    if (!hasClosed && !output.includes('Ctrl-C')) throw new Error(`The demo is not ready:\n${output}`);
  }, START_TIMEOUT_MS);
  if (hasClosed) throw new Error(`The demo exited before it was ready:\n${output}`);
  api = createApiClient(url, /export KIWI_API_KEY=(\S+)/.exec(output)![1]);
}, START_TIMEOUT_MS + 5000);

afterAll(async () => {
  await stopProcess(demo, 'SIGKILL');
  await rm(tempDirectory, { recursive: true, force: true, maxRetries: 5 });
});

it('prints a checkout that succeeds and a checkout that is compensated', () => {
  const [, succeededOutput, declinedOutput] = output.replace(/ +/g, ' ').split('A checkout ');

  expect(succeededOutput).toContain('succeeded in');
  expect(succeededOutput).toContain('stock before 100 KIWI-BOX, 40 KIWI-JAM\n stock after 99 KIWI-BOX, 40 KIWI-JAM\n');
  expect(succeededOutput).toContain('orders before none\n orders after #1 Ada 12.50 paid\n');
  expect(declinedOutput).toContain('compensated in');
  expect(declinedOutput).toContain('order:compensation succeeded\n reserve:compensation succeeded\n');
  expect(declinedOutput).toContain('stock after 99 KIWI-BOX, 40 KIWI-JAM\n');
  expect(declinedOutput).toContain('orders after #1 Ada 12.50 paid\n');
});

it('prints a query that joins the shop database to a file', () => {
  expect(output.replace(/ +/g, ' ')).toContain('KIWI-BOX 99 in stock, from Green Valley Orchards\n');
});

it('prints a working curl command and Bull Board URL', async () => {
  const { path, body } = parseCurlCommand(output);

  expect(await api.requestOk('POST', path, body)).toMatchObject({ status: 'succeeded' });
  expect(output).toContain(`${url}/admin/queues`);
  expect((await api.get('/admin/queues')).status).toBe(200);
});

it('refunds the charge when the last step of the checkout fails', async () => {
  const checkout = JSON.parse(parseCurlCommand(output).body);
  checkout.steps.at(-1).expectRows = 2;

  const { status, steps } = await api.run(checkout);

  expect(status).toBe('compensated');
  expect(steps[4]).toMatchObject({
    id: 'charge:compensation',
    output: { body: { id: steps[2].output.body.id, status: 'refunded' } },
  });
});

it.each(PAGES.flatMap(listRequestExamples))('$page: $method $path', async ({ method, path, body, expectedBody }) => {
  const actual = await api.send(method, path, body?.replace('{relativePath}', lastUploadPath));
  lastUploadPath = actual.body.relativePath ?? lastUploadPath;

  expect(JSON.parse(actual.text)).toMatchObject(expectedBody);
  expect(actual.status >= 300).toBe('code' in expectedBody);
});

describe('examples/', () => {
  const readExample = (name: string) => JSON.parse(readProjectFile(`examples/${name}.json`));
  const queryRows = async (sql: string) => (await api.requestOk('POST', '/api/query', { sql })).rows;

  it('keeps a paid order when its email step fails, and restores the stock when the card is declined', async () => {
    const checkout = readExample('checkout-with-pivot');
    const queryStock = () => queryRows('SELECT quantity FROM stock ORDER BY sku');
    const stockBefore = await queryStock();

    const declinedResult = await api.run({ ...checkout, parameters: { ...checkout.parameters, card: 'declined' } });
    expect(declinedResult.status).toBe('compensated');
    expect(await queryStock()).toEqual(stockBefore);

    const paidResult = await api.run(checkout);
    expect(paidResult).toMatchObject({ status: 'succeeded', gaps: [] });
    expect(getStepStatuses(paidResult)).toMatchObject({
      'order[0]': 'succeeded',
      'order[1]': 'succeeded',
      email: 'failed',
    });
    expect(await queryStock()).toEqual(stockBefore.map(({ quantity }: any) => ({ quantity: quantity - 2 })));
  });

  it('keeps a purchase in status "requested" until the approval signal arrives', async () => {
    const sagaId = await api.submit(readExample('purchase-with-approval'));
    await waitUntil(async () => expect(getStepStatuses(await api.getSaga(sagaId)).approval).toBe('waiting'));
    expect(await queryRows('SELECT status FROM purchases')).toEqual([{ status: 'requested' }]);

    await api.requestOk('POST', `/api/sagas/${sagaId}/signals/decision`, { approved: true }, { prefer: 'wait=30' });

    expect(await queryRows('SELECT status FROM purchases')).toEqual([{ status: 'approved' }]);
  });

  it('schedules a nightly restock that requests the items with low stock', async () => {
    const nightlyDefinition = readExample('nightly-restock');
    const [{ quantity }] = await queryRows("SELECT quantity FROM stock WHERE sku = 'KIWI-JAM'");
    const { nextRunAt } = await api.requestOk('PUT', '/api/saga-definitions/restock', nightlyDefinition);
    expect(new Date(nextRunAt).toLocaleTimeString('en-GB', { timeZone: 'Pacific/Auckland' })).toMatch(/^0[23]:30:00$/);

    await api.run({ definition: 'restock', parameters: nightlyDefinition.schedule.parameters });

    const requestedPurchases = await queryRows("SELECT sku, quantity FROM purchases WHERE status = 'requested'");
    expect(requestedPurchases).toEqual([{ sku: 'KIWI-JAM', quantity: 60 - quantity }]);
  });
});

it('creates a receipts table with the columns that docs/sources/postgresql.md documents', async () => {
  const [createTableSql] = listCodeBlocks('docs/sources/postgresql.md')
    .find(({ text }) => text.startsWith('CREATE TABLE'))!
    .text.split(';');
  const actionSql = `CREATE SCHEMA documented; ${createTableSql!.replace('public.', 'documented.')};
    SELECT json_agg(json_build_array(column_name, data_type, is_nullable, column_default) ORDER BY ordinal_position) AS columns
    FROM information_schema.columns WHERE table_name = 'kiwi_saga_receipts' GROUP BY table_schema`;

  const { steps } = await api.run({ steps: [{ id: 'compare', operation: 'rawsql', dataSource: 'shop', actionSql }] });

  const { rows } = steps[0].output;
  expect(rows).toEqual([rows[0], rows[0]]);
});

it('leaves no process and no file after SIGINT', async () => {
  demo.kill('SIGINT');

  await waitUntil(() => expect(hasClosed).toBe(true));
  expect(demo.exitCode).toBe(0);
  expect(await readdir(tempDirectory)).toEqual([]);
});
