import { ADMIN_KEY } from '../../support/fabric.ts';
import { browser, stack } from './fixture.ts';

export function defineStaticFileTests() {
  it('serves index.html with a strict CSP for any deep link, and 404 for an unknown API or asset path', async () => {
    const anonymousApi = stack.api.withKey();
    const accept = 'text/html';

    const { status, headers, text } = await anonymousApi.get('/sagas/a%2Fb.json', { accept });

    expect([status, headers['cache-control']]).toEqual([200, 'no-store']);
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(headers['content-security-policy']).not.toContain('unsafe');
    expect(text).toContain('<div id="root">');
    for (const path of ['/api/nothing', '/assets/nothing.js'])
      expect((await anonymousApi.get(path, { accept })).status).toBe(404);
    expect((await anonymousApi.get('/nothing')).body.code).toBe('NOT_FOUND');
  });

  it.each(['br', 'gzip'])('serves scripts with %s encoding and immutable caching', async (encoding) => {
    const [scriptPath] = /\/assets\/[^"]+\.js/.exec((await stack.api.get('/')).text)!;

    const response = await fetch(stack.url + scriptPath, { headers: { 'accept-encoding': encoding } });

    expect(response.headers.get('content-encoding')).toBe(encoding);
    expect(response.headers.get('cache-control')).toContain('immutable');
    expect(await response.text()).toContain('Kiwi Fabric');
  });

  it('opens Bull Board with no cross-origin request', async () => {
    const boardPage = await browser.openPage(undefined, { httpCredentials: { username: 'me', password: ADMIN_KEY } });

    await boardPage.goto('/admin/queues');
    await boardPage.getByText('Kiwi Fabric').first().waitFor();
    await boardPage.context().close();

    expect(browser.pageErrors).toEqual([]);
  });
}
