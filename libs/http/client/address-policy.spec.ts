import { createProxiedHostCheck, createGuardedLookup, isBlockedHost, BlockedAddressError } from './address-policy.ts';

it.each(['169.254.0.1', '169.254.255.254', '[fe80::1]', 'fe80::1%eth0', '[::ffff:a9fe:1]', '[64:ff9b::a9fe:1]'])(
  'blocks %s',
  (host) => {
    expect(isBlockedHost(host)).toBe(true);
  },
);

it.each(['127.0.0.1', '169.253.0.1', '10.0.0.1', '[::1]', 'payments.example'])('allows %s', (host) => {
  expect(isBlockedHost(host)).toBe(false);
});

it.each([
  ['169.254.0.1', expect.any(BlockedAddressError)],
  [
    [
      { address: '127.0.0.1', family: 4 },
      { address: 'fe80::1', family: 6 },
    ],
    expect.any(BlockedAddressError),
  ],
  [[{ address: '127.0.0.1', family: 4 }], null],
])('checks a host name by its resolved addresses: %j', async (addresses, expected) => {
  const lookup = createGuardedLookup((_name, _options, callback) => callback(null, addresses));

  expect(await new Promise((resolve) => lookup('payments.example', {}, resolve))).toEqual(expected);
});

describe('the check of a host that a proxy resolves', () => {
  const checkHost = createProxiedHostCheck((name, _options, callback) => {
    const address = { 'blocked.example': '169.254.0.1', 'allowed.example': '10.0.0.1' }[name];
    callback(address ? null : new Error('ENOTFOUND'), address ? [{ address, family: 4 }] : []);
  });

  it.each(['169.254.0.1', '[fe80::1]', 'blocked.example'])('rejects %s', async (hostname) => {
    await expect(checkHost(hostname)).rejects.toThrow(BlockedAddressError);
  });

  it.each(['10.0.0.1', '[::1]', 'allowed.example', 'unresolved.example'])('allows %s', async (hostname) => {
    await expect(checkHost(hostname)).resolves.toBeUndefined();
  });
});
