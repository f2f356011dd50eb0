import { quoteName } from '#connector';
import { WRITE_KINDS, type WriteCounts } from '../side-effects/catalog.ts';
import type { Session, Table, UndoDialect } from '../multi-statement/dialect.ts';
import { quoteText } from './values.ts';

const COUNTERS_TABLE = 'kiwi_write_counts';
const TRIGGER_PREFIX = 'kiwi_count_';

export const undoDialect: UndoDialect = {
  hasBackslashEscapes: false,
  firesCascadeTriggers: true,
  buildPastTimeSql: (seconds) => `datetime('now', '-${seconds} seconds')`,
  countWrites,
  stopCounting,
};

/** Counts through temporary triggers, which belong to the connection and leave the database file as it is. */
async function countWrites(session: Session, tables: readonly Table[]): Promise<Map<string, WriteCounts>> {
  const names = tables.filter(({ readOnlyReason }) => !readOnlyReason).map(({ sql }) => sql);
  await session.query(`CREATE TEMP TABLE IF NOT EXISTS ${COUNTERS_TABLE}
    (name text PRIMARY KEY ON CONFLICT IGNORE, inserted integer DEFAULT 0, modified integer DEFAULT 0)`);
  for (const name of names) {
    await session.query(`INSERT INTO ${COUNTERS_TABLE} (name) VALUES (${quoteText(name)})`);
    for (const kind of WRITE_KINDS) {
      const counter = kind === 'insert' ? 'inserted' : 'modified';
      await session.query(`CREATE TEMP TRIGGER IF NOT EXISTS ${quoteName(`${TRIGGER_PREFIX}${kind}_${name}`)}
        AFTER ${kind} ON main.${name}
        BEGIN UPDATE ${COUNTERS_TABLE} SET ${counter} = ${counter} + 1 WHERE name = ${quoteText(name)}; END`);
    }
  }
  const rows = await session.queryRows(`SELECT name, inserted, modified FROM ${COUNTERS_TABLE}`);
  return new Map(
    rows
      .filter(([name]) => names.includes(name!))
      .map(([name, insertedCount, modifiedCount]) => [
        name!,
        { inserted: Number(insertedCount), modified: Number(modifiedCount) },
      ]),
  );
}

/** A temporary trigger whose table another connection drops would fail every later ALTER TABLE on this connection. */
async function stopCounting(session: Session): Promise<void> {
  const triggers = await session.queryRows(
    `SELECT name FROM sqlite_temp_schema WHERE type = 'trigger' AND name GLOB '${TRIGGER_PREFIX}*'`,
  );
  for (const [name] of triggers) await session.query(`DROP TRIGGER temp.${quoteName(name!)}`);
}
