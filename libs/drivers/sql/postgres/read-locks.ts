// TRUNCATE and an ALTER TABLE that rewrites its table are not MVCC-safe: the table is empty in every snapshot that was
// taken before they committed. A read must therefore lock its tables before it takes its snapshot.
import pg from 'pg';
import { listAllTables, type ScanRequest } from '#connector';
import { createNamedStatement, type Statement } from './batch.ts';

/** Returns the SQL name of each table that `request` reads, or none for a derived table, which only planning can lock. */
export function listTableNames({ table, pushdownQuery, isDerivedTable }: ScanRequest): string[] {
  if (isDerivedTable) return [];
  const tables = pushdownQuery ? listAllTables(pushdownQuery).map((selected) => selected.table) : [table];
  return tables.map(({ sourceName }) => sourceName);
}

/** A `view` reads other tables, as may a table with row security. A `parent` has partitions or child tables. */
const RELATION_KIND_SQL = `CASE WHEN relhassubclass OR relkind = 'p' THEN 'parent'
  WHEN relkind = 'v' OR relrowsecurity THEN 'view' ELSE 'table' END`;

export interface CopyRead {
  readonly tableNames: readonly string[];
  readonly selectSql: string;
}

/** Locks the tables of a COPY, which unlike a SELECT takes its snapshot before it waits for its locks. */
export class ReadLocker {
  /** The kind that each table had at its last read. */
  private readonly kindsByTableName = new Map<string, string>();

  /** Returns the statements that must precede the COPY statements of `reads` in their batch. */
  buildLockStatements(reads: readonly CopyRead[]): Statement[] {
    const isPlainTable = (name: string): boolean => this.kindsByTableName.get(name) === 'table';
    return [
      ...[...new Set(reads.flatMap(({ tableNames }) => tableNames))].map((name) => this.buildLockingSelect(name)),
      // Planning locks exactly the partitions that a statement reads.
      ...reads.flatMap(({ tableNames, selectSql }) =>
        tableNames.length > 0 && tableNames.every(isPlainTable) ? [] : { text: `EXPLAIN ${selectSql}` },
      ),
    ];
  }

  /** Whether one of `tableNames` was last read as a parent, whose partitions `buildNoWaitLock` does not lock. */
  hasParentTable(tableNames: readonly string[]): boolean {
    return tableNames.some((name) => this.kindsByTableName.get(name) === 'parent');
  }

  private buildLockingSelect(name: string): Statement {
    return {
      ...createNamedStatement(`SELECT ${RELATION_KIND_SQL} FROM pg_catalog.pg_class
        WHERE oid = ${pg.escapeLiteral(name)}::regclass AND NOT EXISTS (SELECT FROM ${name} WHERE false)`),
      onRow: ([kind]) => this.kindsByTableName.set(name, kind!),
    };
  }
}

/**
 * Returns a statement that locks `tableNames` without taking a snapshot. It fails for a foreign table, a materialized
 * view, and a table with only column privileges. `ONLY` avoids a lock on each partition.
 */
export function buildNoWaitLock(tableNames: readonly string[]): Statement {
  return { text: `LOCK TABLE ${tableNames.map((name) => `ONLY ${name}`).join(', ')} IN ACCESS SHARE MODE NOWAIT` };
}
