import { postgresDriver } from './driver.ts';

const openConnector = (connectionStringTemplate, options = {}) =>
  postgresDriver.open({ name: 'shop', connectionStringTemplate, options }, { concurrency: 1, maxUndoRows: 1 });

it('derives the same location from both connection string formats, regardless of the user', async () => {
  const templates = [
    'postgresql://a:b@DB.example/shop?sslmode=require',
    'Host=db.example:5432;Database=shop;Pooling=true',
  ];

  for (const template of templates) {
    expect(postgresDriver.acceptsConnectionString(template)).toBe(true);
    expect((await openConnector(template)).location).toBe('postgres://db.example:5432/shop');
  }
  expect(postgresDriver.acceptsConnectionString('mysql://db.example/shop')).toBe(false);
});

it.each([
  ['postgres://h/d', { receipt: false }, '/options/receipt'],
  ['postgres://h/d', { receipts: 'no' }, '/options/receipts'],
  ['postgres://h/d?sslmode=maybe', {}, '/connectionStringTemplate'],
  ['postgres://h/d?sslmod=require', {}, '/connectionStringTemplate'],
  ['postgres://h:99999/d', {}, '/connectionStringTemplate'],
  ['postgres:///d', {}, '/connectionStringTemplate'],
  ['mysql://h/d', {}, '/connectionStringTemplate'],
])('rejects %s with options %j', async (template, options, pointer) => {
  await expect(openConnector(template, options)).rejects.toMatchObject({ status: 422, issues: [{ pointer }] });
});
