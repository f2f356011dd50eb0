import type { Backend } from './backend.ts';

export const MAINTENANCE_INTERVAL_MS = 2_000;

// The thresholds are autovacuum's defaults, except that statistics are refreshed less often.
const LIST_DUE_COMMANDS_SQL = `
  SELECT format('VACUUM %s', oid::regclass) FROM pg_class
  WHERE relkind IN ('r', 'm', 't') AND relpersistence <> 't' AND (
    pg_stat_get_dead_tuples(oid) > 50 + 0.2 * reltuples
    OR pg_stat_get_ins_since_vacuum(oid) > 1000 + 0.2 * reltuples
    OR age(relfrozenxid) > 200000000 OR mxid_age(relminmxid) > 400000000)
  UNION ALL
  SELECT format('ANALYZE %s', oid::regclass) FROM pg_class
  WHERE relkind IN ('r', 'm') AND relpersistence <> 't' AND oid <> 'pg_statistic'::regclass
    AND pg_stat_get_mod_since_analyze(oid) > 50 + 0.5 * reltuples
  UNION ALL
  SELECT 'CHECKPOINT' FROM pg_control_checkpoint() WHERE pg_current_wal_lsn() - redo_lsn > pg_size_bytes('32MB')`;

/**
 * Runs the VACUUM, ANALYZE and CHECKPOINT commands that are due. Single-process PostgreSQL has no autovacuum or
 * checkpointer.
 */
export function runMaintenance(backend: Backend): void {
  backend.query('SELECT pg_stat_force_next_flush()');
  for (const command of backend.query(LIST_DUE_COMMANDS_SQL)) backend.query(command);
}
