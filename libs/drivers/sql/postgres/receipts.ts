import type { PruneMode, AttemptContext } from '#connector';
import { SourceError } from '../../base/errors.ts';
import { RECEIPTS_TABLE, type ReceiptState } from '../../base/receipts.ts';
import type { Receipt } from '../database.ts';
import {
  serializeReceiptContent,
  MAX_TRACKED_RECEIPT_BYTES,
  MAX_TRACKED_STEPS,
  buildPruneSql,
  parseReceiptRow,
  createReceiptsUnavailableError,
} from '../receipt.ts';
import { decodeReceiptContent } from '../receipt-format.ts';
import type { ReceiptContent } from '../receipt-content.ts';
import { createNamedStatement, type Statement } from './batch.ts';
import type { PostgresSession } from './session.ts';
import { buildQualifiedNameSql } from './tables.ts';

/**
 * The write order: the server's time in microseconds, read while the rows are locked. Receipts of stored format 1 hold
 * a WAL position instead, and the offset makes every new value greater than those.
 */
export const WRITE_ORDER_SQL = `${2 ** 52} + (date_part('epoch', clock_timestamp()) * 1e6)::bigint`;
/** The current transaction's ID, truncated to 32 bits like a row's `xmin` and `xmax`. */
export const TRANSACTION_ID_SQL = '(txid_current() % 4294967296)::text';
export const IS_UNDOABLE_INSERT_SQL = `strpos(content, '"kind":"insert"') > 0`;

// Also finds a table outside the search path, so that existing receipts are found after a source's user changes.
const FIND_RECEIPTS_TABLE_SQL = `
  SELECT candidate.name, candidate.is_usable, coalesce(quote_ident(current_schema()), 'public'), quote_ident(current_user)
  FROM (SELECT) single_row LEFT JOIN (
    SELECT ${buildQualifiedNameSql('c.oid')} AS name, pg_table_is_visible(c.oid) AS is_visible, c.oid,
      has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
        AND has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'UPDATE') AS is_usable
    FROM pg_class c WHERE relname = '${RECEIPTS_TABLE}' AND relkind IN ('r', 'p') AND relpersistence <> 't'
  ) candidate ON is_usable OR is_visible
  ORDER BY is_usable DESC, candidate.oid LIMIT 1`;

function buildCreateTableSql(name: string): string {
  return (
    `CREATE TABLE IF NOT EXISTS ${name} (saga uuid NOT NULL, step integer NOT NULL, state text NOT NULL, ` +
    'write_order bigint, content text, created_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (saga, step))'
  );
}

/** Returns the query of `listSmallInserts` for the SQL expressions `saga` and `step`. */
export function buildSmallInsertsSql(table: string, saga: string, step: string): string {
  return `SELECT step, content
    FROM (SELECT * FROM ${table} WHERE saga = ${saga} ORDER BY step LIMIT ${MAX_TRACKED_STEPS}) first_steps
    WHERE step <> ${step} AND state = 'applied' AND octet_length(content) < ${MAX_TRACKED_RECEIPT_BYTES}
      AND ${IS_UNDOABLE_INSERT_SQL}`;
}

/** Reads and writes one receipts table. */
export class PostgresReceipts {
  private readonly statements: Record<
    'find' | 'claim' | 'record' | 'markUndone' | 'smallInserts' | 'insertTransactions',
    Statement
  >;

  private constructor(readonly table: string) {
    const keyCondition = 'WHERE saga = $1 AND step = $2';
    this.statements = {
      find: createNamedStatement(`SELECT state, write_order, content FROM ${table} ${keyCondition}`),
      claim: createNamedStatement(`INSERT INTO ${table} AS receipt (saga, step, state) VALUES ($1, $2, $3)
        ON CONFLICT (saga, step) DO UPDATE SET state = receipt.state RETURNING state, write_order, content`),
      record: createNamedStatement(
        `UPDATE ${table} SET content = $3, write_order = coalesce($4, write_order) ${keyCondition}`,
      ),
      markUndone: createNamedStatement(`UPDATE ${table} SET state = 'undone' ${keyCondition}`),
      smallInserts: createNamedStatement(buildSmallInsertsSql(table, '$1', '$2')),
      insertTransactions:
        createNamedStatement(`SELECT content::json -> 'inserted' ->> 'table', content::json -> 'inserted' ->> 'by'
        FROM ${table} WHERE saga = $1 AND state = 'applied' AND strpos(content, '"inserted":{') > 0`),
    };
  }

