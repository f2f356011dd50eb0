import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { waitUntil } from '../../support/wait-until.ts';
import { findFreePort } from '../../support/free-port.ts';
import { sendJson } from '../managed-process.ts';
import type { SagaEnvironment } from '../saga-environment.ts';
import { formatReference } from '../workload.ts';
import type { System } from './system.ts';

const PEERS_DIRECTORY = fileURLToPath(new URL('../peers', import.meta.url));

const createBodyBuilder: System['createBodyBuilder'] = (workload) => (requestNumber) =>
  JSON.stringify({
    workload: workload.name,
    reference: formatReference(requestNumber),
    ...workload.buildParameters(requestNumber),
  });

export function installPeers(): void {
  const getModifiedTime = (file: string) =>
    statSync(join(PEERS_DIRECTORY, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (getModifiedTime('node_modules/.package-lock.json') >= getModifiedTime('package-lock.json')) return;
  execFileSync('npm', ['ci'], { cwd: PEERS_DIRECTORY, stdio: 'inherit' });
}

export async function startDbos(environment: SagaEnvironment): Promise<System> {
  const { app, port } = await startApp(environment, 'dbos-app', { DATABASE_URL: environment.stateUrl });
  return { processes: [app], endpoint: { port, path: '/' }, createBodyBuilder };
}

/** Starts Restate. Its server checks for a new release at startup, so call this only without network access. */
export async function startRestate(environment: SagaEnvironment): Promise<System> {
  const { app, port: appPort } = await startApp(environment, 'restate-app', { RESTATE_LOGGING: 'ERROR' });
  const [port, adminPort] = [await findFreePort(), await findFreePort()];
  const server = await environment.startManagedProcess('restate', {
    command: [
      join(
        PEERS_DIRECTORY,
        `node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
      ),
      '--default-num-partitions=1',
      '--listen-mode=tcp',
      '--log-filter=error',
      `--base-dir=${join(environment.directory, 'restate')}`,
      `--bind-address=127.0.0.1:${await findFreePort()}`,
    ],
    env: {
      RESTATE_INGRESS__BIND_ADDRESS: `127.0.0.1:${port}`,
      RESTATE_ADMIN__BIND_ADDRESS: `127.0.0.1:${adminPort}`,
      RESTATE_DISABLE_TELEMETRY: 'true',
      // Disables the journal retention and statistics that Restate has by default. Its log is still flushed to disk.
      RESTATE_DEFAULT_JOURNAL_RETENTION: '0s',
      RESTATE_DISABLE_PROMETHEUS: 'true',
      RESTATE_ROCKSDB_DISABLE_STATISTICS: 'true',
      RESTATE_ROCKSDB_PERF_LEVEL: 'disable',
    },
    port,
  });
  await waitUntil(() =>
    sendJson('POST', `http://127.0.0.1:${adminPort}/deployments`, { uri: `http://127.0.0.1:${appPort}` }),
  );
  return { processes: [server, app], endpoint: { port, path: '/sagas/run' }, createBodyBuilder };
}

async function startApp(environment: SagaEnvironment, name: string, env: Record<string, string>) {
  const port = await findFreePort();
  const app = await environment.startManagedProcess(name, {
    command: [process.execPath, '--max-semi-space-size=64', join(PEERS_DIRECTORY, `${name}.js`)],
    env: {
      PORT: port,
      SERVICE_URL: environment.serviceUrl,
      SHOP_URL: environment.shopUrl,
      BILLING_URL: environment.billingUrl,
      PAYMENTS_URL: environment.paymentsUrl,
      NODE_EXTRA_CA_CERTS: environment.certificatePath,
      NODE_ENV: 'production',
      ...env,
    },
    port,
  });
  return { app, port };
}
