import { Injectable } from '@nestjs/common';
import pg, { type PoolClient, type QueryConfig } from 'pg';
import { DataSource, type QueryRunner } from 'typeorm';
import { Batcher, isOutage } from '#runtime';
import { type LogAppend, buildCommitStatement, type SagaCreation } from './commit-statement.ts';
import { Membership } from './membership.ts';
import { SagaNotifications } from './saga-notifications.ts';

type Write = SagaCreation | LogAppend;
type CommitRow = [writtenIds: string | null, grantedIds?: string | null];

// A prepared statement keeps the plan that it got when the tables were empty, so sequential scans are disabled. That
// inflates cost estimates, which must not trigger JIT compilation.
const SESSION_SETTINGS = 'SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan';

/** Makes the pending writes of all sagas durable together, in one statement. */
@Injectable()
export class GroupCommit {
  private readonly batcher = new Batcher<Write, boolean>((writes) => this.commitBatch(writes), {
    maxItems: 500,
    maxSize: 4 * 1024 * 1024,
    getSize: (write) =>
      'entry' in write ? write.entry.length : write.initialEntry.length + (write.claimEntry?.length ?? 0),
    // The statement reports its writes by id. A creation that is retried after a lost reply can meet an append to its saga.
    getKey: ({ id }) => id,
    // Only an error from the server proves that the batch did not commit.
    isItemError: (error) => error instanceof pg.DatabaseError && !isOutage(error),
  });
  private session?: { runner: QueryRunner; client: PoolClient };

  constructor(
    private readonly database: DataSource,
    private readonly membership: Membership,
    private readonly notifications: SagaNotifications,
  ) {}

  /**
   * Resolves to false if the `sagaId` or the log version already exists. If the promise rejects, `write` may or may not
   * have committed.
   */
  commitWrite(write: Write): Promise<boolean> {
    return this.batcher.add(write);
  }

  private async commitBatch(writes: readonly Write[]): Promise<boolean[]> {
    // Sorting makes all nodes lock the same keys in the same order, so they cannot deadlock.
    const creations = writes
      .filter((write) => 'sagaId' in write)
      .sort((a, b) => ((a.sagaId === b.sagaId ? a.team < b.team : a.sagaId < b.sagaId) ? -1 : 1));
    const appends = writes.filter((write) => 'entry' in write).sort((a, b) => (a.id < b.id ? -1 : 1));
    try {
      const { client } = this.session ?? (await this.connect());
      const [writtenIdList, grantedIdList] = await queryFirstRow(
        client,
        buildCommitStatement(this.membership.id, creations, appends),
      );
      if (grantedIdList) this.notifications.emit('locksGranted', grantedIdList.split(','));
      const writtenIds = writtenIdList?.split(',') ?? [];
      const writtenIdSet = writtenIds.length === writes.length ? undefined : new Set(writtenIds);
      return writes.map(({ id }) => writtenIdSet?.has(id) ?? true);
    } catch (error) {
      await this.disconnect();
      throw error;
    }
  }

  private async connect(): Promise<{ client: PoolClient }> {
    const runner = this.database.createQueryRunner();
    this.session = { runner, client: (await runner.connect()) as PoolClient };
    await this.session.client.query(SESSION_SETTINGS);
    return this.session;
  }

  /**
   * Closes the connection, so that the pool's other users inherit neither `SESSION_SETTINGS` nor a broken connection.
   */
  private async disconnect(): Promise<void> {
    const { session } = this;
    this.session = undefined;
    void session?.client.end();
    await session?.runner.release();
  }
}

/**
 * Returns the first row. Passing a `pg.Query` avoids the copy that `pg` makes of a `QueryConfig`.
 */
function queryFirstRow(client: PoolClient, statement: QueryConfig): Promise<CommitRow> {
  return new Promise((resolve, reject) => {
    // Under a query timeout, pg reports errors to the callback alone, and emits none.
    const query = new pg.Query<CommitRow>(Object.assign(statement, { rowMode: 'array' }), (error, result) => {
      // The timeout's closure is allocated in V8's old generation, and would keep the values alive until a full garbage
      // collection.
      statement.values!.length = 0;
      if (error) reject(error);
      else resolve(result.rows[0]!);
    });
    client.query(query);
  });
}
