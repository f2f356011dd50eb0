import { readFileSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { createConnectionStringError } from './connection-string.ts';

export function parseServerAddress(
  settings: ReadonlyMap<string, string>,
  defaultPort: number,
): { host: string; port: number } {
  const address = settings.get('host');
  if (!address) throw createConnectionStringError('names no host');
  const [, host = address, portInHost] = /^([^:/]+):(\d+)$/.exec(address) ?? [];
  const port = Number(portInHost ?? settings.get('port') ?? defaultPort);
  if (!Number.isInteger(port) || port < 1 || port > 65_535)
    throw createConnectionStringError('has a port outside 1 to 65535');
  return { host, port };
}

/** Returns the TLS mode that `sslmode` or `ssl` selects, in lower case and without a hyphen (`verifyfull`). */
export function getSslMode(settings: ReadonlyMap<string, string>): string {
  const ssl = settings.get('ssl')?.toLowerCase();
  const defaultMode = settings.get('sslrootcert') === 'system' ? 'verify-full' : 'prefer';
  const impliedMode = ssl === undefined ? defaultMode : ssl === 'false' || ssl === '0' ? 'disable' : 'verify-full';
  return (settings.get('sslmode') ?? impliedMode).toLowerCase().replace('-', '');
}

/** Returns the TLS options for `mode`, which has libpq's meaning, or false if TLS is disabled. */
export function buildTlsOptions(mode: string, settings: ReadonlyMap<string, string>): ConnectionOptions | false {
  if (mode === 'disable') return false;
  const [ca, cert, key] = ['sslrootcert', 'sslcert', 'sslkey'].map((name) => {
    const path = settings.get(name);
    try {
      return path === undefined || path === 'system' ? undefined : readFileSync(path);
    } catch {
      throw createConnectionStringError(`names a file in ${name} that cannot be read`);
    }
  });
  const identity = { cert, key, passphrase: settings.get('sslpassword') };
  if (mode === 'verifyfull') return { ca, ...identity };
  if (mode === 'verifyca' && !ca) throw createConnectionStringError('needs sslrootcert for sslmode verify-ca');
  if (ca && (mode === 'verifyca' || mode === 'require'))
    return { ca, ...identity, checkServerIdentity: () => undefined };
  if (['allow', 'prefer', 'require', 'noverify'].includes(mode)) return { ...identity, rejectUnauthorized: false };
  throw createConnectionStringError(
    'has an unknown sslmode',
    'Use disable, prefer, require, verify-ca or verify-full.',
  );
}
