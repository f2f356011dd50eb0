import { connectToMysql } from '../conformance/mysql.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startMariaDb } from '../support/mariadb-server.ts';
import type { Bank } from './bank.ts';

/** Builds a trigger that blocks each write while another session locks the row of the table `gate`. */
const buildGateTrigger = (name: string, event: string) =>
  `CREATE TRIGGER ${name} AFTER ${event} FOR EACH ROW SET @passed = (SELECT id FROM gate LOCK IN SHARE MODE)`;

const SCHEMA = `
  CREATE TABLE gate (id int PRIMARY KEY); INSERT INTO gate VALUES (1);
  CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL CHECK (balance >= 0));
  CREATE TABLE ledger (id int PRIMARY KEY AUTO_INCREMENT, transfer text NOT NULL, account int NOT NULL, amount int NOT NULL);
  ${buildGateTrigger('updated', 'UPDATE ON accounts')}; ${buildGateTrigger('inserted', 'INSERT ON ledger')}; ${buildGateTrigger('deleted', 'DELETE ON ledger')}`;

const BLOCKED_SESSIONS_SQL = `SELECT VARIABLE_VALUE + (
    SELECT count(*) FROM information_schema.PROCESSLIST WHERE STATE = 'Waiting for backup lock') AS waiting
  FROM information_schema.GLOBAL_STATUS WHERE VARIABLE_NAME = 'INNODB_ROW_LOCK_CURRENT_WAITS'`;

const STALL_SQL = {
  write: 'BEGIN; SELECT id FROM gate FOR UPDATE',
  commit: 'BACKUP STAGE START; BACKUP STAGE BLOCK_COMMIT',
};

export async function startMariaDbBank(): Promise<Bank> {
  const server = await startMariaDb();
  const url = await server.createDatabase();

  async function runQuery(sql: string) {
    const client = await connectToMysql(url);
    return client.query(sql).finally(() => client.close());
  }

  await runQuery(SCHEMA);
  return {
    url,
    async resetAccounts(accountCount, balance) {
      await runQuery(`DELETE FROM accounts; DELETE FROM ledger;
        INSERT INTO accounts SELECT seq, ${balance} FROM seq_0_to_${accountCount - 1}`);
    },
    getBalances: async () => (await runQuery('SELECT balance FROM accounts ORDER BY id')).map(({ balance }) => balance),
    getLedger: () => runQuery('SELECT transfer, account, amount FROM ledger ORDER BY id'),
    async stallTransactions(point) {
      const lockHolder = await connectToMysql(url);
      await lockHolder.query(STALL_SQL[point]);
      return {
        waitUntilBlocked: (sessionCount = 1) =>
          waitUntil(async () => {
            const [{ waiting }] = await runQuery(BLOCKED_SESSIONS_SQL);
            if (waiting < sessionCount) throw new Error(`${waiting} of ${sessionCount} sessions are waiting.`);
          }),
        release: () => lockHolder.close(),
      };
    },
    crash: server.crash,
    start: () => server.start(),
    destroy: () => server.destroy(),
  };
}
