// Measures the time until the console's pages are usable, in Chromium on loopback, with up to a million stored sagas.
import assert from 'node:assert/strict';
import type { Page } from 'playwright-core';
import { startBrowser } from '../console/browser.ts';
import { ADMIN_KEY, startFabric } from '../support/fabric.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { startService } from '../support/service.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';
import { measureMedian, measureDurationMs, queryRows } from './scale/trial.ts';

const ROUNDS = 3;
/** Inserts saga rows without logs, spread evenly over the last 23 hours. One saga in 50 is compensated. */
const INSERT_SAGAS_SQL = `INSERT INTO kiwi_sagas (id, saga_id, name, created_at, ended_at, node, status, uses)
  SELECT (lpad(to_hex(time), 12, '0') || left(md5(n::text), 20))::uuid, 'order-' || lpad(n::text, 7, '0'), 'checkout', at, at, 1,
    CASE WHEN n % 50 = 0 THEN 'compensated' ELSE 'succeeded' END, '[]'
  FROM generate_series(1, 1000000) n,
    LATERAL (SELECT (extract(epoch FROM now()) * 1000)::bigint - 83 * (1000001 - n) AS time) t,
    to_timestamp(time / 1000.0) at`;
const LARGE_RESULT_SQL = `SELECT value AS id, CONCAT('Customer ', value) AS name, value * 1.25 AS total,
  DATEADD(minute, value, CAST('2030-01-01' AS datetime2)) AS placed, value % 7 AS region FROM GENERATE_SERIES(1, 100000)`;
const WIDE_COLUMNS = Array.from(
  { length: 10 },
  (_, index) =>
    `value + ${index} AS id${index}, CONCAT('Customer ', value) AS name${index}, value * 1.25 AS total${index}`,
);
const WIDE_RESULT_SQL = `SELECT ${WIDE_COLUMNS.join()} FROM GENERATE_SERIES(1, 250000)`;
/** Browser script that clicks Run, and returns the time until rows are painted and the longest frame until then, in ms. */
const RUN_SCRIPT = `(async () => {
  const start = performance.now();
  let [frameStart, maxFrameMs] = [start, 0];
  document.querySelector('main .primary').click();
  for (let framesWithRows = 0; framesWithRows < 2; ) {
    await new Promise(requestAnimationFrame);
    [frameStart, maxFrameMs] = [performance.now(), Math.max(maxFrameMs, performance.now() - frameStart)];
    if (document.querySelector('[role=gridcell]')) framesWithRows++;
  }
  return [frameStart - start, maxFrameMs];
})()`;
/** Browser script that scrolls the grid to different rows in each frame, and returns the mean frame time in ms. */
const SCROLL_SCRIPT = `(async () => {
  const grid = document.querySelector('[role=grid]');
  const start = performance.now();
  for (let frame = 1; frame <= 100; frame++) {
    grid.scrollTop = (grid.scrollHeight * frame) / 100;
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - start) / 100;
})()`;

const [postgres, service] = await Promise.all([startPostgres(), startService()]);
const fabric = await startFabric({ DATABASE_URL: postgres.getUrl(), KIWI_LOG_LEVEL: 'warn' });
const browser = await startBrowser(fabric.url);
const { api } = fabric;
const printDuration = (label: string, ms: number) => console.log(`${label.padEnd(56)}${ms.toFixed(0).padStart(6)} ms`);

/** Returns the median time from the start of navigation until all `selectors` match, in a tab with an empty cache. */
function measureTimeToRender(url: string, ...selectors: string[]) {
  return measureInNewTabs(async (page) => {
    await page.goto(url, { waitUntil: 'commit' });
    return page.evaluate<number>(`new Promise((resolve) => {
      const poll = () => requestAnimationFrame(${JSON.stringify(selectors)}.every((selector) => document.querySelector(selector))
      ? () => resolve(performance.now()) : poll);
    poll();
    })`);
  });
}

