import { execFileSync } from 'node:child_process';
import { chownSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** Writes a self-signed certificate and its key into `directory`. The key file gets the directory's owner. */
export function createCertificate(directory: string, hostName: string) {
  const [keyPath, certificatePath] = [join(directory, 'server.key'), join(directory, 'server.crt')];
  const request = `req -x509 -nodes -newkey rsa:2048 -subj /CN=${hostName} -addext subjectAltName=DNS:${hostName}`;
  execFileSync('openssl', [...request.split(' '), '-keyout', keyPath, '-out', certificatePath], { stdio: 'ignore' });
  const { uid, gid } = statSync(directory);
  chownSync(keyPath, uid, gid);
  return { keyPath, certificatePath };
}
