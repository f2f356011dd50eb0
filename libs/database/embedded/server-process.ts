import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { exitWithParent } from '#runtime/child-process';
import { Backend } from './backend.ts';
import { Bridge } from './bridge.ts';
import { ensureDataDirectory } from './data-directory.ts';
import { lockWorkingDirectory } from './directory-lock.ts';
import { runMaintenance, MAINTENANCE_INTERVAL_MS } from './maintenance.ts';
import type { PrivateAddress } from './private-address.ts';

export type StartReport = { error?: string };

async function startServer(directory: string, address: PrivateAddress): Promise<void> {
  exitWithParent(address.temporaryPaths);

  process.chdir(directory);
  const releaseLock = await lockWorkingDirectory();
  process.on('exit', releaseLock);
  const backend = await Backend.open(await ensureDataDirectory(directory));
  const bridge = new Bridge(backend);
  const server = createServer((socket) => bridge.accept(socket));
  // A process that was killed leaves its socket behind.
  if (process.platform !== 'win32') rmSync(address.path, { force: true });
  await once(server.listen(address.path), 'listening');

  const maintenanceTimer = setInterval(() => bridge.scheduleMaintenance(runMaintenance), MAINTENANCE_INTERVAL_MS);
  process.once('message', () => {
    clearInterval(maintenanceTimer);
    server.close();
    bridge.close();
    void backend.close().then(() => process.exit(0));
  });
}

try {
  await startServer(process.argv[2]!, JSON.parse(process.argv[3]!) as PrivateAddress);
  process.send!({} satisfies StartReport);
} catch (error) {
  process.send!({ error: (error as Error).message } satisfies StartReport, () => process.exit(1));
}