function measureInNewTabs(measurePage: (page: Page) => Promise<number>) {
  return measureMedian(ROUNDS, async () => {
    const page = await browser.openPage(ADMIN_KEY);
    return measurePage(page).finally(() => page.context().close());
  });
}

try {
  const OVERVIEW_SELECTORS = ['.chart', '.row-link'];
  await api.addService('service', service.url);
  const steps = Array.from({ length: 999 }, (_, index) => buildCallStep(`s${index}`));
  await api.run({ sagaId: 'chain', steps: chainSteps(...steps, buildRejectedStep()) });
  await api.run({ sagaId: 'wide', steps: [...steps, buildRejectedStep(...steps.map(({ id }) => id))] });
  printDuration('Overview, new server', await measureTimeToRender('/', ...OVERVIEW_SELECTORS));
  for (const sagaId of ['chain', 'wide'])
    printDuration(
      `1,000 steps and 999 compensations, ${sagaId}`,
      await measureTimeToRender(`/sagas/${sagaId}`, '.graph-node', 'button.waterfall-row'),
    );

  const frameTimesMs: number[] = [];
  const queryMs = await measureInNewTabs(async (page) => {
    await page.goto(`/query?sql=${encodeURIComponent(LARGE_RESULT_SQL)}`);
    await page.getByRole('button', { name: 'Run', exact: true }).click();
    await page.getByRole('gridcell').first().waitFor();
    const ms = await measureDurationMs(async () => {
      await page.getByRole('button', { name: /^Run again/ }).click();
      await page.locator('[aria-rowcount="100001"] [role=gridcell]').first().waitFor();
    });
    frameTimesMs.push(await page.evaluate<number>(SCROLL_SCRIPT));
    return ms;
  });
  printDuration('100,000 rows of 5 columns, from the request to shown', queryMs);
  printDuration('A frame while scrolling through them', await measureMedian(ROUNDS, async () => frameTimesMs.pop()!));

  const maxFrameTimesMs: number[] = [];
  const firstRowsMs = await measureInNewTabs(async (page) => {
    await page.goto(`/query?sql=${encodeURIComponent(WIDE_RESULT_SQL)}`);
    await page.locator('.cm-content').waitFor();
    const [ms, maxFrameMs] = await page.evaluate<[number, number]>(RUN_SCRIPT);
    maxFrameTimesMs.push(maxFrameMs);
    frameTimesMs.push(await page.evaluate<number>(SCROLL_SCRIPT));
    return ms;
  });
  printDuration('250,000 rows of 30 columns, from Run to the first rows', firstRowsMs);
  printDuration('The longest frame until then', await measureMedian(ROUNDS, async () => maxFrameTimesMs.pop()!));
  printDuration('A frame while scrolling through them', await measureMedian(ROUNDS, async () => frameTimesMs.pop()!));

  for (const statement of [INSERT_SAGAS_SQL, 'VACUUM ANALYZE kiwi_sagas'])
    await queryRows(postgres.getUrl(), statement);
  // Restarts the node, which has cached the saga counts of the hours that were empty before the insert.
  await fabric.stop();
  await fabric.start();
  const measureGetRequest = (path: string) => measureDurationMs(() => api.requestOk('GET', path));
  printDuration('A million sagas: the counts of a day, first', await measureGetRequest('/api/saga-counts'));
  printDuration(
    'A million sagas: the counts of a day, again',
    await measureMedian(ROUNDS, () => measureGetRequest('/api/saga-counts')),
  );
  for (const search of ['order-', 'order-00', 'order-0000042', 'nothing'])
    printDuration(
      `A million sagas: a search for "${search}"`,
      await measureMedian(ROUNDS, () => measureGetRequest(`/api/sagas?search=${search}`)),
    );
  printDuration('A million sagas: overview', await measureTimeToRender('/', ...OVERVIEW_SELECTORS));
  assert.deepEqual(browser.pageErrors, []);
} finally {
  await browser.close();
  await fabric.destroy();
  await Promise.all([postgres.destroy(), service.close()]);
}
