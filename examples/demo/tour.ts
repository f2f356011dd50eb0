import { readFile } from 'node:fs/promises';
import type { SagaResult } from '#client';
import { readResourceDirectory } from '../../apps/cli/resources/read-directory.ts';
import { readShop } from './shop.ts';

const CHECKOUT_FILE = 'examples/checkout.json';
const SETUP_DIRECTORY = 'examples/shop';
const JOIN_SQL = 'SELECT s.sku, s.quantity, f.supplier FROM stock s JOIN suppliers f ON f.sku = s.sku ORDER BY s.sku';

interface Demo {
  readonly url: string;
  readonly key: string;
  readonly shopUrl: string;
  readonly paymentsUrl: string;
  readonly mailUrl: string;
}

/** Applies the demo's set-up, then runs two checkouts and a query, all through the public API. */
export async function runTour(demo: Demo): Promise<void> {
  await applySetup(demo);
  await runCheckout(demo, 'A checkout that succeeds', { customer: 'Ada', card: 'good' });
  await runCheckout(demo, 'A checkout whose card is declined', { customer: 'Bob', card: 'declined' });
  await runFileJoin(demo);
  console.log(`Console     ${demo.url}/
Bull Board  ${demo.url}/admin/queues (any user name, and the key as password)
Admin key   ${demo.key}

Run a checkout of your own, from another terminal in this directory:

  export KIWI_API_KEY=${demo.key}
  curl ${demo.url}/api/sagas -H "Authorization: Bearer $KIWI_API_KEY" \\
    -H 'Content-Type: application/json' -d @${CHECKOUT_FILE}

Ctrl-C stops the demo and deletes its data.`);
}

/** Does what `kiwi fabric apply examples/shop` does. */
async function applySetup(demo: Demo): Promise<void> {
  const variables = { SHOP_URL: demo.shopUrl, PAYMENTS_URL: demo.paymentsUrl, MAIL_URL: demo.mailUrl };
  const documents = await readResourceDirectory(SETUP_DIRECTORY, variables);
  await postJson(demo, '/api/apply', { resources: documents.map(({ resource }) => resource) });
}

async function runCheckout(demo: Demo, title: string, parameters: object): Promise<void> {
  const checkout = JSON.parse(await readFile(CHECKOUT_FILE, 'utf8')) as { parameters: object };
  const saga = { ...checkout, parameters: { ...checkout.parameters, ...parameters } };
  const stateBefore = await readShop(demo.shopUrl);
  const { status, durationMs, steps } = (await postJson(demo, '/api/sagas', saga)) as SagaResult;
  const stateAfter = await readShop(demo.shopUrl);

  console.log(`${title}: ${status} in ${durationMs} ms\n`);
  for (const step of steps) printRow(step.id, [step.status, step.errorMessage].filter(Boolean).join(': '));
  console.log();
  for (const table of ['stock', 'orders'] as const) {
    printRow(`${table} before`, stateBefore[table]);
    printRow(`${table} after`, stateAfter[table]);
  }
  console.log();
}

async function runFileJoin(demo: Demo): Promise<void> {
  const { rows } = (await postJson(demo, '/api/query', { sql: JOIN_SQL })) as {
    rows: { sku: string; quantity: number; supplier: string }[];
  };
  console.log(`A query that joins the database to a CSV file\n\n  ${JOIN_SQL}\n`);
  for (const { sku, quantity, supplier } of rows) printRow(sku, `${quantity} in stock, from ${supplier}`);
  console.log();
}

function printRow(label: string, text: string): void {
  console.log(`  ${label.padEnd(22)}${text}`);
}

async function postJson({ url, key }: Demo, path: string, body: object): Promise<unknown> {
  const response = await fetch(url + path, {
    method: 'POST',
    headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`POST ${path} returned ${response.status}: ${await response.text()}`);
  return response.json();
}
