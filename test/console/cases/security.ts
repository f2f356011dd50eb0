import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { HTML_PAYLOAD } from '../shop.ts';
import {
  browser,
  getCellTexts,
  expectText,
  openView,
  page,
  clickButton,
  runQuery,
  stack,
  clickDialogButton,
  setEditorText,
} from './fixture.ts';

export function defineSecurityTests() {
  const expectNoInjectedElements = async () => expect(await page.locator('main img, main b').count()).toBe(0);

  it('escapes HTML in a saga id, a step id, an output, an error and a grid cell', async () => {
    const sagaId = `${HTML_PAYLOAD}/%2F?#`;
    stack.service.on('/echo', { body: { message: HTML_PAYLOAD } });
    await stack.api.run({
      sagaId,
      name: HTML_PAYLOAD,
      steps: chainSteps(buildCallStep('echo'), buildCallStep('fail', { actionUrl: '/status/422/<b>x</b>' })),
    });
    await openView('/sagas');
    await page.getByRole('link', { name: sagaId }).click();
    await page.getByRole('heading', { name: sagaId }).waitFor();
    await page.reload();
    await expectText('/status/422/<b>x</b> returned status 422');
    await page.getByRole('button', { name: /^echo/ }).first().click();
    await expectText('<b>bold</b>', 'pre');
    await expectNoInjectedElements();

    // The server rejects a step id that contains HTML, so it can appear only in the validation error.
    await openView('/editor');
    await setEditorText(
      'Saga as JSON',
      JSON.stringify({ steps: [buildCallStep('first', { dependsOn: [HTML_PAYLOAD] })] }),
    );
    await expectText('<b>bold</b>', '[role=alert]');
    await expectNoInjectedElements();

    await runQuery(`SELECT '${HTML_PAYLOAD}' AS [<b>name</b>]`);
    expect(await getCellTexts()).toEqual([HTML_PAYLOAD]);
    await expectText('<b>name</b>', '[role=columnheader]');
    await expectNoInjectedElements();
  });

  it('lets a key with only the "files" scope upload a file whose name is in use, and delete that upload', async () => {
    const { key } = await stack.api.requestOk('POST', '/api/keys', { name: 'uploader', scopes: ['files'] });
    const uploaderPage = await browser.openPage(key);
    // The key has no scope to read the existing data source "shop".
    for (const tableName of ['shop', 'shop_3']) {
      await uploaderPage.goto('/files');
      await uploaderPage
        .getByLabel('Choose files')
        .setInputFiles({ name: 'shop.csv', mimeType: 'text/csv', buffer: Buffer.from('id,city\n1,Oslo\n') });
      await uploaderPage.getByRole('heading', { name: `Table ${tableName}`, exact: true }).waitFor();
    }

    await uploaderPage.getByRole('button', { name: 'Delete', exact: true }).click();
    await uploaderPage.getByRole('dialog').getByRole('button', { name: 'Delete', exact: true }).click();
    await uploaderPage.waitForURL('/files');
    await uploaderPage.context().close();

    expect((await stack.api.get('/api/capabilities/shop_3')).status).toBe(404);
    expect((await stack.api.get('/api/capabilities/shop')).status).toBe(200);
  });

  it('shows only the sections that the scopes of a key allow, and signs out when the key is revoked', async () => {
    await openView('/keys?form=add');
    await page.getByLabel('Name', { exact: true }).fill('analyst');
    await page.getByRole('checkbox', { name: /^query/ }).check();
    await clickDialogButton('Create the key');
    const analystPage = await browser.openPage(
      (await page.getByRole('group', { name: 'Key', exact: true }).textContent())!,
    );

    await analystPage.goto('/');
    await analystPage.getByRole('heading', { name: 'Query Playground' }).waitFor();
    expect(await analystPage.getByRole('navigation').getByRole('link').allTextContents()).toEqual([
      'Playground',
      'Query Log',
      'Sources',
      'Capabilities',
      'Virtual tables',
      'API reference',
    ]);
    await clickButton('Edit analyst');
    await page.getByLabel('Team', { exact: true }).fill('finance');
    await page.getByLabel('Sources', { exact: true }).fill('shop');
    await clickDialogButton('Save');
    await page.getByRole('row', { name: /analyst.*finance.*Sources: shop/ }).waitFor();
    await clickButton('Revoke analyst');
    await clickDialogButton('Revoke');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await analystPage.getByRole('link', { name: 'Query Log' }).click();
    await analystPage.getByLabel('API key').waitFor();
    await analystPage.context().close();
  });
}
