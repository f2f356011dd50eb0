// Lookups by key that start in the same event loop iteration share one round trip, as the `query` steps of the sagas in
// one commit do.
import type { Predicate, TableSchema } from '#connector';
import { Batcher } from '#runtime';
import { createNamedStatement, type Statement } from './batch.ts';
import type { CopyRead, ReadLocker } from './read-locks.ts';
import type { PostgresSession } from './session.ts';
import { FAILURE_BACKOFF_MS, MAX_GROUP_SIZE } from './transaction-batcher.ts';

/** A lookup that waits for a lock, or that no index serves, must not delay the rest of its group. */
const SET_LOOKUP_TIMEOUT = createNamedStatement(`SELECT set_config('statement_timeout', '25', true)`);

/** The result rows of a lookup, each as a line of CSV. */
type CsvRows = Buffer[];
interface Lookup extends CopyRead {
  readonly copySql: string;
}
type GroupSession = (operation: (session: PostgresSession) => Promise<unknown>) => Promise<unknown>;

/** Whether `filters` select at most one row of `table`, by requiring a value of each column of a unique key. */
export function isKeyLookup({ uniqueKeys = [] }: TableSchema, filters: readonly Predicate[]): boolean {
  const hasValue = (name: string): boolean =>
    filters.some((filter) => filter.kind === 'compare' && filter.operator === '=' && filter.column.name === name);
  return uniqueKeys.some((key) => key.every(hasValue));
}

export class SharedLookups {
  // The results are promises, so that a group does not wait for the previous group's round trip.
  private readonly batcher = new Batcher(
    async (lookups: Lookup[]) => {
      const groupRows = this.readGroup(lookups);
      return lookups.map(async (_lookup, index) => (await groupRows)[index]);
    },
    { maxItems: MAX_GROUP_SIZE },
  );
  private pausedUntil = 0;

  constructor(
    private readonly withGroupSession: GroupSession,
    private readonly readSettings: Statement,
    private readonly locker: ReadLocker,
  ) {}

  /** Resolves to undefined if the lookup was alone or its group failed. The caller then runs it separately. */
  async readRows(lookup: Lookup): Promise<CsvRows | undefined> {
    return performance.now() < this.pausedUntil ? undefined : this.batcher.add(lookup);
  }

  private async readGroup(lookups: readonly Lookup[]): Promise<CsvRows[]> {
    if (lookups.length === 1) return [];
    const groupRows = lookups.map((): CsvRows => []);
    const lockStatements = this.locker.buildLockStatements(lookups);
    const statements = lookups.map(({ copySql }, index) => ({
      text: copySql,
      onCopyData: (row: Buffer) => void groupRows[index]!.push(Buffer.from(row)),
    }));
    try {
      await this.withGroupSession((session) => {
        session.queue(this.readSettings, SET_LOOKUP_TIMEOUT, ...lockStatements, ...statements.slice(0, -1));
        return session.query(statements.at(-1)!);
      });
      return groupRows;
    } catch {
      this.pausedUntil = performance.now() + FAILURE_BACKOFF_MS;
      return [];
    }
  }
}
