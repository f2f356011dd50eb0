import 'reflect-metadata';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { getErrorMessage } from '#errors';
import { Settings } from '#runtime';
import { runServer } from '../../apps/server/serve.ts';
import { startMail } from './mail.ts';
import { startPayments } from './payments.ts';
import { startShop } from './shop.ts';
import { runTour } from './tour.ts';

const directory = mkdtempSync(join(tmpdir(), 'kiwi-demo-'));
process.on('exit', () => {
  // The databases are still running. Renaming the directory first stops them from adding files during the deletion.
  renameSync(directory, `${directory}-ended`);
  rmSync(`${directory}-ended`, { recursive: true, force: true });
});
// The demo's data is temporary, so there is no need to drain. Both databases exit with this process.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(0));

try {
  // DATABASE_URL and REDIS_URL are omitted, so that the demo never writes to a real installation.
  const settings = new Settings({
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith('KIWI_AI_'))),
    PORT: process.env.PORT,
    KIWI_API_KEY: process.env.KIWI_API_KEY || `kiwi_${randomBytes(16).toString('hex')}`,
    KIWI_LOG_LEVEL: process.env.KIWI_LOG_LEVEL || 'warn',
    KIWI_DATA_DIR: directory,
  });
  if (settings.port === 0) throw new Error('PORT must not be 0.');
  console.log("Starting Kiwi Fabric, a shop's database, and its payment and mail services…");
  const [shopUrl, paymentsUrl, mailUrl] = await Promise.all([
    startShop(join(directory, 'shop')),
    startPayments(),
    startMail(),
    runServer(settings),
  ]);
  await runTour({
    url: `http://${settings.host}:${settings.port}`,
    key: settings.apiKey!,
    shopUrl,
    paymentsUrl,
    mailUrl,
  });
} catch (error) {
  console.error(`The demo cannot run. ${getErrorMessage(error)}`);
  process.exit(1);
}
