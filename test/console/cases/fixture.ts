import type { Page } from 'playwright-core';
import { ADMIN_KEY } from '../../support/fabric.ts';
import { startModel } from '../../support/model.ts';
import { startRedis } from '../../support/redis-server.ts';
import { type Database, useStack } from '../../support/stack.ts';
import { type Browser, startBrowser, findAxeViolations, navigateTo, waitUntilLoaded } from '../browser.ts';
import { SHOP_SCHEMA } from '../shop.ts';

export const ALL_VIEWS_TIMEOUT_MS = 180_000;
export const model = await startModel();
export const isEmbedded = Boolean(process.env.TEST_CONSOLE_EMBEDDED);
export const stack = useStack(
  { ...model.settings, KIWI_WEBHOOK_SECRET: `whsec_${'k'.repeat(32)}` },
  isEmbedded ? 'embedded' : 'two-nodes',
);
/** A server for the sources that tests add. */
export let redis: Awaited<ReturnType<typeof startRedis>>;
export let shop: Database;
export let browser: Browser;
export let page: Page;

export const clickButton = (name: string | RegExp) => page.getByRole('button', { name, exact: true }).click();
export const clickDialogButton = (name: string | RegExp) =>
  page.getByRole('dialog').getByRole('button', { name, exact: true }).click();
export const expectText = (text: string | RegExp, containerSelector = 'main') =>
  page.locator(containerSelector).getByText(text).first().waitFor();
export const expectStatus = (status: string) => expectText(new RegExp(`^${status}$`), '.page-head');
export const getCellTexts = () => page.getByRole('gridcell').allTextContents();
export const openView = (url: string) => navigateTo(page, url);

export async function setEditorText(editorName: string, text: string) {
  await page.getByRole('textbox', { name: editorName }).click();
  await page.keyboard.press('ControlOrMeta+a');
  // Delete the selection first: when replacing highlighted text, Chromium adds a style attribute, which the CSP blocks.
  await page.keyboard.press('Backspace');
  await page.keyboard.insertText(text);
}

/** Like `setEditorText`, but types `text` key by key. */
export async function typeEditorText(editorName: string, text: string) {
  await setEditorText(editorName, '');
  await page.keyboard.type(text);
}

export const getEditorText = async () => (await page.locator('.cm-line').allTextContents()).join('\n');

/** Delays the page's requests to `path` until the returned function is called. */
export async function holdRequests(path: string) {
  const { promise, resolve } = Promise.withResolvers<void>();
  await page.route(path, (route) => promise.then(() => route.continue()));
  return async () => {
    resolve();
    await page.unrouteAll({ behavior: 'wait' });
  };
}

/** Signs in, and registers the source "shop", unless earlier tests have done so. */
export async function prepareShop() {
  if ((await stack.api.get('/api/datasources/shop')).status === 404) {
    const source = { name: 'shop', type: 'Rdbms', subType: 'PostgreSQL', connectionStringTemplate: shop.url };
    await stack.api.requestOk('POST', '/api/datasources', source);
    await stack.api.requestOk('POST', '/api/datasources/shop/discover', { register: true });
  }
  await page.goto('/');
  await page.evaluate(`sessionStorage.setItem('kiwi.key', '${ADMIN_KEY}')`);
  await page.reload();
  await waitUntilLoaded(page);
}

export async function runQuery(sql: string) {
  await openView(`/query?sql=${encodeURIComponent(sql)}`);
  await clickButton('Run');
  await page.getByRole('grid').waitFor();
}

/** The sidebar is the same in every view, so it is scanned only with `includesSidebar`. */
export async function expectAccessible({ includesSidebar = false } = {}) {
  const excludedSelectors = includesSidebar ? [] : ['.sidebar'];
  const violations = await findAxeViolations(page, excludedSelectors);
  await page.emulateMedia({ colorScheme: 'dark' });
  violations.push(...(await findAxeViolations(page, excludedSelectors, 'color-contrast')));
  await page.emulateMedia({ colorScheme: 'light' });
  expect({ url: page.url(), violations }).toEqual({ url: page.url(), violations: [] });
}

beforeAll(async () => {
  [shop, browser, redis] = await Promise.all([
    stack.createDatabase(SHOP_SCHEMA),
    startBrowser(stack.url),
    startRedis(),
  ]);
  page = await browser.openPage(undefined, { permissions: ['clipboard-read', 'clipboard-write'] });
});
afterEach(() => {
  const pageErrors = browser.pageErrors.splice(0);
  if (pageErrors.length > 0) throw new Error(pageErrors.join('\n'));
});
afterAll(() => Promise.all([browser.close(), model.close(), redis.destroy()]));
