import pg from 'pg';

export const COUNT_ACTIVE_SAGAS = `
  SELECT count(*)::int, min(saga_id) AS example FROM kiwi_sagas WHERE status IN ('running', 'compensating')`;

/** Without a limit, a slow machine would inject every fault before most sagas have started. */
const MAX_ACTIVE_SAGAS = 5000;
const POLL_INTERVAL_MS = 500;

/** Decides when each saga may be submitted: the fault plan must have reached it, and the backlog must have capacity. */
export function startAdmission(databaseUrl: string, countAcknowledged: () => number) {
  const pool = new pg.Pool({ connectionString: databaseUrl, max: 1 }).on('error', () => {});
  let scheduledCount = 0;
  let inactiveCount = 0;
  let limitChange = Promise.withResolvers<void>();

  function notifyCallers() {
    limitChange.resolve();
    limitChange = Promise.withResolvers();
  }

  async function updateInactiveCount() {
    const acknowledgedCount = countAcknowledged();
    const { rows } = await pool.query(COUNT_ACTIVE_SAGAS);
    inactiveCount = Math.max(inactiveCount, acknowledgedCount - rows[0].count);
    notifyCallers();
  }

  // The query fails while a fault has stopped the database.
  const timer = setInterval(() => void updateInactiveCount().catch(() => {}), POLL_INTERVAL_MS);
  return {
    getInactiveCount: () => inactiveCount,
    /** Allows the sagas whose index is below `count`. */
    scheduleSagas(count: number) {
      scheduledCount = count;
      notifyCallers();
    },
    async waitUntilAdmitted(index: number) {
      while (index >= Math.min(scheduledCount, inactiveCount + MAX_ACTIVE_SAGAS)) await limitChange.promise;
    },
    async [Symbol.asyncDispose]() {
      clearInterval(timer);
      await pool.end();
    },
  };
}
