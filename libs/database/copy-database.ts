import type pg from 'pg';
import type { DatabaseAddress } from '#runtime';

// Ordered by creation, so that a table follows the tables that its foreign keys reference.
const LIST_TABLES_SQL = `
  SELECT relname AS name FROM pg_class
  WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace AND relname LIKE 'kiwi\\_%'
    AND relname NOT IN ('kiwi_migrations', 'kiwi_saga_receipts')
  ORDER BY oid`;

/** The tables that migrations and start-up checks fill, which have rows even in an unused database. */
const SEEDED_TABLES = ['kiwi_catalog_version', 'kiwi_secret_key_check'];
const MAX_BATCH_ROWS = 1000;
const TARGET_BATCH_CHARACTERS = 4 * 1024 * 1024;

/**
 * Copies all of Kiwi Fabric's state into an unused database in one transaction, and returns each table's row count.
 * Both databases must be migrated, and no node may be running on either. Jobs are not copied: the recovery sweeper
 * enqueues them again.
 */
export async function copyDatabase(source: DatabaseAddress, target: DatabaseAddress): Promise<Map<string, number>> {
  const [sourceClient, targetClient] = [source.createClient(), target.createClient()];
  try {
    // A connection error also rejects the pending query, so the error event is ignored.
    for (const client of [sourceClient, targetClient]) await client.on('error', () => {}).connect();
    for (const client of [sourceClient, targetClient])
      await client.query("BEGIN; SET LOCAL DateStyle = 'ISO'; SET LOCAL idle_in_transaction_session_timeout = 0");
    const rowCounts = new Map<string, number>();
    for (const { name } of (await sourceClient.query<{ name: string }>(LIST_TABLES_SQL)).rows) {
      await targetClient.query(`LOCK TABLE ${name}`);
      const { rowCount } = await targetClient.query(
        SEEDED_TABLES.includes(name) ? `DELETE FROM ${name}` : `TABLE ${name} LIMIT 1`,
      );
      if (rowCount !== 0 && !SEEDED_TABLES.includes(name)) {
        throw new Error(
          `The database of DATABASE_URL has been used: table ${name} has rows. Set DATABASE_URL to an empty database.`,
        );
      }
      rowCounts.set(name, await copyRows(name, sourceClient, targetClient));
    }
    const [writeOrder] = (await sourceClient.query<{ last_value: string }>('SELECT last_value FROM kiwi_write_order'))
      .rows;
    await targetClient.query("SELECT setval('kiwi_write_order', $1)", [writeOrder!.last_value]);
    await targetClient.query(`UPDATE kiwi_nodes SET is_dead = true;
      SELECT setval(pg_get_serial_sequence('kiwi_audit_entries', 'id'), max(id)) FROM kiwi_audit_entries;
      SELECT setval(pg_get_serial_sequence('kiwi_nodes', 'id'), max(id)) FROM kiwi_nodes; COMMIT`);
    return rowCounts;
  } finally {
    await Promise.all([sourceClient.end(), targetClient.end()]);
  }
}

/**
 * Copies the rows of `table` in PostgreSQL's text format and returns the row count. The batch size adapts to the size
 * of the rows.
 */
async function copyRows(table: string, sourceClient: pg.Client, targetClient: pg.Client): Promise<number> {
  await sourceClient.query(`DECLARE copied CURSOR FOR SELECT source_row::text AS text FROM ${table} source_row`);
  let rowCount = 0;
  for (let batchSize = 1; ;) {
    const rowTexts = (await sourceClient.query<{ text: string }>(`FETCH ${batchSize} FROM copied`)).rows.map(
      ({ text }) => text,
    );
    if (rowTexts.length === 0) break;
    await targetClient.query(`INSERT INTO ${table} OVERRIDING SYSTEM VALUE SELECT * FROM unnest($1::${table}[])`, [
      rowTexts,
    ]);
    rowCount += rowTexts.length;
    const isLarge = rowTexts.reduce((length, text) => length + text.length, 0) > TARGET_BATCH_CHARACTERS;
    batchSize = isLarge ? Math.ceil(batchSize / 2) : Math.min(2 * batchSize, MAX_BATCH_ROWS);
  }
  await sourceClient.query('CLOSE copied');
  return rowCount;
}
