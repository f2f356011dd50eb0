import { createNamedStatement } from './batch.ts';
import type { PostgresSession } from './session.ts';

// An assigned transaction ID does not prove a write, because claiming the receipt has already assigned one. The count
// includes the system catalogs.
const COUNT_SQL = `SELECT sum(
    pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid))
  FROM pg_catalog.pg_class WHERE relkind IN ('r', 'm') AND current_setting('track_counts')::boolean`;

const COUNT_STATEMENT = createNamedStatement(COUNT_SQL);
// Writes to sequences and foreign tables are not counted, but they acquire a lock that reveals them.
const COUNT_UNLESS_LOCKED = createNamedStatement(`${COUNT_SQL} AND NOT EXISTS (
  SELECT FROM pg_catalog.pg_locks JOIN pg_catalog.pg_class locked ON locked.oid = relation
  WHERE pid = pg_backend_pid() AND locked.relkind IN ('S', 'f') AND mode <> 'AccessShareLock')`);

/** Returns a count that increases with each row that the session writes, or null if that count may miss a write. */
export async function countWrites(session: PostgresSession, isAfterSql: boolean): Promise<string | null> {
  return (await session.queryValue(isAfterSql ? COUNT_UNLESS_LOCKED : COUNT_STATEMENT)) ?? null;
}
