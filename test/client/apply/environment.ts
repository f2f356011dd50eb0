import { cp, mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { SHOP_SCHEMA } from '../../../examples/demo/shop.ts';
import { ROOT } from '../../docs/manual.ts';
import { ADMIN_KEY, type Fabric } from '../../support/fabric.ts';
import { type Database, useStack } from '../../support/stack.ts';
import { CLI_SCRIPT, runProcess } from '../kiwi.ts';

export const TOKEN = 'planted-token';
export const NOTIFY_YAML = `kind: Definition
name: notify
steps:
  - id: purchase
    operation: subsaga
    definition: purchase-stock
    version: 1
    parameters: { sku: KIWI-JAM }
  - id: stock
    operation: query
    sql: SELECT sku FROM low_stock
  - id: mail
    operation: restcall
    dataSource: crm
    actionUrl: /notify
    actionHeaders:
      x-token: \${CRM_TOKEN}
      x-saga: { $from: saga.id }
    actionBody: { text: '\${NOT_A_VARIABLE}', id: 9007199254740993 }
`;
export const CRM_SOURCE = { kind: 'DataSource', name: 'crm', type: 'Rest', connectionStringTemplate: '${MAIL_URL}' };
export const CRM_FIELDS = {
  description: 'Costs $${x}',
  password: '${CRM_TOKEN}',
  options: { rateLimit: { limit: 50, intervalMs: 1000 } },
};

export const stack = useStack();
export let shop: Database;
export let root: string;
export let variables: Record<string, string>;

beforeAll(async () => {
  shop = await stack.createDatabase(SHOP_SCHEMA);
  root = await mkdtemp(join(tmpdir(), 'kiwi-apply-'));
  await cp(join(ROOT, 'examples/shop'), join(root, 'shop'), { recursive: true });
  const { url } = stack.service;
  variables = { SHOP_URL: shop.url, PAYMENTS_URL: `${url}/payments`, MAIL_URL: `${url}/mail`, CRM_TOKEN: TOKEN };
});
afterAll(() => rm(root, { recursive: true, force: true }));

export function runKiwi(command: string, environment: Record<string, string | undefined> = {}, fabric = stack.fabric) {
  const env = { ...variables, ...environment, KIWI_URL: fabric.url, KIWI_API_KEY: ADMIN_KEY };
  return runProcess(process.execPath, [CLI_SCRIPT, 'fabric', ...command.split(' ')], { cwd: root, env });
}

export async function writeFiles(contents: Record<string, string | object>) {
  for (const [path, content] of Object.entries(contents)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), typeof content === 'string' ? content : JSON.stringify(content, null, '\t'));
  }
}

/** Returns what the API lists, without the ids, times and ETags that differ between servers. */
export async function readConfiguration({ api }: Fabric = stack.fabric) {
  const paths = ['datasources', 'capabilities', 'virtual-tables', 'saga-definitions', 'files'];
  const responses = await Promise.all(paths.map((path) => api.get(`/api/${path}`)));
  return responses.map(({ text }) => text.replace(/[\da-f-]{36}|\d{4}-[\d-]+T[\d:.]+Z|"etag":"[^,]+/g, ''));
}

/** Runs `command`, and asserts that it changes neither the configuration, the audit entries nor the stored files. */
export async function runWithoutEffect(command: string, environment?: Record<string, string | undefined>) {
  const listFiles = (name: string) => readdir(join(stack.fabric.dataDir, 'files', name)).catch(() => []);
  const readState = () =>
    Promise.all([
      readConfiguration(),
      stack.api.requestOk('GET', '/api/audit'),
      listFiles('stored'),
      listFiles('pending'),
    ]);
  const stateBefore = await readState();
  const result = await runKiwi(command, environment);
  expect(await readState()).toEqual(stateBefore);
  return result;
}

export const applyResources = (resources: object[], options = {}) =>
  stack.api.post('/api/apply', { resources, ...options });
export const listActions = ({ body }: any) => body.changes.map(({ action, name }: any) => `${action} ${name}`);
