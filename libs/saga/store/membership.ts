import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type pg from 'pg';
import { DataSource } from 'typeorm';
import {
  DatabaseAddress,
  databaseClock,
  type PeriodicTask,
  LOCK_CLASS,
  Logger,
  startPeriodicTask,
  SecretCipher,
} from '#runtime';
import { NOTIFICATION_CHANNEL } from './commit-statement.ts';
import { SagaNotifications } from './saga-notifications.ts';

const HEARTBEAT_INTERVAL_MS = 250;
/** A node that has sent no heartbeat for this long is dead, even if its connection is still open. */
const LEASE_MS = 10_000;
/** How long a node may take to replace a broken connection. */
const RECONNECT_TIMEOUT_MS = 750;
/** How long the other nodes have to reconnect after a database outage. */
const RECONNECT_GRACE_MS = 5000;

// A killed node's connection closes and its advisory lock is released. A frozen node keeps its lock, but its lease
// expires. Node $1 compares another node's last heartbeat with its own, so an outage that affected both nodes proves
// nothing. A missing lock counts only if $1 holds its own lock, and if the other node has had RECONNECT_GRACE_MS to
// reconnect since $1 did.
const MARK_DEAD_NODES = `
  WITH dead AS (
    UPDATE kiwi_nodes SET is_dead = true WHERE id IN (
      SELECT other.id FROM kiwi_nodes other JOIN kiwi_nodes own ON own.id = $1
      WHERE other.id <> $1 AND NOT other.is_dead AND CASE
        WHEN $2 OR ($3 AND other.seen_at < own.seen_at - interval '${LEASE_MS} ms') THEN true
        WHEN other.seen_at < now() - interval '${RECONNECT_TIMEOUT_MS} ms'
          AND other.seen_at < own.seen_at - interval '${HEARTBEAT_INTERVAL_MS} ms'
          AND other.server_started_at = pg_postmaster_start_time()
          AND (own.reconnected_at > greatest(other.seen_at, now() - interval '${RECONNECT_GRACE_MS} ms')) IS NOT TRUE
          THEN NOT pg_try_advisory_xact_lock(${LOCK_CLASS}, $1) AND pg_try_advisory_xact_lock(${LOCK_CLASS}, other.id)
      END FOR UPDATE OF other SKIP LOCKED)
    RETURNING id
  ) SELECT id FROM dead`;

const HEARTBEAT_SQL = `
  WITH updated AS (
    UPDATE kiwi_nodes SET seen_at = now(), server_started_at = pg_postmaster_start_time()
    WHERE id = $1 AND NOT is_dead RETURNING id
  ) SELECT EXISTS (TABLE updated) AS "isMember", (extract(epoch FROM clock_timestamp()) * 1000)::float8 AS "timeMs"`;

/** Registers this node in `kiwi_nodes`, sends its heartbeat, and detects dead nodes. */
@Injectable()
export class Membership {
  /**
   * This node's id. It changes if another node declares this node dead, and the sweeper then revokes the claims made
   * under the old id.
   */
  id = 0;

  private client?: pg.Client;
  /** When `client` connected, by `performance.now()`. Infinity while disconnected. */
  private connectedAt = Infinity;
  private lastHeartbeatAt = 0;
  private heartbeatTask?: PeriodicTask;

  constructor(
    private readonly address: DatabaseAddress,
    private readonly database: DataSource,
    private readonly cipher: SecretCipher,
    private readonly notifications: SagaNotifications,
    private readonly logger: Logger,
  ) {}

  async join(): Promise<void> {
    await this.sendHeartbeat();
    if (!this.address.isEmbedded)
      this.heartbeatTask = startPeriodicTask('The heartbeat', HEARTBEAT_INTERVAL_MS, this.logger, () =>
        this.sendHeartbeat(),
      );
  }

  /** Stops the heartbeat. The other nodes then recover this node's unfinished work, as for any dead node. */
  async leave(): Promise<void> {
    await this.heartbeatTask?.stop();
    await this.client?.end();
  }

  /** Whether the last heartbeat is recent enough that no node can have declared this node dead. */
  get holdsLease(): boolean {
    return this.address.isEmbedded || performance.now() - this.lastHeartbeatAt < LEASE_MS / 2;
  }

  /** Waits until `holdsLease` is true. */
  async renewLease(): Promise<void> {
    while (!this.holdsLease) await sleep(HEARTBEAT_INTERVAL_MS / 5);
  }

