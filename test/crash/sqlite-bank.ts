import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { waitUntil } from '../support/wait-until.ts';
import type { Bank } from './bank.ts';

const SCHEMA = `
  CREATE TABLE accounts (id integer PRIMARY KEY, balance int NOT NULL CHECK (balance >= 0));
  CREATE TABLE ledger (id integer PRIMARY KEY, transfer text NOT NULL, account int NOT NULL, amount int NOT NULL)`;

const READER_SCRIPT = `new (require('node:sqlite').DatabaseSync)(process.argv[1]).exec('SELECT * FROM accounts')`;

export async function startSqliteBank(): Promise<Bank> {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-sqlite-'));
  const path = join(directory, 'bank.db');
  const database = new DatabaseSync(path, { timeout: 10_000 });
  const selectRows = async (sql: string) => Array.from(database.prepare(sql).all(), (row) => ({ ...row }));
  database.exec(SCHEMA);

  /** Waits until a writer is blocked in its commit. Its PENDING lock then makes a read from a new process fail. */
  const waitUntilCommitting = () =>
    waitUntil(() =>
      expect(String(spawnSync(process.execPath, ['-e', READER_SCRIPT, path]).stderr)).toMatch(/is locked/),
    );

  /** Returns the ids of the node's child processes that have the database file open. */
  const listConnectionPids = () =>
    execFileSync('ps', ['-eww', '-o', 'pid=,args='], { encoding: 'utf8' })
      .split('\n')
      .filter((line) => line.includes(path))
      .map((line) => Number.parseInt(line));

  return {
    url: `sqlite://${path}`,
    async resetAccounts(accountCount, balance) {
      const values = Array.from({ length: accountCount }, (_, id) => `(${id}, ${balance})`);
      database.exec(`DELETE FROM accounts; DELETE FROM ledger; INSERT INTO accounts VALUES ${values.join()}`);
    },
    getBalances: async () =>
      (await selectRows('SELECT balance FROM accounts ORDER BY id')).map(({ balance }) => balance),
    getLedger: () => selectRows('SELECT transfer, account, amount FROM ledger ORDER BY id'),
    /**
     * An open read transaction blocks a writer at its commit, after the journal is written. SQLite cannot be blocked
     * earlier.
     */
    async stallTransactions() {
      database.exec('BEGIN; SELECT * FROM accounts');
      return { waitUntilBlocked: waitUntilCommitting, release: async () => database.exec('COMMIT') };
    },
    /** Kills the connection's process twice, because the driver reconnects once automatically. */
    async crash() {
      for (let killCount = 0; killCount < 2; killCount++) {
        await waitUntilCommitting();
        const killedPids = listConnectionPids();
        for (const pid of killedPids) process.kill(pid, 'SIGKILL');
        await waitUntil(() => expect(listConnectionPids().filter((pid) => killedPids.includes(pid))).toEqual([]));
      }
    },
    start: async () => undefined,
    async destroy() {
      database.close();
      await rm(directory, { recursive: true });
    },
  };
}
