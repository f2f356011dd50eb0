import { launch } from 'puppeteer-core';
import { ADMIN_KEY } from '../../support/fabric.ts';
import { buildCallStep, buildRejectedStep, chainSteps } from '../../support/steps.ts';
import { findOnPath } from '../browser.ts';
import { stack } from './fixture.ts';

const LAUNCH_TIMEOUT_MS = 90_000;

/** Playwright sends WebDriver BiDi commands that Firefox ESR lacks, so these tests use Puppeteer. */
export function defineFirefoxTests() {
  it('signs in, runs a typed query with an exact 64-bit parameter, and shows and erases a saga', async () => {
    await stack.api.run({ sagaId: 'in-firefox', steps: chainSteps(buildCallStep('pay'), buildRejectedStep()) });
    const executablePath = process.env.FIREFOX ?? findOnPath('firefox-esr');
    const defaultViewport = { width: 1366, height: 768 };
    const firefox = await launch({ browser: 'firefox', executablePath, defaultViewport, timeout: LAUNCH_TIMEOUT_MS });
    try {
      const page = (await firefox.pages())[0]!;
      const pageErrors: string[] = [];
      page.on('pageerror', (error) => void pageErrors.push(String(error)));
      const typeText = async (selector: string, text: string) => {
        await page.locator(selector).click();
        await page.keyboard.type(text);
      };
      await page.goto(`${stack.url}/query`);
      await typeText('[type=password]', `${ADMIN_KEY}\n`);

      await typeText('.cm-content', "SELECT @id AS id, sku FROM stock s\nWHERE sku = 'KIWI-BOX'");
      await typeText('[aria-label=Parameters] input', '9007199254740993\n');
      await page.waitForSelector('[role=gridcell]');
      const cellTexts = await page.$$eval('[role=gridcell]', (cells) => cells.map((cell) => cell.textContent));
      expect(cellTexts).toEqual(['9007199254740993', 'KIWI-BOX']);

      await page.goto(`${stack.url}/sagas/in-firefox`);
      await page.waitForSelector('.graph-node ::-p-text(Undone)');
      await page.locator('main button::-p-text(Erase)').click();
      await page.locator('dialog [type=submit]').click();
      await page.waitForSelector('table');
      expect((await stack.api.get('/api/sagas/in-firefox')).body.code).toBe('SAGA_ERASED');
      expect(pageErrors).toEqual([]);
    } finally {
      await firefox.close();
    }
  });
}
