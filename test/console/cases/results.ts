import { readFile } from 'node:fs/promises';
import { buildCallStep, buildRejectedStep, chainSteps } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { buildSagaWithoutCompensation } from '../shop.ts';
import { clickButton, expectText, getCellTexts, holdRequests, openView, page, stack } from './fixture.ts';

export function defineResultTests() {
  const startQuery = async (sql: string, tab = 'results') => {
    await openView(`/query?tab=${tab}&sql=${encodeURIComponent(sql)}`);
    await clickButton('Run');
  };
  const downloadText = async (buttonName: string) => {
    const [download] = await Promise.all([page.waitForEvent('download'), clickButton(buttonName)]);
    return readFile(await download.path(), 'utf8');
  };

  it('shows the error of a query in the Execution Plan tab', async () => {
    await startQuery('SELECT 1 / (quantity - quantity) AS quotient FROM stock', 'plan');

    await expectText(/by zero/i, '[role=tabpanel] [role=alert]');
  });

  it('formats a decimal alike in the grid, a copy and both exports, and stops an export', async () => {
    await startQuery("SELECT -9.90 AS a, 0.00000012 AS b, '=1' AS c");
    await expectText('1 row in');

    expect(await getCellTexts()).toEqual(['-9.90', '0.00000012', '=1']);
    expect(await downloadText('Export CSV')).toBe("\uFEFFa,b,c\n-9.90,0.00000012,'=1\n");
    expect(await downloadText('Raw CSV')).toBe('a,b,c\n-9.90,0.00000012,=1\n');
    await clickButton('Copy');
    await expectText('Copied 1 row');
    expect(await page.evaluate('navigator.clipboard.readText()')).toBe("a\tb\tc\n-9.90\t0.00000012\t'=1\n");

    const releaseRequests = await holdRequests('/api/query');
    await clickButton('Export CSV');
    await clickButton('Stop the export');
    await expectText('Nothing was exported. The export was stopped.');
    await releaseRequests();
  });

  it('fetches only the first rows of a wide result, and links to its entry in the searchable Query Log', async () => {
    const columns = Array.from({ length: 30 }, (_, index) => `value AS wide${index}`);
    await startQuery(`SELECT ${columns.join()} FROM GENERATE_SERIES(1, 250000)`);

    await expectText('These are the first 1,000 rows.');
    await expectText('Run again for up to 33,333');
    await page.getByRole('link', { name: 'Log entry' }).click();
    await expectText('wide29', 'pre');
    await openView('/query-log');
    await page.getByLabel('Text in the SQL').fill('as WIDE29');
    await waitUntil(async () =>
      expect(await page.locator('.row-link').allTextContents()).toEqual([expect.stringContaining('wide29')]),
    );
    expect((await stack.api.requestOk('GET', '/api/query-log?search=succeeded')).queries).toEqual([]);
  });

  it("marks a line break in a cell, opens any cell's whole value, and does not truncate a column's origins", async () => {
    const japaneseText = '日本語'.repeat(12);
    await startQuery(`SELECT 'two' + CHAR(10) + 'lines' AS a, N'${japaneseText}' AS b`);
    await page.getByRole('gridcell', { name: 'two↵lines' }).click();
    await page.keyboard.press('ArrowRight');
    await expectText(japaneseText, '[aria-label="Whole value"]');

    const sql = 'SELECT CONCAT(s.sku, title, price, quantity, id, customer, o.sku, total) AS a FROM stock s, orders o';
    await stack.api.requestOk('POST', '/api/virtual-tables', { name: 'joined', sql });
    await page.setViewportSize({ width: 390, height: 800 });
    await openView('/virtual-tables/joined');
    const cell = page.getByRole('cell', { name: 'orders.total' });
    expect(await cell.evaluate((element) => element.scrollWidth - element.clientWidth)).toBe(0);
  });

  it('lists the sagas that a count or a bar of failures stands for', async () => {
    await stack.api.run({ steps: [buildCallStep('fine')] });
    await stack.api.run({ steps: [buildCallStep('fine'), buildRejectedStep('fine')] });
    await stack.api.run(buildSagaWithoutCompensation('counted'));
    await page.goto('/');
    const link = page.getByRole('link', { name: /\d+ failed/ });
    const failedCount = Number(
      await link
        .getByText(/failed/)
        .textContent()
        .then((text) => parseInt(text!)),
    );

    await link.click();
    await waitUntil(async () => expect(await page.locator('.row-link').count()).toBe(failedCount));

    await openView('/');
    await page.getByRole('region', { name: 'Failures' }).locator('.chart-bars span').last().click();
    await page.getByRole('link', { name: 'counted' }).waitFor();
    expect(await page.getByRole('table').getByText('Succeeded').count()).toBe(0);
  });

  it('opens a saga on the step that failed it, and offers no Cancel after the pivot', async () => {
    const steps = [
      { id: 'cause', operation: 'fail', message: 'Required.', dependsOn: ['extra'] },
      buildCallStep('extra', { actionUrl: '/status/422', optional: true }),
    ];
    await openView(`/sagas/${(await stack.api.run({ steps })).sagaId}`);
    await expectText('Step cause');

    const pivot = buildCallStep('commit', { pivot: true, compensationUrl: undefined });
    const sagaId = await stack.api.submit({
      steps: chainSteps(pivot, { id: 'hold', operation: 'wait', signal: 'go' }),
    });
    await openView(`/sagas/${sagaId}`);
    await page.locator('.graph-node', { hasText: 'hold' }).getByText('Waiting').waitFor();
    expect(await page.getByRole('button', { name: 'Cancel', exact: true }).count()).toBe(0);
  });

  it("updates a definition's next run", async () => {
    const path = '/api/saga-definitions/rescheduled';
    const steps = [buildCallStep('call')];
    await stack.api.requestOk('PUT', path, { steps, schedule: { cron: '0 3 1 1 *' } });
    await openView('/definitions/rescheduled');
    await expectText(/1 Jan \d+, 03:00/);

    await stack.api.requestOk('PUT', path, { steps, schedule: { cron: '0 4 1 1 *' } });

    await expectText(/1 Jan \d+, 04:00/);
  });
}
