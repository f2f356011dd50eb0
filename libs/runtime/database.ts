import type { ClientConfig, Client, PoolConfig } from 'pg';

/** How to connect to the node's own PostgreSQL, whether embedded or not. Also its injection token. */
export abstract class DatabaseAddress {
  /** The embedded database allows only one node at a time, so every other node recorded in it is dead. */
  abstract readonly isEmbedded: boolean;
  /** Options for a `pg.Pool`, or for a library that creates one. */
  abstract readonly poolOptions: PoolConfig;
  /** Whether a connection appears to have a silent peer and has not been replaced yet. */
  abstract readonly hasSuspectConnection: boolean;
  abstract createClient(overrides?: ClientConfig): Client;
}

/** "kiwi" in ASCII: the first key of our advisory locks. Each node holds the lock whose second key is its id. */
export const LOCK_CLASS = 0x6b697769;

/** SQLSTATE classes and codes that say nothing about the statement: connection, resources, shutdown, read-only. */
const OUTAGE_SQLSTATES = /^(08|53|57|58|25006)/;
const CLIENT_OUTAGE_MESSAGES =
  /connection terminated|timeout exceeded when trying to connect|not queryable|read timeout/i;

/** Whether an error from pg or TypeORM means that the database is temporarily unavailable. */
export function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code } = error as { code?: unknown };
  if (typeof code !== 'string') return CLIENT_OUTAGE_MESSAGES.test(error.message);
  return OUTAGE_SQLSTATES.test(code) || /^E[A-Z]+$|^EAI_/.test(code);
}

/**
 * Whether `error` reports a full disk. Matches the message, because PostgreSQL, DuckDB and child processes pass on the
 * system's text without its code.
 */
export function isDiskFull(error: unknown): boolean {
  return error instanceof Error && /no space left on device|quota exceeded/i.test(error.message);
}
