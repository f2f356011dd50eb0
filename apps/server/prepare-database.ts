import { DataSource, MigrationExecutor } from 'typeorm';
import { getErrorMessage } from '#errors';
import { type DatabaseAddress, databaseClock, LOCK_CLASS, type SecretCipher, SettingError } from '#runtime';
import { checkSecretKeys } from '#database';
import { MIGRATIONS } from '../../migrations/index.ts';

/**
 * Migrates the database, checks the secret key and synchronizes `databaseClock`. An advisory lock serializes nodes that
 * start concurrently.
 */
export async function prepareDatabase(
  { poolOptions, isEmbedded }: DatabaseAddress,
  cipher: SecretCipher,
): Promise<void> {
  const database = new DataSource({
    type: 'postgres',
    extra: poolOptions,
    migrations: MIGRATIONS,
    migrationsTableName: 'kiwi_migrations',
  });
  await database.initialize().catch((error: unknown) => {
    throw new SettingError(`The database of DATABASE_URL cannot be reached: ${getErrorMessage(error)}`);
  });
  try {
    await database.transaction('READ COMMITTED', async ({ queryRunner }) => {
      await queryRunner!.query(`SELECT pg_advisory_xact_lock(${LOCK_CLASS})`);
      await new MigrationExecutor(database, queryRunner).executePendingMigrations();
      await checkSecretKeys(queryRunner!.manager, cipher);
    });
    if (!isEmbedded) await synchronizeDatabaseClock(database);
  } finally {
    await database.destroy();
  }
}

/** Retention tasks first run before the first heartbeat, and would otherwise use the node's system clock. */
async function synchronizeDatabaseClock(database: DataSource): Promise<void> {
  const sentAt = performance.now();
  const [{ timeMs }] = await database.query<[{ timeMs: number }]>(
    'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::float8 AS "timeMs"',
  );
  databaseClock.synchronize(timeMs, sentAt, performance.now());
}