  /** Returns the receipts table, if one exists that the source's user may read and write. */
  static async findExisting(session: PostgresSession): Promise<PostgresReceipts | undefined> {
    const [existingTable, isUsable] = (await session.query({ text: FIND_RECEIPTS_TABLE_SQL })).rows[0] ?? [];
    return existingTable && isUsable === 't' ? new PostgresReceipts(existingTable) : undefined;
  }

  /**
   * Finds or creates the receipts table. If neither is permitted, throws `RECEIPTS_UNAVAILABLE` with the SQL for a DBA
   * to run.
   */
  static async open(session: PostgresSession, sourceName: string): Promise<PostgresReceipts> {
    let reason: string | undefined;
    for (let hasTriedCreate = false; ; hasTriedCreate = true) {
      const [existingTable, isUsable, schema, user] =
        (await session.query({ text: FIND_RECEIPTS_TABLE_SQL })).rows[0] ?? [];
      if (existingTable && isUsable === 't') return new PostgresReceipts(existingTable);
      const table = existingTable ?? `${schema}.${RECEIPTS_TABLE}`;
      if (existingTable || hasTriedCreate) {
        const ddl = `${buildCreateTableSql(table)}; GRANT SELECT, INSERT, UPDATE, DELETE ON ${table} TO ${user};`;
        const cause = reason ?? `${user} may not read and write it.`;
        throw createReceiptsUnavailableError(sourceName, table, cause, ddl);
      }
      try {
        await session.query({ text: buildCreateTableSql(table) });
      } catch (error) {
        // Another node may have created the table concurrently. The next iteration checks for that.
        if (!(error instanceof SourceError) || !/^(?:23|25006|3F|42|P0)/.test(error.code ?? '')) throw error;
        reason = error.message;
      }
    }
  }

  async find(session: PostgresSession, { saga, step }: AttemptContext): Promise<Receipt | undefined> {
    const [row] = (await session.query({ ...this.statements.find, values: [saga, String(step)] })).rows;
    return row && parseReceiptRow(row);
  }

  async claim(session: PostgresSession, { saga, step }: AttemptContext, state: ReceiptState): Promise<Receipt> {
    const { rows } = await session.query({ ...this.statements.claim, values: [saga, String(step), state] });
    return parseReceiptRow(rows[0] ?? []);
  }

  /**
   * Returns the step index and content of the saga's other inserts that are not undone and are small enough to track.
   */
  async listSmallInserts(
    session: PostgresSession,
    { saga, step }: AttemptContext,
  ): Promise<[number, ReceiptContent][]> {
    const { rows } = await session.query({ ...this.statements.smallInserts, values: [saga, String(step)] });
    return rows.map(([insertStep, content]) => [Number(insertStep), decodeReceiptContent(content ?? '')]);
  }

  /** Returns the tables that the saga has inserted into, keyed by the ID of the inserting transaction. */
  async loadInsertTransactions(session: PostgresSession, { saga }: AttemptContext): Promise<Map<string, string>> {
    const { rows } = await session.query({ ...this.statements.insertTransactions, values: [saga] });
    return new Map(rows.map(([table, transactionId]) => [transactionId ?? '', table ?? '']));
  }

  buildRecordStatement({ saga, step }: AttemptContext, content: ReceiptContent, order?: number): Statement {
    return {
      ...this.statements.record,
      values: [saga, String(step), serializeReceiptContent(content), order?.toString() ?? null],
    };
  }

  buildMarkUndoneStatement({ saga, step }: AttemptContext): Statement {
    return { ...this.statements.markUndone, values: [saga, String(step)] };
  }

  /** The statement is not prepared, so that it is planned for the table's current size. */
  buildPruneStatement(sagaIds: readonly string[], mode: PruneMode): Statement {
    return {
      text: `${buildPruneSql(this.table, mode)} WHERE saga = ANY ($1::uuid[])`,
      values: [`{${sagaIds.join(',')}}`],
    };
  }
}
