import type { Api } from '../support/api.ts';
import type { Service } from '../support/service.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';

export const HTML_PAYLOAD = '<img src=x onerror="document.title=1"><b>bold</b>';

export const SHOP_SCHEMA = `
  CREATE TABLE stock (sku text PRIMARY KEY, title text, price numeric(10, 2) NOT NULL, quantity integer NOT NULL);
  CREATE TABLE orders (
    id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    customer text NOT NULL,
    sku text NOT NULL,
    total numeric(10, 2) NOT NULL
  );
  CREATE FUNCTION cheaper_than(max_price numeric) RETURNS TABLE (sku text) LANGUAGE sql
    AS 'SELECT sku FROM stock WHERE price < max_price';
  INSERT INTO stock VALUES ('KIWI-BOX', 'Box of twelve', 12.50, 100), ('KIWI-JAM', 'Jam', 4.25, 40);`;

type RunSql = (text: string) => Promise<unknown>;

export function buildCheckoutSaga(sagaId: string) {
  const steps = [
    {
      id: 'reserve',
      operation: 'update',
      table: 'stock',
      setClauses: { quantity: { $increment: -2 } },
      filter: { sku: 'KIWI-JAM', quantity: { $gte: 2 } },
    },
    {
      id: 'order',
      operation: 'insert',
      table: 'orders',
      payload: { customer: { $from: 'parameters.customer' }, sku: 'KIWI-JAM', total: 8.5 },
    },
    buildCallStep('charge', { dependsOn: ['reserve'], actionBody: { amount: { $from: 'steps.order.row.total' } } }),
    buildCallStep('ship', { dependsOn: ['charge'], actionBody: { order: { $from: 'steps.order.row.id' } } }),
  ];
  return { sagaId, name: 'checkout', parameters: { customer: 'Grace' }, steps };
}

/** Creates a conflict gap: a saga sets the price of KIWI-JAM to 5, another session sets it to 6, and the saga fails. */
export async function createConflictGap(sagaId: string, api: Api, service: Service, runSql: RunSql) {
  const path = `/publish-${sagaId}`;
  const releaseResponse = service.deferResponses(path);
  const repriceStep = {
    id: 'reprice',
    operation: 'update',
    table: 'stock',
    setClauses: { price: 5 },
    filter: { sku: 'KIWI-JAM' },
  };
  await api.submit({
    sagaId,
    name: 'price-change',
    steps: chainSteps(buildCallStep('announce'), repriceStep, buildCallStep('publish', { actionUrl: path })),
  });
  await service.waitForCalls(path);
  await runSql("UPDATE stock SET price = 6 WHERE sku = 'KIWI-JAM'");
  releaseResponse({ status: 409 });
  await api.waitUntilInactive(sagaId);
}

export function buildSagaWithoutCompensation(sagaId: string) {
  return { sagaId, steps: [buildCallStep('email', { compensationUrl: undefined }), buildRejectedStep('email')] };
}

/** Seeds data for every page, and returns the URL of each view. The data source "shop" must already be registered. */
export async function seedShop(api: Api, service: Service, runSql: RunSql) {
  await api.run(buildCheckoutSaga('checkout-1041'));
  service.on('/ship', { status: 429 }, { status: 422, body: { error: 'No carrier serves this address.' } });
  await api.run(buildCheckoutSaga('checkout-1042'));
  await api.run(buildSagaWithoutCompensation('welcome-77'));
  await api.run({
    sagaId: 'payout-9',
    steps: [buildCallStep('pay', { actionUrl: '/status/500', compensationUrl: undefined })],
  });
  await createConflictGap('price-change-12', api, service, runSql);
  const steps = chainSteps(
    buildCallStep('quote', { forEach: ['north', 'south', 'west'], actionBody: { region: { $from: 'item' } } }),
    { id: 'approval', operation: 'wait', signal: 'approved' },
    buildCallStep('buy', { pivot: true, compensationUrl: undefined }),
  );
  await api.requestOk('PUT', '/api/saga-definitions/purchase', {
    description: 'Buys stock once approved',
    steps,
    locks: ['purchasing'],
    schedule: { cron: '0 3 1 1 *' },
  });
  await api.submit({ sagaId: 'purchase-3', definition: 'purchase' });

  const contentBase64 = btoa('sku,carrier,days\nKIWI-BOX,Swift,2\nKIWI-JAM,Slow and Sure,5\n');
  const file = await api.requestOk('POST', '/api/files', { fileName: 'carriers.csv', contentBase64 });
  await api.requestOk('POST', '/api/datasources', {
    name: 'carriers',
    type: 'File',
    connectionStringTemplate: file.relativePath,
  });
  await api.requestOk('POST', '/api/capabilities', { dataSourceName: 'carriers', tableName: 'carriers' });
  const joinSql =
    'SELECT c.carrier, SUM(o.total) AS revenue\nFROM orders o JOIN carriers c ON c.sku = o.sku\nWHERE o.total > 1\nGROUP BY c.carrier';
  await api.requestOk('POST', '/api/virtual-tables', {
    name: 'by_carrier',
    description: 'Revenue by carrier',
    sql: joinSql,
  });
  const { requestId } = await api.requestOk('POST', '/api/query', { sql: joinSql });
  await api.post('/api/query', { sql: 'SELECT pirce FROM stock' });
  await api.requestOk('POST', '/api/keys', { name: 'storefront', scopes: ['saga', 'query'] });

  return [
    ...SECTION_URLS,
    ...['', '?tab=history&step=order', '?tab=request'].map((search) => `/sagas/checkout-1042${search}`),
    '/sagas/price-change-12',
    '/sagas/purchase-3',
    '/gaps?gap=default/pay/payout-9',
    '/editor?copy=checkout-1042',
    '/definitions/purchase',
    `/query?tab=plan&sql=${encodeURIComponent(joinSql)}`,
    `/query-log/${requestId}`,
    '/sources?form=add',
    '/sources/shop',
    '/sources/shop?form=discover',
    '/capabilities/stock',
    '/capabilities/stock?form=edit',
    `/files/${file.fileId}`,
    '/virtual-tables/by_carrier',
    '/virtual-tables/by_carrier?tab=sql',
    '/keys?form=add',
    '/sagas/missing',
    '/nowhere',
  ];
}

export const SECTION_URLS = [
  '/',
  ...'sagas gaps locks editor definitions query query-log sources capabilities files storages virtual-tables keys audit export'
    .split(' ')
    .map((name) => `/${name}`),
];
