import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findFreePort } from '../../support/free-port.ts';
import { sendJson } from '../managed-process.ts';
import type { SagaEnvironment } from '../saga-environment.ts';
import { formatReference, REFERENCE_PLACEHOLDER, type Workload } from '../workload.ts';
import { WORKLOADS } from '../workloads.ts';
import type { System } from './system.ts';

const CURRENT_CHECKOUT_DIRECTORY = fileURLToPath(new URL('../../..', import.meta.url));
export const API_KEY = 'the-benchmark-key-that-guards-nothing';
const headers = { authorization: `Bearer ${API_KEY}` };

export interface KiwiOptions {
  /** Leaves DATABASE_URL and REDIS_URL unset. The workloads' databases stay on the real PostgreSQL. */
  embedded?: boolean;
  /** The directory in which Node writes a CPU profile when the server stops. */
  profileDirectory?: string;
  /** The built checkout whose server to start. By default, this one. */
  checkoutDirectory?: string;
}

/** Starts the built server with default settings, and registers the sources of `environment` and the definitions. */
export async function startKiwi(
  environment: SagaEnvironment,
  { embedded, profileDirectory, checkoutDirectory = CURRENT_CHECKOUT_DIRECTORY }: KiwiOptions = {},
): Promise<System> {
  const port = await findFreePort();
  const startServer = () =>
    environment.startManagedProcess('kiwi', {
      command: [
        process.execPath,
        ...(profileDirectory ? ['--cpu-prof', `--cpu-prof-dir=${profileDirectory}`] : []),
        resolve(checkoutDirectory, 'dist/apps/server/start.cjs'),
      ],
      env: {
        PORT: port,
        KIWI_API_KEY: API_KEY,
        KIWI_SECRET_KEY: 'the-benchmark-secret-that-guards-nothing',
        KIWI_DATA_DIR: join(environment.directory, 'kiwi'),
        NODE_EXTRA_CA_CERTS: environment.certificatePath,
        ...(embedded ? {} : { DATABASE_URL: environment.stateUrl, REDIS_URL: environment.redis.url }),
      },
      port,
    });
  const processes = [await startServer()];

  const apiUrl = `http://127.0.0.1:${port}/api`;
  for (const [name, type, connectionStringTemplate] of [
    ['service', 'Rest', environment.serviceUrl],
    ['payments', 'Rest', environment.paymentsUrl],
    ['shop', 'Rdbms', environment.shopUrl],
    ['billing', 'Rdbms', environment.billingUrl],
  ]) {
    await sendJson('POST', `${apiUrl}/datasources`, { name, type, connectionStringTemplate }, headers);
    if (type === 'Rdbms') await sendJson('POST', `${apiUrl}/datasources/${name}/discover`, { register: true }, headers);
  }
  for (const { name, steps, isDefinition } of WORKLOADS)
    if (isDefinition) await sendJson('PUT', `${apiUrl}/saga-definitions/${name}`, { steps }, headers);

  const restart = async () => {
    await processes[0]!.stop('SIGKILL');
    processes[0] = await startServer();
  };
  return { processes, restart, endpoint: { port, path: '/api/sagas', headers }, createBodyBuilder };
}

function createBodyBuilder(workload: Workload): (requestNumber: number) => string {
  const sagaJson = workload.isDefinition
    ? `"definition":"${workload.name}"`
    : `"steps":${JSON.stringify(workload.steps)}`;
  const sagaJsonParts = sagaJson.split(REFERENCE_PLACEHOLDER);
  return (requestNumber) =>
    `{"parameters":${JSON.stringify(workload.buildParameters(requestNumber))},${sagaJsonParts.join(formatReference(requestNumber))}}`;
}
