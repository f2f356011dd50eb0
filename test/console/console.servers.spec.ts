import { findUnreachableControls } from './browser.ts';
import { defineBulkStopTests } from './cases/bulk-stop.ts';
import { defineCatalogFormTests } from './cases/catalog-forms.ts';
import { defineConcurrencyTests } from './cases/concurrency.ts';
import { defineEditingTests } from './cases/editing.ts';
import { defineEmptyServerTests } from './cases/empty-server.ts';
import { defineFirefoxTests } from './cases/firefox.ts';
import { defineFlowControlTests } from './cases/flow-control.ts';
import { defineQueryTests } from './cases/queries.ts';
import { defineQueueTests } from './cases/queues.ts';
import { defineRepairTests } from './cases/repair.ts';
import { defineResourceTests } from './cases/resources.ts';
import { defineResultTests } from './cases/results.ts';
import { defineSecurityTests } from './cases/security.ts';
import { defineSagaTests } from './cases/sagas.ts';
import { defineSourceFormTests } from './cases/source-forms.ts';
import { defineStaticFileTests } from './cases/static-files.ts';
import {
  expectAccessible,
  isEmbedded,
  openView,
  page,
  prepareShop,
  shop,
  stack,
  ALL_VIEWS_TIMEOUT_MS,
} from './cases/fixture.ts';
import { seedShop } from './shop.ts';

// These tests share one deployment and one browser, and run in order: the server starts empty, and each test adds data.

describe('static files', () => {
  defineStaticFileTests();
});

describe('an empty server', () => {
  defineEmptyServerTests();
});

describe('queries', () => {
  defineQueryTests();
});

describe('sagas', () => {
  defineSagaTests();
});

describe('repair', () => {
  defineRepairTests();
});

describe('flow control', () => {
  defineFlowControlTests();
});

describe('queues', () => {
  defineQueueTests();
});

describe('security', () => {
  defineSecurityTests();
});

it(
  'gives every view of a seeded server a URL, with no axe violations, unreachable controls or overflow at 390 px',
  async () => {
    const viewUrls = await seedShop(stack.api, stack.service, shop.sql);
    const unreachableControls: string[] = [];
    await page.goto('/');
    for (const url of viewUrls) {
      await openView(url);
      await expectAccessible({ includesSidebar: url === '/' });
      unreachableControls.push(...(await findUnreachableControls(page)).map((control) => `${url} ${control}`));
    }
    expect(unreachableControls).toEqual([]);
    await page.setViewportSize({ width: 390, height: 800 });
    for (const url of viewUrls) {
      await openView(url);
      expect([url, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([url, 390]);
    }
  },
  ALL_VIEWS_TIMEOUT_MS,
);

describe('edge cases', () => {
  beforeAll(prepareShop);
  beforeEach(() => page.setViewportSize({ width: 1366, height: 768 }));

  it('shows Sign out on a laptop without scrolling', async () => {
    const { y, height } = (await page.getByRole('button', { name: 'Sign out' }).boundingBox())!;

    expect(y + height).toBeLessThanOrEqual(768);
  });

  describe('of editing', () => {
    defineEditingTests();
  });
  describe('of concurrent users', () => {
    defineConcurrencyTests();
  });
  describe('of results', () => {
    defineResultTests();
  });
  describe('of catalog forms', () => {
    defineCatalogFormTests();
  });
  describe('of source forms', () => {
    defineSourceFormTests();
  });
  describe('of sagas as code', () => {
    defineResourceTests();
  });
  describe('of bulk operations', () => {
    defineBulkStopTests();
  });
  describe('in Firefox', () => {
    defineFirefoxTests();
  });
});

it("has sent the browser's requests to every node", () => {
  expect(stack.responseCounts.map((responseCount) => responseCount > 0)).toEqual(isEmbedded ? [] : [true, true]);
});
