import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { Batcher, LOCK_CLASS } from '#runtime';

export interface LockRequest {
  readonly id: string;
  readonly node: number;
  readonly rowKeys: readonly string[];
  readonly leaseMs: number;
}

const BATCH_SIZE = 500;
/** Node ids, the other second halves of advisory lock keys, are positive. */
const ENQUEUE_LOCK_ID = -1;

// The advisory lock makes tickets commit in ascending order. A request therefore sees every earlier one once it is
// inserted, and two requests have the same order on all rows.
const INSERT_REQUESTS = `
  INSERT INTO kiwi_row_locks
  SELECT row_key::uuid, nextval('kiwi_write_order'), id, node, now() + "leaseMs" * interval '1 ms'
  FROM pg_advisory_xact_lock(${LOCK_CLASS}, ${ENQUEUE_LOCK_ID}),
    json_to_recordset($1) AS request (id uuid, node integer, "rowKeys" text[], "leaseMs" float8),
    unnest("rowKeys") AS row_key
  ORDER BY id`;

const SELECT_BLOCKED = `
  SELECT DISTINCT request FROM kiwi_row_locks own WHERE request = ANY ($1) AND EXISTS (
    SELECT FROM kiwi_row_locks earlier JOIN kiwi_nodes ON kiwi_nodes.id = earlier.node
    WHERE earlier.row_key = own.row_key AND earlier.ticket < own.ticket AND earlier.expires_at > now() AND NOT is_dead
    OFFSET 0)`;

/** A first-in, first-out queue of lock requests for each row. Expired requests and those of dead nodes block nothing. */
@Injectable()
export class RowLockRepository {
  private readonly inserts = new Batcher<LockRequest, void>(
    (requests) => this.database.query(INSERT_REQUESTS, [JSON.stringify(requests)]).then(() => []),
    { maxItems: BATCH_SIZE },
  );
  private readonly checks = new Batcher<string, boolean>((ids) => this.checkBlockedRequests(ids), {
    maxItems: BATCH_SIZE,
  });
  private readonly deletes = new Batcher<string, void>(
    (ids) => this.database.query('DELETE FROM kiwi_row_locks WHERE request = ANY ($1)', [ids]).then(() => []),
    { maxItems: BATCH_SIZE },
  );

  constructor(private readonly database: DataSource) {}

  insertRequest(request: LockRequest): Promise<void> {
    return this.inserts.add(request);
  }

  isBlocked(requestId: string): Promise<boolean> {
    return this.checks.add(requestId);
  }

  deleteRequest(requestId: string): Promise<void> {
    return this.deletes.add(requestId);
  }

  async deleteExpiredRequests(): Promise<void> {
    await this.database.query('DELETE FROM kiwi_row_locks WHERE expires_at < now()');
  }

  private async checkBlockedRequests(requestIds: readonly string[]): Promise<boolean[]> {
    const rows = await this.database.query<{ request: string }[]>(SELECT_BLOCKED, [requestIds]);
    const blockedIds = new Set(rows.map(({ request }) => request));
    return requestIds.map((id) => blockedIds.has(id));
  }
}
