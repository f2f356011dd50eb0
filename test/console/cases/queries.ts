import { readFile } from 'node:fs/promises';
import { buildWorkbook } from '../../support/file-builders.ts';
import {
  getCellTexts,
  expectAccessible,
  expectText,
  model,
  openView,
  page,
  clickButton,
  runQuery,
  clickDialogButton,
  setEditorText,
  typeEditorText,
} from './fixture.ts';

export function defineQueryTests() {
  it('joins a dropped CSV file to the database, and exports the rows with formulas escaped', async () => {
    await openView('/files');
    const dataTransfer = await page.evaluateHandle(`{
      const transfer = new DataTransfer();
      transfer.items.add(new File(['sku;supplier\\nKIWI-BOX;Zoë\\nKIWI-JAM;=1+1\\n'], 'My suppliers.csv'));
      transfer;
    }`);
    await page.getByText('Drop files here').dispatchEvent('drop', { dataTransfer });
    await expectText('Zoë', '[role=grid]');

    await page.getByRole('link', { name: 'Open in the Playground' }).click();
    await setEditorText(
      'SQL',
      'SELECT f.supplier, s.price FROM My_suppliers f JOIN stock s ON s.sku = f.sku ORDER BY s.sku',
    );
    await page.keyboard.press('ControlOrMeta+Enter');
    await expectText('2 rows in');
    expect(await getCellTexts()).toEqual(['Zoë', '12.50', '=1+1', '4.25']);
    await expectAccessible();

    const [download] = await Promise.all([page.waitForEvent('download'), clickButton('Export CSV')]);
    expect(await readFile(await download.path(), 'utf8')).toBe("\uFEFFsupplier,price\nZoë,12.50\n'=1+1,4.25\n");
    await clickButton('Copy');
    await expectText('Copied 2 rows');
    expect(await page.evaluate('navigator.clipboard.readText()')).toBe("supplier\tprice\nZoë\t12.50\n'=1+1\t4.25\n");

    await page.getByRole('tab', { name: 'Execution Plan' }).click();
    await expectText('from shop · 2 rows');
    await clickButton('Save as a virtual table');
    await page.getByLabel('Name', { exact: true }).fill('supplied');
    await clickDialogButton('Save');
    await expectText('stock.price');
  });

  it('prompts for the format options of an ambiguous file, without a second upload', async () => {
    await openView('/files');
    await page
      .getByLabel('Choose files')
      .setInputFiles({ name: 'days.csv', mimeType: 'text/csv', buffer: Buffer.from('id,day\n1,01/02/2024\n') });
    await expectText('dateFormat', '[role=alert]');
    await expectAccessible();

    await page.getByLabel('dateFormat').fill('dd/MM/yyyy');
    await clickButton('Read the file');

    await expectText('2024-02-01', '[role=grid]');
  });

  it("shows a workbook's sheets, and marks the one that was read", async () => {
    const buffer = await buildWorkbook({
      Notes: [['Read me']],
      Takings: [
        ['id', 'amount'],
        [1, 2],
      ],
    });
    await openView('/files');

    await page.getByLabel('Choose files').setInputFiles({ name: 'takings.xlsx', mimeType: 'application/zip', buffer });

    await expectText('Sheets: Notes, Takings (read)');
  });

  it('autocompletes catalog names, and underlines an error at its position', async () => {
    await openView('/query');
    await typeEditorText('SQL', 'SELECT pirce FROM stoc');
    await page.getByRole('option', { name: /^stock/ }).click();
    await clickButton('Run');

    await expectText('Did you mean "price"?');
    expect(await page.locator('.cm-lintRange-error').textContent()).toBe('pirce');
  });

  it('prompts for query and procedure parameters, and preserves the precision of a 64-bit integer', async () => {
    await openView('/query');
    await setEditorText('SQL', "SELECT sku, @id AS id, '@not' AS note FROM cheaper_than");
    await page.getByLabel('@id').fill('9007199254740993');
    await page.getByLabel('@max_price').fill('5');
    await page.keyboard.press('Enter');

    await expectText('1 row in');
    expect(await getCellTexts()).toEqual(['KIWI-JAM', '9007199254740993', '@not']);
    expect(await page.getByRole('group', { name: 'Parameters' }).getByRole('textbox').count()).toBe(2);
  });

  it('keeps the parameter 2.0 a decimal in the plan, and when the query is reopened from the log', async () => {
    await openView('/query');
    await setEditorText('SQL', 'SELECT 3 / @d AS quotient');
    await page.getByLabel('@d').fill('2.0');
    await page.keyboard.press('Enter');
    await expectText('1.5', '[role=grid]');
    const explainRequest = page.waitForRequest(
      (request) => request.url().endsWith('/explain') && !!request.postData()?.includes('"d"'),
    );
    await page.getByRole('tab', { name: /plan/i }).click();
    expect((await explainRequest).postData()).toContain('"d":2.0');

    await openView('/query-log');
    await page.getByRole('link', { name: 'SELECT 3 / @d AS quotient' }).click();
    await page.getByRole('link', { name: 'Open in the Playground' }).click();

    expect(await page.getByLabel('@d').inputValue()).toBe('2.0');
  });

  it('shows the first 200,000 rows, scrolls to the last of them, and exports all', async () => {
    await runQuery('SELECT value FROM GENERATE_SERIES(1, 200005) ORDER BY value');
    await clickButton('Run again for up to 200,000');
    await expectText('These are the first 200,000 rows.');

    await page.getByRole('grid').press('Control+End');
    await expectText(/^200000$/, '[role=grid]');
    expect((await getCellTexts()).length).toBeLessThan(100);

    const [download] = await Promise.all([page.waitForEvent('download'), clickButton('Export CSV')]);
    expect((await readFile(await download.path(), 'utf8')).slice(-14)).toBe('200004\n200005\n');
  });

  it('inserts model-generated SQL into the editor, and runs it only when Run is clicked', async () => {
    model.setCompletions({ sql: 'SELECT TOP 1 sku FROM stock ORDER BY price DESC', explanation: 'It sorts by price.' });
    await openView('/query');

    await clickButton('Ask Fabric AI');
    await page.getByLabel('What do you want to know?').fill('What costs most?');
    await clickDialogButton('Ask');

    await expectText('It sorts by price.');
    await expectText('Run a query to see its rows');
    expect(JSON.stringify(model.listRequests())).toContain('What costs most?');
    await clickButton('Run');
    await expectText('KIWI-BOX', '[role=grid]');
  });
}
