import { ADMIN_KEY } from '../../support/fabric.ts';
import { SECTION_URLS } from '../shop.ts';
import {
  expectAccessible,
  expectText,
  openView,
  page,
  clickButton,
  shop,
  stack,
  clickDialogButton,
  ALL_VIEWS_TIMEOUT_MS,
} from './fixture.ts';

export function defineEmptyServerTests() {
  it('rejects an invalid API key, and opens the requested page after sign-in', async () => {
    await page.goto('/gaps');
    await page.getByLabel('API key').fill('invalid');
    await page.keyboard.press('Enter');
    await expectText('The API key is not valid, or has expired.');
    await expectAccessible();

    await page.getByLabel('API key').fill(ADMIN_KEY);
    await page.keyboard.press('Enter');
    await expectText('No open gaps');

    await page.reload();
    await expectText('No open gaps');
    expect(await page.evaluate('Object.keys(localStorage)')).not.toContain('kiwi.key');
  });

  it(
    'has no axe violations in any section',
    async () => {
      for (const url of SECTION_URLS) {
        await openView(url);
        await expectAccessible();
      }
    },
    ALL_VIEWS_TIMEOUT_MS,
  );

  it('adds a database, tests it and discovers its tables', async () => {
    await openView('/sources');
    await clickButton('Add a source');
    await page.getByLabel('Name', { exact: true }).fill('shop');
    await page.getByLabel('Connection string').fill(shop.url);
    await clickDialogButton('Save and test');
    await expectText('The test passed.');
    expect(await page.content()).not.toContain(new URL(shop.url).password);

    await clickButton('Discover tables');
    await clickDialogButton('Register 2 tables');
    await page.getByRole('link', { name: 'stock' }).waitFor();

    await clickButton('Refresh columns');
    await expectText('Refreshed the columns of 2 tables.', 'body');

    await clickButton('Add a capability');
    await page.getByLabel('Name', { exact: true }).fill('cheaper_than');
    await page.getByLabel('Kind').selectOption('SpRead');
    await clickDialogButton('Save');
    await expectText('Procedure that reads', 'table');
  });

  it('updates only the edited fields of a data source and a capability', async () => {
    const originalCapability = await stack.api.requestOk('GET', '/api/capabilities/stock');

    await openView('/sources/shop?form=edit');
    await page.getByLabel('Description').fill('The shop');
    await clickDialogButton('Save and test');
    await expectText('The test passed.');
    await openView('/capabilities/stock?form=edit');
    await page.getByLabel('Description').fill('On hand');
    const columnsInput = page.getByRole('textbox', { name: 'Columns', exact: true });
    await columnsInput.fill(`${await columnsInput.inputValue()}\n`);
    await clickDialogButton('Save');

    await expectText('On hand', '.page-head');
    expect(await stack.api.requestOk('GET', '/api/capabilities/stock')).toEqual({
      ...originalCapability,
      description: 'On hand',
      etag: expect.any(String),
    });
  });

  it('omits unchanged options from an update, and can remove a password', async () => {
    const source = { name: 'locked', type: 'Rest', connectionStringTemplate: stack.service.url, password: 'a-token' };
    await stack.api.requestOk('POST', '/api/datasources', source);
    await openView('/sources/locked?form=edit');

    await page.getByLabel('Remove the stored password').check();
    const [updateRequest] = await Promise.all([
      page.waitForRequest((request) => request.method() === 'PUT'),
      clickDialogButton('Save and test'),
    ]);
    await expectText('The test passed.');

    expect(updateRequest.postDataJSON()).not.toHaveProperty('options');
    expect(stack.service.calls.at(-1)!.headers).not.toHaveProperty('authorization');
    await stack.api.requestOk('DELETE', '/api/datasources/locked');
  });
}
