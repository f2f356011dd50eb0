import type { Request } from 'playwright-core';
import {
  clickButton,
  expectAccessible,
  expectText,
  holdRequests,
  openView,
  page,
  setEditorText,
  stack,
} from './fixture.ts';

const buildTableYaml = (sql: string) => `kind: VirtualTable\nname: applied\nsql: ${sql}\n`;

export function defineResourceTests() {
  it('applies only the documents that were previewed, once, and shows each error with its line', async () => {
    const applyButton = page.getByRole('button', { name: 'Apply', exact: true });
    const previewText = async (text: string) => {
      await setEditorText('Documents', text);
      await clickButton('Preview');
    };
    await openView('/export?tab=VirtualTable');
    await previewText('kind: DataSource\nname: other\npassword: ${SECRET}');
    await expectText('Documents:3: The environment variable SECRET is not set.', '[role=alert]:focus');
    await previewText(`---\n${buildTableYaml('SELECT * FROM nowhere')}`);
    await expectText(/^Documents:2: .*nowhere/, '[role=alert]:focus');

    await previewText(buildTableYaml('SELECT 1 AS n'));
    await expectText('1 resource would change, 0 unchanged.');
    await page.getByRole('textbox', { name: 'Documents' }).press('#');
    await page.getByRole('table', { name: 'Changes' }).waitFor({ state: 'detached' });
    expect(await applyButton.isDisabled()).toBe(true);

    const files = {
      'a.yaml': buildTableYaml('SELECT 2 AS n'),
      'b.json': '[{ "kind": "VirtualTable", "name": "applied_copy", "sql": "SELECT n FROM applied" }]',
    };
    await page
      .getByLabel('Choose files')
      .setInputFiles(
        Object.entries(files).map(([name, text]) => ({ name, mimeType: 'text/plain', buffer: Buffer.from(text) })),
      );
    await expectText('applied_copy', '.editor');
    await page.locator('[aria-busy=true]').waitFor({ state: 'detached' });
    await clickButton('Preview');
    await expectText('+ /sql: "SELECT 2 AS n"');
    await expectAccessible();
    expect((await stack.api.get('/api/virtual-tables/applied')).status).toBe(404);

    const requestUrls: string[] = [];
    const recordRequest = (request: Request) => requestUrls.push(request.url());
    page.on('request', recordRequest);
    const releaseRequests = await holdRequests('/api/apply');
    await applyButton.dblclick();
    await setEditorText('Documents', buildTableYaml('SELECT 3 AS n'));
    await releaseRequests();

    await expectText('2 resources changed, 0 unchanged.');
    await expectText('"sql": "SELECT 2 AS n"', 'pre');
    page.off('request', recordRequest);
    expect(requestUrls.filter((url) => url.endsWith('/api/apply'))).toHaveLength(1);
    expect(await applyButton.isDisabled()).toBe(true);
    for (const name of ['applied_copy', 'applied']) await stack.api.requestOk('DELETE', `/api/virtual-tables/${name}`);
  });
}
