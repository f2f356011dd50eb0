import { tmpdir } from 'node:os';
import { buildWorkbook } from '../../support/file-builders.ts';
import { clickButton, clickDialogButton, expectText, openView, page, stack } from './fixture.ts';

export function defineCatalogFormTests() {
  const uploadFiles = async (contentsByName: Record<string, string | Buffer>) => {
    await openView('/files');
    const files = Object.entries(contentsByName).map(([name, content]) => ({
      name,
      mimeType: 'application/octet-stream',
      buffer: Buffer.from(content),
    }));
    await page.getByLabel('Choose files').setInputFiles(files);
  };
  const getCapability = (name: string) => stack.api.requestOk('GET', `/api/capabilities/${name}`);
  const saveSourceName = async (tableName: string, sourceName: string) => {
    await openView(`/capabilities/${tableName}?form=edit`);
    await page.getByLabel('Name at the source').fill(sourceName);
    await clickDialogButton('Save');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  };

  it("shows a form's error in view and focused, without a hint for API callers", async () => {
    await page.setViewportSize({ width: 390, height: 600 });
    await openView('/sources/shop?form=capability');
    await page.getByLabel('Name', { exact: true }).fill('stock_copy');
    await page.getByLabel('Name at the source').fill('stock');
    await page.getByRole('textbox', { name: 'Columns', exact: true }).fill('sku string\nsku string');

    await clickDialogButton('Save');

    const alert = page.locator('[role=alert]:focus');
    expect(await alert.textContent()).toBe('The column "sku" is specified twice.');
    const { y, height } = (await alert.boundingBox())!;
    expect(y + height).toBeLessThanOrEqual((await page.locator('dialog .card-foot').boundingBox())!.y);
  });

  const CONTESTED_RESOURCES = [
    {
      route: 'datasources',
      body: () => ({ name: 'contested', type: 'Rest', connectionStringTemplate: stack.service.url }),
      view: '/sources/contested',
      buttons: ['Edit', 'Save and test'],
      change: { description: 'theirs' },
    },
    {
      route: 'capabilities',
      body: () => ({ dataSourceName: 'shop', tableName: 'contested', sourceName: 'stock' }),
      view: '/capabilities/contested',
      buttons: ['Edit', 'Save'],
      change: { description: 'theirs' },
    },
    {
      route: 'keys',
      body: () => ({ name: 'contested', scopes: ['query'] }),
      view: '/keys',
      buttons: ['Edit contested', 'Save'],
      change: { definitions: ['theirs'] },
    },
    {
      route: 'storages',
      body: () => ({ id: 'contested', location: tmpdir(), areas: [{ id: 'all', path: '.' }] }),
      view: '/storages',
      buttons: ['Edit contested', 'Save'],
      change: { areas: [{ id: 'theirs', path: '.' }] },
    },
  ];

  it.each(CONTESTED_RESOURCES)(
    'replaces a concurrent change to $route only after showing it',
    async ({ route, body, view, buttons, change }) => {
      const createdResource = await stack.api.requestOk('POST', `/api/${route}`, body());
      const path = `/api/${route}/${route === 'keys' ? createdResource.id : 'contested'}`;
      const hasTheirChange = async () => (await stack.api.get(`/api/${route}`)).text.includes('"theirs"');
      await openView(view);
      await clickButton(buttons[0]!);
      await page.getByRole('dialog').waitFor();
      const { key: _key, ...resource } = createdResource;
      const { body: changedResource, headers } = await stack.api.send(
        'PUT',
        path,
        { ...resource, ...change },
        { 'if-match': resource.etag },
      );
      expect(changedResource).toMatchObject({ ...change, etag: headers.etag });

      await clickDialogButton(buttons[1]!);

      await expectText('it was changed after you began to edit', 'dialog');
      await expectText('theirs', 'dialog');
      expect(await hasTheirChange()).toBe(true);
      await clickDialogButton('Replace');
      await page.getByRole('dialog').waitFor({ state: 'detached' });
      expect(await hasTheirChange()).toBe(false);
      await openView('/');
      await stack.api.requestOk('DELETE', path);
    },
  );

  it('keeps each of concurrent changes to different fields, and applies only one of those with the same If-Match', async () => {
    await stack.api.addService('raced', stack.service.url);
    await stack.api.requestOk('POST', '/api/capabilities', {
      dataSourceName: 'shop',
      tableName: 'raced',
      sourceName: 'stock',
    });

    for (const [path, changes] of [
      ['/api/capabilities/raced', [{ description: 'New' }, { supportsPaging: false }]],
      ['/api/datasources/raced', [{ description: 'New' }, { options: { concurrency: 3 } }]],
    ] as const) {
      await Promise.all(changes.map((change) => stack.api.requestOk('PUT', path, change)));
      const resource = await stack.api.requestOk('GET', path);
      const responses = await Promise.all(
        ['First', 'Second'].map((description) =>
          stack.api.send('PUT', path, { description }, { 'if-match': resource.etag }),
        ),
      );

      expect(resource).toMatchObject({ ...changes[0], ...changes[1] });
      expect(new Set(responses.map(({ status }) => status))).toEqual(new Set([200, 412]));
      await stack.api.requestOk('DELETE', path);
    }
  });

  it('says that a virtual table has no parameters', async () => {
    await openView(`/query?sql=${encodeURIComponent('SELECT @since AS since')}`);
    await clickButton('Save as a virtual table');
    await page.getByLabel('Name', { exact: true }).fill('recent');

    await clickDialogButton('Save');

    await expectText('A virtual table has no parameters.', 'dialog');
  });

  it('reads columns that commas separate', async () => {
    await openView('/sources/shop?form=capability');
    await page.getByLabel('Name', { exact: true }).fill('prices');
    await page.getByLabel('Name at the source').fill('stock');
    await page.getByRole('textbox', { name: 'Columns', exact: true }).fill('price decimal(10, 2), sku string');

    await clickDialogButton('Save');

    await page.getByRole('link', { name: 'prices' }).waitFor();
    expect((await getCapability('prices')).columns).toMatchObject([{ name: 'price', scale: 2 }, { name: 'sku' }]);
  });

  it("offers a workbook's sheets as checkboxes, and applies a changed or cleared name at the source", async () => {
    const rows = [
      ['id', 'amount'],
      [1, 2],
    ];
    await uploadFiles({ 'book.xlsx': await buildWorkbook({ North: rows, book_North: rows, South: rows }) });
    await page.getByRole('checkbox', { name: 'book_North' }).uncheck();
    expect(await page.getByRole('alert').count()).toBe(0);

    await clickButton('Read the file');

    for (const name of ['book_North', 'book_South']) await expectText(`Table ${name}`, 'h2');
    await saveSourceName('book_North', 'South');
    expect((await getCapability('book_North')).sourceName).toBe('South');
    await saveSourceName('book_North', '');
    expect((await getCapability('book_North')).sourceName).toBe('book_North');
  });

  it("registers two files of one base name, and shows a filtered file's plan with its WHERE clause", async () => {
    await uploadFiles({ 'twin.csv': 'id,city\n1,Oslo\n', 'twin.json': '[{"id":2,"city":"Rome"}]' });
    for (const name of ['twin', 'twin_2']) await page.getByRole('cell', { name, exact: true }).waitFor();

    await openView(`/query?tab=plan&sql=${encodeURIComponent('SELECT id FROM twin WHERE id > 1')}`);

    await expectText('FROM "twin" WHERE id > 1', '[aria-label="Statement for twin"]');
  });

  it("keeps a file's error after a reload", async () => {
    await uploadFiles({ 'dates.csv': 'id,day\n1,01/02/2024\n' });
    await expectText('dateFormat', '[role=alert]');

    await page.reload();

    await expectText('dateFormat', '[role=alert]');
  });

  it('deletes a source with all its capabilities, or none of them', async () => {
    await stack.api.requestOk('POST', '/api/virtual-tables', { name: 'south', sql: 'SELECT id FROM book_South' });
    await openView('/sources/book');
    await page.getByRole('link', { name: 'book_South' }).waitFor();
    await clickButton('Delete');
    await expectText('All its capabilities are deleted with it: book_North, book_South.');

    await clickDialogButton('Delete');
    await expectText('it is used by the virtual table "south"', 'dialog');
    expect((await getCapability('book_North')).tableName).toBe('book_North');
    await stack.api.requestOk('DELETE', '/api/virtual-tables/south');
    await clickDialogButton('Delete');

    await page.waitForURL('/sources');
    for (const path of ['datasources/book', 'capabilities/book_North'])
      expect((await stack.api.get(`/api/${path}`)).status).toBe(404);
  });

  it('adds, edits and deletes a storage', async () => {
    await openView('/storages');
    await clickButton('Add a storage');
    await page.getByLabel('Id', { exact: true }).fill('drop');
    await page.getByLabel('Location').fill(tmpdir());
    await page.getByRole('textbox', { name: 'Areas' }).fill('all = .');
    await clickDialogButton('Save');
    await clickButton('Edit drop');
    await page.getByRole('textbox', { name: 'Areas' }).fill('all = .\ninbox = daily exports');
    await clickDialogButton('Save');

    await expectText('all, inbox');
    expect((await stack.api.requestOk('GET', '/api/storages/drop')).areas[1]).toEqual({
      id: 'inbox',
      path: 'daily exports',
    });
    await clickButton('Delete');
    await clickDialogButton('Delete');
    await expectText('No storages yet');
  });
}
