import { Agent, buildConnector, type Dispatcher, EnvHttpProxyAgent, Pool } from 'undici';
import { createProxiedHostCheck, createGuardedLookup, isBlockedHost, BlockedAddressError } from './address-policy.ts';
import { KeepAliveAgent } from './keep-alive-agent.ts';
import { isInNoProxySubnet, type ProxySettings } from './proxy-settings.ts';

export type Dispatch = (
  options: Dispatcher.DispatchOptions & { readonly origin: string },
  handler: Dispatcher.DispatchHandler,
) => void;

const POOL_OPTIONS = {
  // HTTP/2 requests share a connection, and its loss would put them all in doubt.
  allowH2: false,
  // A request that races with a server closing an idle socket has an unknown outcome. So sockets are closed well before
  // the usual server timeouts, and two seconds before the timeout that a server announces.
  keepAliveTimeout: 500,
  keepAliveTimeoutThreshold: 2000,
  headersTimeout: 0,
  bodyTimeout: 0,
};

/** Five seconds is the shortest common server timeout that is worth using, and the margin is again two seconds. */
const TLS_KEEP_ALIVE_TIMEOUTS = { probeMs: 4500, extendedTimeoutMs: 2500 };

const connectSocket = buildConnector({ lookup: createGuardedLookup(), allowH2: false });

const connect: buildConnector.connector = (options, callback) =>
  isBlockedHost(options.hostname)
    ? callback(new BlockedAddressError(options.hostname), null)
    : connectSocket(options, callback);

/** Returns a function that dispatches a request under the address policy, through `proxy` where it applies. */
export function createDispatch(proxy: ProxySettings | undefined, checkHost = createProxiedHostCheck()): Dispatch {
  const plainAgent = new Agent({ ...POOL_OPTIONS, connect });
  // Only a TLS handshake costs enough to keep a connection for longer.
  const tlsAgent = new KeepAliveAgent({ ...POOL_OPTIONS, connect }, TLS_KEEP_ALIVE_TIMEOUTS);
  const getDirectAgent = (origin: string): Agent | KeepAliveAgent =>
    origin.startsWith('https:') ? tlsAgent : plainAgent;
  if (!proxy) return (options, handler) => void getDirectAgent(options.origin).dispatch(options, handler);

  const proxyAgent = new EnvHttpProxyAgent({
    ...POOL_OPTIONS,
    // Applies only to hosts that bypass the proxy.
    connect,
    // undici passes no pool options to the pool that forwards http:// requests.
    factory: (origin, options) => new Pool(origin, { ...options, ...POOL_OPTIONS }),
    httpProxy: proxy.httpProxy ?? '',
    httpsProxy: proxy.httpsProxy,
    noProxy: proxy.noProxy.join(','),
  });
  const selectAgent = async (origin: string): Promise<Dispatcher | KeepAliveAgent> => {
    const { hostname } = new URL(origin);
    await checkHost(hostname);
    return isInNoProxySubnet(hostname, proxy) ? getDirectAgent(origin) : proxyAgent;
  };
  return (options, handler) =>
    void selectAgent(options.origin)
      .then((agent) => agent.dispatch(options, handler))
      .catch((error: Error) => handler.onResponseError?.(undefined as never, error));
}
