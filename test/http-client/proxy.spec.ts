import { createDispatch } from '../../libs/http/client/dispatcher.ts';
import { BlockedAddressError } from '../../libs/http/client/address-policy.ts';
import { readProxySettings, toProxyEnv } from '../../libs/http/client/proxy-settings.ts';
import { sendOnce } from '../../libs/http/client/send.ts';
import { type HttpProxy, startHttpProxy } from '../support/http-proxy.ts';
import { type Service, startService } from '../support/service.ts';

let service: Service;
let proxy: HttpProxy;
beforeEach(async () => ([service, proxy] = await Promise.all([startService(), startHttpProxy()])));
afterEach(() => Promise.all([service.close(), proxy.close()]));

function postCharge(environment: NodeJS.ProcessEnv, checkHost?: (hostname: string) => Promise<void>) {
  const request = {
    path: '/charges?a=1',
    method: 'POST',
    headers: {},
    body: '{}',
    timeoutMs: 30_000,
    maxResponseBytes: 100,
  };
  return sendOnce({ ...request, origin: service.url }, createDispatch(readProxySettings(environment), checkHost));
}

it.each([
  ['HTTP_PROXY', () => ({ HTTP_PROXY: proxy.url })],
  ['http_proxy without a scheme', () => ({ http_proxy: proxy.url.replace('http://', '') })],
  [
    'HTTP_PROXY when NO_PROXY lists other hosts',
    () => ({ HTTP_PROXY: proxy.url, NO_PROXY: 'a.example,10.0.0.0/8,::1/128' }),
  ],
])('sends a request through %s', async (_title, getEnvironment) => {
  expect(await postCharge(getEnvironment())).toMatchObject({ kind: 'response', status: 200 });

  expect(proxy.requestLines).toEqual([`POST ${service.url}/charges?a=1`]);
  expect(service.calls).toMatchObject([{ body: '{}', headers: { host: new URL(service.url).host } }]);
});

it.each(['127.0.0.1', 'a.example, 127.0.0.0/8', '*'])('bypasses the proxy when NO_PROXY is %s', async (NO_PROXY) => {
  expect(await postCharge({ HTTP_PROXY: proxy.url, NO_PROXY })).toMatchObject({ status: 200 });

  expect(proxy.requestLines).toEqual([]);
});

it('does not send an http:// request through HTTPS_PROXY', async () => {
  expect(await postCharge({ HTTPS_PROXY: proxy.url })).toMatchObject({ status: 200 });

  expect(proxy.requestLines).toEqual([]);
});

it('reports a request that the proxy rejects with 407 as not sent', async () => {
  expect(await postCharge({ HTTP_PROXY: proxy.host })).toEqual({
    kind: 'not_sent',
    reason: expect.stringContaining('407'),
  });

  expect(service.calls).toEqual([]);
});

it('sends nothing to the proxy for a host that the address policy rejects', async () => {
  const rejectHost = (hostname: string) => Promise.reject(new BlockedAddressError(hostname));

  expect(await postCharge({ HTTP_PROXY: proxy.url }, rejectHost)).toMatchObject({ kind: 'blocked' });

  expect(proxy.requestLines).toEqual([]);
});

it('rejects an unsupported proxy URL without repeating it', () => {
  expect(() => readProxySettings({ https_proxy: 'ftp://kiwi:secret@127.0.0.1' })).toThrow(
    /^HTTPS_PROXY is not an http:\/\/ or https:\/\/ URL$/,
  );
});

it("makes Node's agents match the subdomains of a NO_PROXY entry", () => {
  const settings = readProxySettings({ HTTP_PROXY: proxy.url, NO_PROXY: 'a.example .b.example' })!;

  expect(toProxyEnv(settings).NO_PROXY).toBe('a.example,.a.example,.b.example');
});
