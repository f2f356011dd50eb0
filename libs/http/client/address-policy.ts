import { lookup } from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';
import { LRUCache } from 'lru-cache';

const HOST_CHECK_TTL_MS = 30_000;
const MAX_CHECKED_HOSTS = 1000;

const blockedSubnets = new BlockList();
// BlockList matches the IPv4-mapped form of an IPv4 range too.
blockedSubnets.addSubnet('169.254.0.0', 16, 'ipv4');
blockedSubnets.addSubnet('fe80::', 10, 'ipv6');
// The IPv4 range behind a NAT64 gateway, and the IPv6 address that one cloud gives its link-local metadata service.
blockedSubnets.addSubnet('64:ff9b::169.254.0.0', 112, 'ipv6');
blockedSubnets.addSubnet('fd00:ec2::', 32, 'ipv6');

export class BlockedAddressError extends Error {
  constructor(host: string) {
    super(`${host} is a link-local address, which is never called`);
  }
}

/**
 * Whether `host`, an IP address or a URL's hostname, is a blocked address. A DNS name passes, and is checked when it is
 * resolved.
 */
export function isBlockedHost(host: string): boolean {
  const address = host.replace(/^\[|\]$|%.*/g, '');
  const family = isIP(address);
  return family !== 0 && blockedSubnets.check(address, family === 4 ? 'ipv4' : 'ipv6');
}

/**
 * Wraps `resolve` so that it fails for a blocked address. The socket then connects to exactly the addresses that were
 * checked.
 */
export function createGuardedLookup(resolve: LookupFunction = lookup): LookupFunction {
  return (hostname, options, callback) =>
    resolve(hostname, options, (error, resolvedAddresses, family) => {
      const addresses = error
        ? []
        : typeof resolvedAddresses === 'string'
          ? [resolvedAddresses]
          : resolvedAddresses.map(({ address }) => address);
      callback(addresses.some(isBlockedHost) ? new BlockedAddressError(hostname) : error, resolvedAddresses, family);
    });
}

/**
 * Returns the policy check for requests whose `hostname` a proxy resolves. It rejects with `BlockedAddressError` for a
 * blocked address, or a name that resolves to one locally. A name that only the proxy can resolve passes.
 */
export function createProxiedHostCheck(resolve: LookupFunction = lookup): (hostname: string) => Promise<void> {
  const lookupHost = createGuardedLookup(resolve);
  const isBlockedByName = new LRUCache<string, boolean>({
    max: MAX_CHECKED_HOSTS,
    ttl: HOST_CHECK_TTL_MS,
    // Behind a proxy the local resolver may time out, so only a name's first request waits for it.
    allowStale: true,
    ignoreFetchAbort: true,
    fetchMethod: (hostname) =>
      new Promise((resolveCheck) =>
        lookupHost(hostname, { all: true }, (error) => resolveCheck(error instanceof BlockedAddressError)),
      ),
  });
  return async (hostname) => {
    const isAddress = hostname.startsWith('[') || isIP(hostname) !== 0;
    const isBlocked = isAddress ? isBlockedHost(hostname) : await isBlockedByName.fetch(hostname);
    if (isBlocked) throw new BlockedAddressError(hostname);
  };
}
