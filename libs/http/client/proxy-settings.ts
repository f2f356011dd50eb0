import { BlockList, isIP } from 'node:net';

export interface ProxySettings {
  readonly httpProxy?: string;
  readonly httpsProxy: string;
  /** The entries of `NO_PROXY`. */
  readonly noProxy: readonly string[];
}

/**
 * Reads `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`; the lower-case name takes precedence. Returns undefined if no proxy
 * is set. Throws for an invalid URL, and omits it from the message because it may contain a password.
 */
export function readProxySettings(environment: NodeJS.ProcessEnv = process.env): ProxySettings | undefined {
  const readVariable = (name: string): string => (environment[name.toLowerCase()] || environment[name] || '').trim();
  const readUrl = (name: string): string | undefined => {
    const text = readVariable(name);
    if (text === '') return undefined;
    const url = URL.parse(text.includes('://') ? text : `http://${text}`);
    if (url && /^https?:$/.test(url.protocol)) return url.href;
    throw new Error(`${name} is not an http:// or https:// URL`);
  };
  const httpProxy = readUrl('HTTP_PROXY');
  const httpsProxy = readUrl('HTTPS_PROXY') ?? httpProxy;
  if (httpsProxy === undefined) return undefined;
  return {
    httpProxy,
    httpsProxy,
    noProxy: readVariable('NO_PROXY')
      .split(/[,\s]+/)
      .filter(Boolean),
  };
}

/** Whether a URL's `hostname` is an IP address in a CIDR entry of `NO_PROXY`. Neither undici nor Node matches those. */
export function isInNoProxySubnet(hostname: string, { noProxy }: ProxySettings): boolean {
  const address = hostname.replace(/^\[|\]$/g, '');
  const ipVersion = isIP(address);
  if (ipVersion === 0) return false;
  const [family, maxPrefixLength] = ipVersion === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const subnets = new BlockList();
  for (const entry of noProxy) {
    const [, network = '', prefixLength] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
    if (isIP(network) === ipVersion && Number(prefixLength) <= maxPrefixLength) {
      subnets.addSubnet(network, Number(prefixLength), family);
    }
  }
  return subnets.check(address, family);
}

/** Returns the `proxyEnv` option of Node's HTTP agents, with which they route requests as undici does. */
export function toProxyEnv({ httpProxy, httpsProxy, noProxy }: ProxySettings): NodeJS.ProcessEnv {
  // Node matches subdomains only for an entry with a leading dot.
  const entries = noProxy.flatMap((entry) => (/^[.*]/.test(entry) ? [entry] : [entry, `.${entry}`]));
  return { HTTP_PROXY: httpProxy, HTTPS_PROXY: httpsProxy, NO_PROXY: entries.join(',') };
}
