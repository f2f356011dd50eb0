import { randomUUID } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';

export interface PrivateAddress {
  path: string;
  url: string;
  /** The paths to delete when the server exits. */
  temporaryPaths: string[];
}

/** A socket path is limited to 103 bytes on macOS, which is also why the socket is not in the data directory. */
const MAX_TEMP_DIRECTORY_BYTES = 70;

/** Creates a socket address that other users cannot connect to, because the bridge does not authenticate clients. */
export function createPrivateAddress(): PrivateAddress {
  if (process.platform === 'win32') return buildAddress(`//./pipe/kiwi-${randomUUID()}`, []);
  const parentDirectory = Buffer.byteLength(tmpdir()) <= MAX_TEMP_DIRECTORY_BYTES ? tmpdir() : '/tmp';
  const socketDirectory = mkdtempSync(`${parentDirectory}/kiwi-socket-`);
  return buildAddress(socketDirectory, [socketDirectory]);
}

/** `pg` treats a `host` that starts with a slash as a directory, and connects to the socket `.s.PGSQL.<port>` in it. */
function buildAddress(host: string, temporaryPaths: string[]): PrivateAddress {
  const url = `postgres://postgres@localhost:5432/postgres?host=${encodeURIComponent(host)}`;
  return { path: `${host}/.s.PGSQL.5432`, url, temporaryPaths };
}
