import { buildCallStep } from '../../support/steps.ts';
import {
  clickButton,
  clickDialogButton,
  expectAccessible,
  expectText,
  getCellTexts,
  getEditorText,
  holdRequests,
  model,
  openView,
  page,
  setEditorText,
  stack,
  typeEditorText,
} from './fixture.ts';

export function defineEditingTests() {
  const openQuery = (sql: string) => openView(`/query?sql=${encodeURIComponent(sql)}`);
  const saveVersion = async () => {
    await clickButton('Save a new version');
    await clickDialogButton('Save');
  };

  it('inserts exactly what is typed, and takes a completion only with Tab', async () => {
    await openView('/query');
    await typeEditorText('SQL', 'SELECT (\n1) FROM orders o');
    for (const line of ['JOIN stock f', "ON 'it''s' = stoc"]) {
      await page.getByRole('option', { selected: true }).and(page.locator('li')).waitFor();
      // CodeMirror ignores a key in the first 75 ms of a completion list.
      await page.keyboard.press('Shift', { delay: 100 });
      await page.keyboard.type(`\n${line}`);
    }
    expect(await getEditorText()).toBe("SELECT (\n1) FROM orders o\nJOIN stock f\nON 'it''s' = stoc");

    await page.getByRole('option', { name: /^stock/, selected: true }).waitFor();
    await page.keyboard.press('Shift', { delay: 100 });
    await page.keyboard.press('Tab');
    expect(await getEditorText()).toMatch(/= stock$/);
  });

  it('runs a typed script, and shows inputs only for the parameters that it does not declare', async () => {
    const script = "SET NOCOUNT ON;\nDECLARE @n int = @start + 1;\nSELECT @n AS [next], 'a' AS tag;\nGO";
    await openView('/query');

    await typeEditorText('SQL', script);
    await page.getByLabel('@start').fill('41');
    await page.keyboard.press('Enter');

    await expectText('tag', '[role=grid]');
    expect([await getEditorText(), await getCellTexts()]).toEqual([script, ['42', 'a']]);
    expect(await page.getByRole('group', { name: 'Parameters' }).getByRole('textbox').count()).toBe(1);
  });

  it('keeps the brackets and quotes of typed JSON', async () => {
    const text = '{"steps": [\n{"id": "a", "operation": "compute",\n"value": "\\"x\\""}\n]\n}';
    await openView('/editor');

    await typeEditorText('Saga as JSON', text);

    expect((await getEditorText()).replaceAll(/^ +/gm, '')).toBe(text);
  });

  it('marks a JSON syntax error', async () => {
    await openView('/editor');

    await typeEditorText('Saga as JSON', '{"steps": [1 ? 2]}');

    await expectText(/^\?$/, '.cm-content');
    await page.locator('.cm-lintRange-error', { hasText: /^\?$/ }).waitFor();
  });

  it('discards the draft of a cancelled Ask Fabric AI', async () => {
    model.setCompletions({ sql: 'SELECT 2 AS late', explanation: 'Late.' });
    const releaseRequests = await holdRequests('/api/ai/sql');
    await openQuery('SELECT 1 AS mine');
    await clickButton('Ask Fabric AI');
    await page.getByLabel('What do you want to know?').fill('Anything');
    await Promise.all([page.waitForRequest('/api/ai/sql'), clickDialogButton('Ask')]);

    await Promise.all([page.waitForEvent('requestfailed'), clickDialogButton('Cancel')]);
    await releaseRequests();

    expect(await getEditorText()).toBe('SELECT 1 AS mine');
  });

  it('offers no way to cancel a save that has been sent', async () => {
    await openQuery('SELECT 1 AS one');
    await clickButton('Save as a virtual table');
    await page.getByLabel('Name', { exact: true }).fill('edited');
    const releaseRequests = await holdRequests('/api/virtual-tables');
    await clickDialogButton('Save');

    await page.getByRole('button', { name: 'Cancel', disabled: true }).waitFor();
    await expectText('Sent. It can no longer be cancelled.', 'dialog');
    for (const key of ['Escape', 'Escape']) await page.keyboard.press(key);
    expect(await page.getByRole('dialog').isVisible()).toBe(true);
    await releaseRequests();

    await page.waitForURL('/virtual-tables/edited');
  });

  it("keeps the draft of a virtual table's SQL, runs it on Ctrl+Enter, and shows a concurrent change", async () => {
    const path = '/api/virtual-tables/edited';
    await openView('/virtual-tables/edited?tab=sql');
    await typeEditorText('SQL', 'SELECT 2 AS mine');
    await page.keyboard.press('ControlOrMeta+Enter');
    await expectText('mine', '[role=grid]');
    expect(await getCellTexts()).toEqual(['2']);
    expect((await stack.api.requestOk('GET', path)).sql).toBe('SELECT 1 AS one');

    await stack.api.requestOk('PUT', path, { sql: 'SELECT 3 AS theirs' });
    await page.reload();
    await clickButton('Save');

    await expectText('SELECT 3 AS theirs', '[aria-label="Saved sql"]');
    await expectText('SELECT 2 AS mine', '[aria-label="Your sql"]');
    expect((await stack.api.requestOk('GET', path)).sql).toBe('SELECT 3 AS theirs');
    await clickButton('Replace it with mine');
    await expectText('Saved.');
    expect((await stack.api.requestOk('GET', path)).sql).toBe('SELECT 2 AS mine');
  });

  it('shows what another key saved in a definition, and replaces it only on request', async () => {
    const path = '/api/saga-definitions/shared';
    const steps = [buildCallStep('call')];
    await stack.api.requestOk('PUT', path, { steps });
    await openView('/editor?definition=shared&version=1');
    await stack.api.requestOk('PUT', path, { steps, schedule: { cron: '0 3 1 1 *' } });
    await page.reload();

    await saveVersion();

    await expectText('0 3 1 1 *', '[aria-label="Saved schedule"]');
    await expectAccessible();
    expect((await stack.api.requestOk('GET', path)).version).toBe(2);
    await clickDialogButton('Replace version 2');
    await page.waitForURL('/definitions/shared');
    expect((await stack.api.requestOk('GET', path)).version).toBe(3);
  });

  it.each([
    ['/api/saga-definitions/shared', { steps: [buildCallStep('other')] }],
    ['/api/virtual-tables/edited', { description: 'Other' }],
  ])('accepts the ETag of %s in If-Match only while it is current', async (path, body) => {
    const { headers, body: resource } = await stack.api.get(path);
    const putIfMatch = () => stack.api.send('PUT', path, body, { 'if-match': resource.etag });

    expect(headers.etag).toBe(resource.etag);
    expect((await putIfMatch()).status).toBe(200);
    expect((await putIfMatch()).body).toMatchObject({ status: 412, code: 'PRECONDITION_FAILED' });
  });

  it("rolls a definition back to an earlier version, with that version's secret headers", async () => {
    const path = '/api/saga-definitions/rolled';
    const buildBody = (token: string) => ({
      steps: [buildCallStep('rolled', { actionHeaders: { 'X-Token': token } })],
    });
    await stack.api.requestOk('PUT', path, buildBody('first'));
    await openView('/editor?definition=rolled&version=1');
    await setEditorText('Saga as JSON', JSON.stringify({ ...buildBody('second'), timeoutMs: 60_000 }));
    await saveVersion();
    await page.waitForURL('/definitions/rolled');

    await openView('/editor?definition=rolled&version=1');
    await saveVersion();
    await page.waitForURL('/definitions/rolled');

    const definition = await stack.api.requestOk('GET', path);
    expect([definition.version, definition.timeoutMs]).toEqual([3, undefined]);
    await stack.api.run({ definition: 'rolled' });
    expect(stack.service.listCalls('/rolled').map(({ headers }) => headers['x-token'])).toEqual(['first']);
  });

  it('asks for the parameters of an edited definition, and shows no error', async () => {
    const steps = [buildCallStep('greet', { actionBody: { name: { $from: 'parameters.name' } } })];
    await stack.api.requestOk('PUT', '/api/saga-definitions/greeting', { steps });
    await openView('/editor?definition=greeting');

    await clickButton('Enter parameters');
    expect(await page.getByRole('alert').count()).toBe(0);
    await page.getByLabel('name (optional)').fill('Ada');
    await clickDialogButton('Insert');

    await expectText('Possible gaps');
    expect(JSON.parse(await getEditorText()).parameters).toEqual({ name: 'Ada' });
  });

  it('keeps a running query and a replaced draft of the Playground', async () => {
    await openView('/query');
    await typeEditorText('SQL', 'SELECT 7 AS draft');
    const releaseRequests = await holdRequests('/api/query');
    await page.keyboard.press('ControlOrMeta+Enter');
    await openView('/capabilities/stock');
    await releaseRequests();
    await openView('/query');
    await expectText('draft', '[role=grid]');

    await openView('/capabilities/stock');
    await page.getByRole('link', { name: 'Open in the Playground' }).click();
    await page.getByLabel('Earlier drafts').selectOption('SELECT 7 AS draft');

    await expectText('SELECT 7 AS draft', '.cm-content');
  });
}
