import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { waitUntil } from '../support/wait-until.ts';
import { startPostgres } from '../support/postgres-server.ts';
import type { Bank } from './bank.ts';

// The driver writes to `accounts` in a single statement, and to `ledger`, which has a trigger, in a transaction. Writes
// to both block in `pass_gate()` while another session holds advisory lock 1.
const SCHEMA = `
  CREATE FUNCTION pass_gate() RETURNS boolean LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END';
  CREATE TABLE accounts (id integer PRIMARY KEY, balance integer NOT NULL CHECK (balance >= 0), CHECK (pass_gate()));
  CREATE TABLE ledger (
    id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    transfer text NOT NULL, account integer NOT NULL, amount integer NOT NULL);
  CREATE FUNCTION after_write() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pass_gate(); RETURN NULL; END';
  CREATE TRIGGER gate AFTER INSERT OR DELETE ON ledger FOR EACH ROW EXECUTE FUNCTION after_write()`;

// A shared statement waits only 5 ms for a lock, and its steps then run separately.
const BLOCKED_SESSIONS_SQL = `pg_stat_activity
  WHERE wait_event_type = 'Lock' AND query NOT LIKE 'WITH input AS%' OR wait_event = 'SyncRep'`;

export async function startPostgresBank(): Promise<Bank> {
  const postgres = await startPostgres();
  const url = await postgres.createDatabase();

  async function connectClient() {
    const client = new pg.Client(url).on('error', () => {});
    await client.connect();
    return client;
  }

  async function runQuery(sql: string) {
    const client = await connectClient();
    return (await client.query(sql).finally(() => client.end())).rows;
  }

  const waitForBlockedSessions = (sessionCount = 1) =>
    waitUntil(async () => {
      const { length } = await runQuery(`SELECT FROM ${BLOCKED_SESSIONS_SQL}`);
      if (length < sessionCount) throw new Error(`${length} of ${sessionCount} sessions are waiting.`);
    });

  async function stallWrites() {
    const lockHolder = await connectClient();
    await lockHolder.query('SELECT pg_advisory_lock(1)');
    return () => lockHolder.end();
  }

  /**
   * Blocks commits by requiring a standby that does not exist. A blocked commit keeps its locks, is invisible to other
   * sessions, and completes even if its client disconnects.
   */
  async function stallCommits() {
    const setSynchronousStandby = async (name: string) => {
      await runQuery(`ALTER SYSTEM SET synchronous_standby_names = '${name}'`);
      await runQuery('SELECT pg_reload_conf()');
    };
    await setSynchronousStandby('absent');
    // The setting applies asynchronously, so commit probe transactions until one blocks.
    for (let hasWaited = false; !hasWaited;) {
      const probe = runQuery(`SELECT pg_logical_emit_message(true, 'probe', '')`).then(() => true);
      while (!(await Promise.race([probe, sleep(20)]))) {
        if ((await runQuery(`SELECT pg_cancel_backend(pid) FROM ${BLOCKED_SESSIONS_SQL}`)).length > 0) hasWaited = true;
      }
    }
    return () => setSynchronousStandby('');
  }

  await runQuery(SCHEMA);
  return {
    url,
    async resetAccounts(accountCount, balance) {
      await runQuery(`TRUNCATE accounts, ledger;
        INSERT INTO accounts SELECT id, ${balance} FROM generate_series(0, ${accountCount - 1}) id`);
    },
    getBalances: async () => (await runQuery('SELECT balance FROM accounts ORDER BY id')).map(({ balance }) => balance),
    getLedger: () => runQuery('SELECT transfer, account, amount FROM ledger ORDER BY id'),
    stallTransactions: async (point) => ({
      waitUntilBlocked: waitForBlockedSessions,
      release: await (point === 'write' ? stallWrites : stallCommits)(),
    }),
    crash: () => postgres.stop('immediate'),
    start: postgres.start,
    destroy: () => postgres.destroy(),
  };
}
