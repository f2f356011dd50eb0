import { globSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Fabric, startFabric } from '../../support/fabric.ts';
import {
  TOKEN,
  NOTIFY_YAML,
  CRM_SOURCE,
  CRM_FIELDS,
  stack,
  shop,
  root,
  runKiwi,
  writeFiles,
  readConfiguration,
  runWithoutEffect,
} from './environment.ts';

it('changes nothing if the last file has an error, and names its file and line', async () => {
  await writeFiles({
    'shop/zz.yaml': `kind: Definition\nname: broken\nsteps:\n  - id: a\n    operation: delete\n    table: stok\n    filter: { sku: A }\n`,
  });

  const { code, stderr } = await runWithoutEffect('apply shop');

  expect(code).toBe(1);
  expect(stderr).toMatch(/^error: shop\/zz\.yaml:6: .*"stok".* Did you mean "stock"\?\n$/);
  await rm(join(root, 'shop/zz.yaml'));
});

it('reports the errors of all files together, before any request', async () => {
  await writeFiles({
    'invalid/a.yaml': 'kind: DataSource\nname: a\npassword: ${UNSET}\nusername: ${a-b}\n',
    'invalid/b.json': '{\n"kind": "VirtualTable",\n"kind": "Definition"}',
    'invalid/c.yaml': 'kind: DataSource\nname: c\nfile: ../shop/files/suppliers.csv\n',
  });

  expect((await runKiwi('apply invalid')).stderr.split('\n')).toEqual([
    'error: There are 4 errors.',
    '  invalid/a.yaml:3: The environment variable UNSET is not set.',
    '  invalid/a.yaml:4: A variable is written ${NAME}. For a literal "${", write "$${".',
    '  invalid/b.json:3: This is not valid YAML. Map keys must be unique.',
    '  invalid/c.yaml:3: "file" must be inside invalid.',
    '',
  ]);
});

it('creates resources that depend on each other, in any order of files, and changes nothing the second time', async () => {
  await writeFiles({
    'shop/a-notify.yaml': NOTIFY_YAML,
    'shop/b-views.json': [
      { kind: 'VirtualTable', name: 'low_stock', sql: 'SELECT sku FROM supplied_stock WHERE quantity < 50' },
    ],
    'shop/crm.json': { ...CRM_SOURCE, ...CRM_FIELDS },
  });

  const dryRun = await runWithoutEffect('apply shop --dry-run');
  const first = await runKiwi('apply shop');
  const second = await runWithoutEffect('apply shop');

  expect(dryRun.stdout).toContain('create DataSource crm\n  + /name: "crm"\n');
  expect(dryRun.stdout).not.toMatch(new RegExp(`${TOKEN}|${new URL(shop.url).password}`));
  expect(first).toMatchObject({ code: 0, stderr: '' });
  expect(first.stdout.split('\n')).toEqual([
    ...['crm', 'mail', 'payments', 'shop', 'supplier_list'].map((name) => `create DataSource ${name}`),
    ...['adjust_stock', 'orders', 'purchases', 'stock', 'suppliers'].map((name) => `create Capability ${name}`),
    ...['low_stock', 'supplied_stock'].map((name) => `create VirtualTable ${name}`),
    ...['notify', 'purchase-stock'].map((name) => `create Definition ${name}`),
    '14 resources changed, 0 unchanged.',
    '',
  ]);
  expect(second.stdout).toBe('0 resources changed, 14 unchanged.\n');
  await expectNotifyRuns(stack.fabric);
});

async function expectNotifyRuns({ api }: Fabric) {
  const result = await api.run({ sagaId: 'notify-1', definition: 'notify' });
  expect(result).toMatchObject({ status: 'succeeded' });
  expect(result.steps.find(({ id }: any) => id === 'stock').output.rows).toEqual([{ sku: 'KIWI-JAM' }]);
  expect(stack.service.listCalls('/mail/notify')).toMatchObject([
    {
      headers: { authorization: `Bearer ${TOKEN}`, 'x-token': TOKEN, 'x-saga': 'notify-1' },
      body: '{"text":"${NOT_A_VARIABLE}","id":9007199254740993}',
    },
  ]);
}

it('exports a directory without secrets that gives an empty server the same state', async () => {
  const secrets = { CRM_PASSWORD: TOKEN, SHOP_SECRET: new URL(shop.url).password, NOTIFY_X_TOKEN: TOKEN };
  const emptyFabric = await startFabric();
  try {
    const { stdout } = await runKiwi('export exported --json');
    const applied = await runKiwi('apply exported', secrets, emptyFabric);

    expect(JSON.parse(stdout)).toEqual({ resourceCount: 15, variables: Object.keys(secrets) });
    for (const path of globSync(join(root, 'exported/**/*.yaml')))
      expect(await readFile(path, 'utf8')).not.toMatch(new RegExp(Object.values(secrets).join('|')));
    expect(applied).toMatchObject({ code: 0, stderr: '' });
    expect(await readConfiguration(emptyFabric)).toEqual(await readConfiguration());
    await expectNotifyRuns(emptyFabric);
    expect((await runKiwi('apply exported --dry-run', secrets)).stdout).toBe(
      '0 resources would change, 15 unchanged.\n',
    );
  } finally {
    await emptyFabric.destroy();
  }
});

it('prints the differences with secrets masked, resets an omitted field, and keeps a pause', async () => {
  await stack.api.requestOk('PUT', '/api/datasources/crm', { isActive: false });
  await writeFiles({ 'shop/crm.json': { ...CRM_SOURCE, password: '${CRM_TOKEN}', options: CRM_FIELDS.options } });
  await shop.sql('ALTER TABLE purchases ADD note text');

  const { stdout } = await runWithoutEffect('apply shop --dry-run', { CRM_TOKEN: 'rotated' });
  await runKiwi('apply shop', { CRM_TOKEN: 'rotated' });

  expect(stdout.split('\n')).toEqual([
    'update DataSource crm',
    '  - /description: "Costs ${x}"',
    '  - /password: "********"',
    '  + /password: "********"',
    'update Capability purchases',
    '  + /columns/4: {"name":"note","type":"string","isNullable":true}',
    'update Definition notify',
    '  - /steps/2/actionHeaders/x-token: "********"',
    '  + /steps/2/actionHeaders/x-token: "********"',
    '3 resources would change, 11 unchanged.',
    '',
  ]);
  expect(await stack.api.requestOk('GET', '/api/datasources/crm')).toMatchObject({
    description: null,
    isActive: false,
  });
  expect((await stack.api.requestOk('GET', '/api/audit?limit=3')).entries).toMatchObject([
    { action: 'definition_updated', target: 'notify', changedFields: ['steps'] },
    { action: 'capability_updated', target: 'purchases', changedFields: ['columns'] },
    { action: 'source_updated', target: 'crm', changedFields: ['description', 'password'] },
  ]);
});