  private async sendHeartbeat(): Promise<void> {
    const startedAt = performance.now();
    try {
      const client = this.client ?? (await this.connect());
      const sentAt = performance.now();
      const { rows } = await client.query<{ isMember: boolean; timeMs: number }>(HEARTBEAT_SQL, [this.id]);
      const { isMember, timeMs } = rows[0]!;
      // The embedded database runs on this machine's clock.
      if (!this.address.isEmbedded) databaseClock.synchronize(timeMs, sentAt, performance.now());
      if (!isMember) await this.registerNode(client);
      this.lastHeartbeatAt = startedAt;
    } catch (error) {
      void this.client?.end();
      this.client = undefined;
      this.connectedAt = Infinity;
      throw error;
    }
  }

  /**
   * Returns a function that tells whether a node id has been declared dead. That is permanent: the node can rejoin only
   * under a new id.
   */
  async loadNodeLiveness(): Promise<(node: number) => boolean> {
    const rows = await this.database.query<{ id: number; is_dead: boolean }[]>(
      'SELECT id, is_dead FROM kiwi_nodes ORDER BY id',
    );
    const liveIds = new Set(rows.flatMap(({ id, is_dead }) => (is_dead ? [] : [id])));
    const maxDeadId = rows.findLast(({ is_dead }) => is_dead)?.id ?? 0;
    return (node) => node <= maxDeadId && !liveIds.has(node);
  }

  /**
   * Deletes dead nodes last seen before `heartbeatCutoff`. A frozen node that resumes may still claim under a deleted
   * id, so the highest dead id is kept: it distinguishes deleted ids from new ids.
   */
  async deleteDeadNodes(heartbeatCutoff: number): Promise<void> {
    await this.database.query(
      'DELETE FROM kiwi_nodes WHERE is_dead AND seen_at < $1 AND id < (SELECT max(id) FROM kiwi_nodes WHERE is_dead)',
      [new Date(heartbeatCutoff)],
    );
  }

  /** Declares the unresponsive nodes dead, and returns their ids. */
  async markDeadNodes(): Promise<number[]> {
    // Another node's missing heartbeats prove something only while this node's own heartbeats succeed.
    const isGracePeriodOver = this.holdsLease && performance.now() - this.connectedAt > RECONNECT_GRACE_MS;
    const rows = await this.database.query<{ id: number }[]>(MARK_DEAD_NODES, [
      this.id,
      this.address.isEmbedded,
      isGracePeriodOver,
    ]);
    return rows.map(({ id }) => id);
  }

  private async connect(): Promise<pg.Client> {
    const timeoutMs = this.address.isEmbedded ? 0 : LEASE_MS / 2;
    const client = this.address.createClient({
      connectionTimeoutMillis: timeoutMs,
      query_timeout: timeoutMs,
    });
    this.client = client;
    // The next heartbeat detects a broken connection, and replaces it.
    client.on('error', () => {});
    client.on('notification', ({ payload }) => this.notifications.emit('notification', payload!));
    await client.connect();
    await client.query(`LISTEN ${NOTIFICATION_CHANNEL}`);
    this.notifications.emit('listening');
    if (this.id !== 0) {
      await client.query('UPDATE kiwi_nodes SET reconnected_at = now() WHERE id = $1', [this.id]);
      await this.acquireLivenessLock(client);
    }
    this.connectedAt = performance.now();
    return client;
  }

  private async registerNode(client: pg.Client): Promise<void> {
    if (this.id !== 0) this.logger.warn('Another node declared this node dead. Rejoining under a new node id.');
    const { rows } = await client.query<{ id: number }>(
      `INSERT INTO kiwi_nodes (secret_key, other_secret_key, reconnected_at)
       VALUES ($1, $2, CASE WHEN $3 THEN now() END) RETURNING id`,
      [this.cipher.fingerprint, this.cipher.other?.fingerprint, this.id !== 0],
    );
    this.id = rows[0]!.id;
    await this.acquireLivenessLock(client);
  }

  /** The lock is shared, because the server may not yet have noticed that this node's previous connection is closed. */
  private async acquireLivenessLock(client: pg.Client): Promise<void> {
    await client.query(`SELECT pg_advisory_lock_shared(${LOCK_CLASS}, $1)`, [this.id]);
  }
}
