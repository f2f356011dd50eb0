import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import axe from 'axe-core';
import { type BrowserContextOptions, chromium, type Page } from 'playwright-core';

export type Browser = Awaited<ReturnType<typeof startBrowser>>;

/**
 * Launches Chromium for the console at `url`. The executable is `CHROMIUM` if set, or else is found on the PATH.
 * The headless shell is preferred, because it does not render the browser's own interface.
 */
export async function startBrowser(url: string) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? findOnPath('chromium-headless-shell') ?? findOnPath('chromium'),
    args: ['--disable-gpu', '--disable-quic'],
  });
  /** Uncaught script errors, Content-Security-Policy violations, and cross-origin requests. */
  const pageErrors: string[] = [];

  return {
    pageErrors,
    /** Opens a page in a new browser context. If `apiKey` is set, the page is signed in with it. */
    async openPage(apiKey?: string, options: BrowserContextOptions = {}) {
      const localStorage = apiKey === undefined ? [] : [{ name: 'kiwi.key', value: apiKey }];
      const context = await browser.newContext({
        baseURL: url,
        viewport: { width: 1440, height: 900 },
        locale: 'en-GB',
        timezoneId: 'UTC',
        // Without a GPU, a spinner is expensive to paint.
        reducedMotion: 'reduce',
        storageState: { cookies: [], origins: [{ origin: url, localStorage }] },
        ...options,
      });
      context.on('request', (request) => {
        if (!request.url().startsWith('data:') && new URL(request.url()).origin !== url) pageErrors.push(request.url());
      });
      const page = await context.newPage();
      page.on('pageerror', (error) => pageErrors.push(String(error)));
      page.on('console', (message) => {
        if (/Content.Security.Policy/.test(message.text())) pageErrors.push(message.text());
      });
      return page;
    },
    close: () => browser.close(),
  };
}

export function findOnPath(program: string) {
  const directories = (process.env.PATH ?? '').split(delimiter);
  return directories.map((directory) => join(directory, program)).find(existsSync);
}

/**
 * Returns the axe violations in `page`, for `ruleId` or, if it is omitted, for all default rules. The elements that
 * match `excludedSelectors` are not scanned.
 */
export async function findAxeViolations(page: Page, excludedSelectors: string[], ruleId?: string) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  const options = JSON.stringify({ resultTypes: ['violations'], preload: false, ...(ruleId && { runOnly: [ruleId] }) });
  const violations = await page.evaluate<axe.Result[]>(
    `axe.run(${JSON.stringify({ exclude: excludedSelectors })}, ${options}).then((results) => results.violations)`,
  );
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
  );
}

/** Returns the HTML of the controls that Tab never focuses. A group with a roving tabindex counts as one control. */
export async function findUnreachableControls(page: Page) {
  const controlCount = await page.evaluate<number>(`{
    const scope = document.querySelector('dialog[open]') ?? document.querySelector('main');
    const controls = scope.querySelectorAll('a, button, input, select, textarea, [tabindex="0"], [contenteditable=true]');
    const isInactiveGroupItem = (control) => control.matches('[role=tab], .graph-node') && control.tabIndex < 0;
    const isTabStop = (control) => control.checkVisibility() && !control.disabled && !isInactiveGroupItem(control);
    window.unvisitedControls = new Set([...controls].filter(isTabStop));
    scope.onkeyup = ({ target }) => unvisitedControls.delete(target);
    scope.focus();
    unvisitedControls.size;
  }`);
  // Scrollable containers are also tab stops, so allow 10 extra key presses.
  for (
    let pressCount = 0;
    pressCount < controlCount + 10 && (await page.evaluate('unvisitedControls.size'));
    pressCount++
  )
    await page.keyboard.press('Tab');
  return page.evaluate<string[]>('[...unvisitedControls].map((control) => control.outerHTML)');
}

/** Navigates to `url` without a page load. It first navigates to an unknown route, so that the view is remounted. */
export async function navigateTo(page: Page, url: string) {
  for (const route of ['/nowhere', url])
    await page.evaluate(
      `history.pushState(null, '', ${JSON.stringify(route)}); dispatchEvent(new PopStateEvent('popstate'))`,
    );
  await waitUntilLoaded(page);
}

/** Waits until `page` has a heading and no loading indicator. */
export async function waitUntilLoaded(page: Page) {
  await page.locator('main:has(h1):not(:has(.loading))').waitFor();
}
