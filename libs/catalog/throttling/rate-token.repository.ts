import { Injectable } from '@nestjs/common';
import { DataSource, type EntityManager } from 'typeorm';
import { Batcher } from '#runtime';

/** The right to send one request. `version` changes each time that the token is taken. */
export interface RateToken {
  readonly source: string;
  readonly number: number;
  readonly version: string;
}

interface TokenUpdate extends RateToken {
  readonly delayMs: number;
  readonly reservedFor?: string;
}

const SET_TAKEN = `version = version + 1, reserved_for = NULL, available_at = now() + interval '1 ms' * $2`;

const TAKE_AVAILABLE = `
  WITH available AS MATERIALIZED (
    SELECT number FROM kiwi_rate_tokens WHERE source = $1 AND available_at <= now()
      AND NOT ($4 AND EXISTS (SELECT FROM kiwi_source_throttles WHERE source = $1 AND contended_until > now()))
    ORDER BY available_at LIMIT $3 FOR UPDATE SKIP LOCKED)
  UPDATE kiwi_rate_tokens SET ${SET_TAKEN} WHERE source = $1 AND number = ANY (ARRAY(TABLE available))
  RETURNING source, number, version::text`;

const TAKE_RESERVED = `
  WITH reserved AS MATERIALIZED (
    SELECT number, reserved_for FROM kiwi_rate_tokens WHERE source = $1 AND reserved_for = ANY ($3) FOR UPDATE SKIP LOCKED)
  UPDATE kiwi_rate_tokens token SET ${SET_TAKEN} FROM reserved WHERE source = $1 AND token.number = reserved.number
  RETURNING source, token.number, version::text, reserved.reserved_for AS "reservedFor"`;

const UPDATE_TOKENS = `
  UPDATE kiwi_rate_tokens token SET available_at = now() + interval '1 ms' * "delayMs", reserved_for = "reservedFor"
  FROM json_to_recordset($1) AS input (source text, number int, version bigint, "delayMs" float8, "reservedFor" text)
  WHERE (token.source, token.number, token.version) = (input.source, input.number, input.version)`;

/**
 * Maintains `kiwi_rate_tokens`, which has `limit` rows for each source with a rate limit. Each request takes one, which
 * becomes available again `intervalMs` later. A window of any alignment therefore has at most `limit` requests.
 */
@Injectable()
export class RateTokenRepository {
  private readonly updates = new Batcher<TokenUpdate, void>(
    (updates) => this.database.query(UPDATE_TOKENS, [JSON.stringify(updates)]).then(() => []),
    { maxItems: 1000 },
  );

  constructor(private readonly database: DataSource) {}

  /** Gives `source` exactly `limit` tokens. No token stays unavailable for longer than `maxDelayMs`. */
  async resizeTokens(manager: EntityManager, source: string, limit: number, maxDelayMs: number): Promise<void> {
    await manager.query('DELETE FROM kiwi_rate_tokens WHERE source = $1 AND number > $2', [source, limit]);
    await manager.query(
      `UPDATE kiwi_rate_tokens SET available_at = now() + interval '1 ms' * $2
       WHERE source = $1 AND available_at > now() + interval '1 ms' * $2`,
      [source, maxDelayMs],
    );
    await manager.query(
      'INSERT INTO kiwi_rate_tokens (source, number) SELECT $1, generate_series(1, $2::int) ON CONFLICT DO NOTHING',
      [source, limit],
    );
  }

  /** Takes up to `count` tokens for `leaseMs`. With `yieldsToRequests`, takes none while the source is contended. */
  async takeAvailable(source: string, count: number, leaseMs: number, yieldsToRequests: boolean): Promise<RateToken[]> {
    return this.queryRows(TAKE_AVAILABLE, [source, leaseMs, count, yieldsToRequests]);
  }

  /** Takes the tokens that are reserved for `keys`, for `leaseMs`. */
  takeReserved(
    source: string,
    keys: readonly string[],
    leaseMs: number,
  ): Promise<(RateToken & { reservedFor: string })[]> {
    return this.queryRows(TAKE_RESERVED, [source, leaseMs, keys]);
  }

  /** Makes `token` available after `delayMs`, and until then only to `reservedFor`. Does nothing if it was taken again. */
  returnToken(token: RateToken, delayMs: number, reservedFor?: string): Promise<void> {
    return this.updates.add({ ...token, delayMs, reservedFor });
  }

  /** Returns the time until a token is available, which is negative if one is. */
  async getWaitMs(source: string): Promise<number> {
    const [{ waitMs }] = await this.database.query<[{ waitMs: number | null }]>(
      `SELECT (extract(epoch FROM min(available_at) - now()) * 1000)::float8 AS "waitMs" FROM kiwi_rate_tokens WHERE source = $1`,
      [source],
    );
    return waitMs ?? 0;
  }

  /** Records for `durationMs` that a request waits for a token. */
  async markContended(source: string, durationMs: number): Promise<void> {
    await this.database.query(
      `INSERT INTO kiwi_source_throttles (source, contended_until) VALUES ($1, now() + interval '1 ms' * $2)
       ON CONFLICT (source) DO UPDATE SET contended_until = excluded.contended_until`,
      [source, durationMs],
    );
  }

  private async queryRows<Row>(sql: string, parameters: unknown[]): Promise<Row[]> {
    const [rows] = await this.database.query<[Row[], number]>(sql, parameters);
    return rows;
  }
}
