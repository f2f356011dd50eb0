// Moves the embedded database of KIWI_DATA_DIR to the server of DATABASE_URL. docs/operations.md has the steps.
import 'reflect-metadata';
import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { startEmbeddedPostgres } from '#database/embedded';
import { getErrorMessage } from '#errors';
import { SettingError, Settings } from '#runtime';
import { copyDatabase } from '#database';
import { createEmbeddedAddress, resolveServerAddress } from './database-address.ts';
import { prepareDatabase } from './prepare-database.ts';
import { createSecretCipher } from './secret-key.ts';

async function moveDatabase(settings: Settings): Promise<void> {
  const directory = resolve(join(settings.dataDir, 'postgres'));
  if (!settings.databaseUrl) throw new SettingError('Set DATABASE_URL to the database to move to.');
  if (!existsSync(directory))
    throw new SettingError(`There is no embedded database in ${directory}. Set KIWI_DATA_DIR.`);
  const cipher = await createSecretCipher(settings);
  // Fails while a node is using the embedded database.
  const embeddedDatabase = await startEmbeddedPostgres(directory);
  try {
    const source = createEmbeddedAddress(embeddedDatabase.url);
    const target = await resolveServerAddress(settings.databaseUrl);
    for (const address of [source, target]) await prepareDatabase(address, cipher);
    for (const [table, rowCount] of await copyDatabase(source, target)) console.log(`${table}: ${rowCount}`);
  } finally {
    await embeddedDatabase.stop();
  }
  // Renamed because a node that started on the old database by mistake would run its unfinished sagas a second time.
  const backupDirectory = `${directory}-moved-${Date.now()}`;
  await rename(directory, backupDirectory);
  console.log(`Moved. Start Kiwi Fabric with this DATABASE_URL. The old database is now in ${backupDirectory}.`);
}

try {
  await moveDatabase(new Settings(process.env));
} catch (error) {
  console.error(`The move failed. ${getErrorMessage(error)}`);
  process.exit(error instanceof SettingError ? 2 : 1);
}
