import type { DataSource } from 'typeorm';
import { buildPrefixPattern } from '#connector';
import { SAGA_STATUSES, type SagaStatus } from '../core/index.ts';
import { type SagaEntity, toUsageKey } from './entities.ts';
import { buildIdBound } from './internal-ids.ts';
import { BUCKET_MS, getBucketStartMs, IS_IN_BUCKET_SQL } from './saga-buckets.ts';
import { SAGA_ID_SQL } from './saga-ids.ts';

export interface SagaFilter {
  /** All teams if absent. */
  readonly team?: string;
  readonly statuses?: readonly SagaStatus[];
  readonly name?: string;
  /** A prefix of the saga's `sagaId` or name. */
  readonly prefix?: string;
  readonly table?: string;
  /** Each is `key:value`. A saga must have them all. */
  readonly labels?: readonly string[];
  /** The inclusive bounds of the submission time, in epoch milliseconds. */
  readonly fromTime?: number;
  readonly toTime?: number;
  /** Matches only the sagas that were submitted before the saga with this internal id. */
  readonly beforeId?: string;
  readonly hasOpenGaps?: true;
  readonly isNotAborted?: true;
  readonly hasNoRerun?: true;
}

export interface SagaRow extends Pick<
  SagaEntity,
  'id' | 'team' | 'name' | 'status' | 'createdAt' | 'endedAt' | 'errorMessage'
> {
  readonly sagaId: string;
  readonly labels: string[] | null;
}

/** Adds a parameter to a statement, and returns its placeholder. */
type Bind = (value: unknown) => string;

/** One way to find the sagas of a filter, newest first. */
interface AccessPath {
  /** Returns a query of the index entries that the path may have to visit. */
  buildEntriesSql(bind: Bind): string;
  /** Returns a FROM clause and an ORDER BY clause that yield, as `matched`, the sagas which satisfy `conditionSql`. */
  buildRowsSql(bind: Bind, conditionSql: string, limit: number): string;
  /** The planner must use the order of the path's index. */
  readonly needsIndexOrder: boolean;
}

/** Paths with at least this many entries count as equally expensive. */
const MAX_COUNTED_ENTRIES = 2000;

const COLUMNS_SQL = `id, ${SAGA_ID_SQL} AS "sagaId", matched.team, name, status, created_at AS "createdAt",
  ended_at AS "endedAt",
  error_message AS "errorMessage", (SELECT array_agg(label ORDER BY label) FROM kiwi_saga_labels WHERE saga = id) AS labels`;

// The statistics cannot tell how a value is distributed over time, and know nothing of a new one. These settings leave
// only the plan that reads the index table in order and stops at the limit.
const JOIN_SETTINGS_SQL = ['enable_sort', 'enable_hashagg', 'enable_bitmapscan', 'enable_seqscan', 'jit']
  .map((name) => `SET LOCAL ${name} = off`)
  .join('; ');

/** Returns up to `limit` sagas that match `filter`, newest first. */
export async function searchSagas(database: DataSource, filter: SagaFilter, limit: number): Promise<SagaRow[]> {
  const path = await chooseAccessPath(database, filter);
  const [sql, values] = buildStatement((bind) => {
    const conditions = [listColumnConditions(filter, bind), listResidualConditions(filter, bind)].flat();
    return `SELECT ${COLUMNS_SQL} ${path.buildRowsSql(bind, joinConditions(conditions), limit)} LIMIT ${bind(limit)}`;
  });
  if (!path.needsIndexOrder) return database.query(sql, values);
  return database.transaction(async (manager) => {
    await manager.query(JOIN_SETTINGS_SQL);
    return manager.query<SagaRow[]>(sql, values);
  });
}

/** Returns the path with the fewest index entries. */
async function chooseAccessPath(database: DataSource, filter: SagaFilter): Promise<AccessPath> {
  const { labels = [], table, team, name, prefix, hasOpenGaps } = filter;
  const paths = labels.map((label) => createLabelPath(label, filter));
  if (table) paths.push(createTablePath(table, filter));
  if (team !== undefined && !name && !hasOpenGaps) {
    paths.push(createTeamPath(filter));
    // The indexes that serve a prefix have the entries of all teams.
    if (prefix) paths.push(createColumnPath(filter, { prefix }));
  } else if (paths.length === 0 || listColumnConditions(filter, String).length > 0)
    paths.push(createColumnPath(filter));
  if (paths.length === 1) return paths[0]!;
  const [{ counts }] = await database.query<[{ counts: number[] }]>(
    ...buildStatement((bind) => {
      const countQueries = paths.map(
        (path) => `(SELECT count(*)::int FROM (${path.buildEntriesSql(bind)} LIMIT ${MAX_COUNTED_ENTRIES}) entries)`,
      );
      return `SELECT ARRAY[${countQueries.join(', ')}] AS counts`;
    }),
  );
  return paths[counts.indexOf(Math.min(...counts))]!;
}

/** Leaves the choice among the indexes of `kiwi_sagas` to the planner. `entryFilter` selects the entries to count. */
function createColumnPath(filter: SagaFilter, entryFilter = filter): AccessPath {
  const buildFromSql = (bind: Bind, conditionSql: string): string =>
    `FROM kiwi_sagas matched WHERE ${joinConditions([conditionSql, ...listIdBounds('id', filter, bind)])}`;
  return {
    needsIndexOrder: false,
    buildEntriesSql: (bind) => `SELECT ${buildFromSql(bind, joinConditions(listColumnConditions(entryFilter, bind)))}`,
    buildRowsSql: (bind, conditionSql) => `${buildFromSql(bind, conditionSql)} ORDER BY id DESC`,
  };
}

/**
 * Merges the ranges of `kiwi_sagas_by_team` that have each status. With `= ANY`, `team` is part of the order, so the
 * planner cannot choose an index in which it would have to skip the sagas of other teams.
 */
function createTeamPath(filter: SagaFilter): AccessPath {
  const { team, statuses = SAGA_STATUSES } = filter;
  const buildRangesSql = (bind: Bind, conditionSql: string, limit: number): string => {
    const ranges = [...new Set(statuses)].map((status) => {
      const conditions = [
        `team = ANY (${bind([team])})`,
        `status = ${bind(status)}`,
        ...listIdBounds('id', filter, bind),
      ];
      return `(SELECT * FROM (
        SELECT * FROM kiwi_sagas WHERE ${joinConditions(conditions)} ORDER BY team DESC, id DESC OFFSET 0) entries
        WHERE ${conditionSql} LIMIT ${bind(limit)})`;
    });
    return `FROM (${ranges.join(' UNION ALL ')}) matched`;
  };
  return {
    needsIndexOrder: true,
    buildEntriesSql: (bind) =>
      `SELECT FROM kiwi_sagas WHERE ${joinConditions([...listColumnConditions({ team, statuses: filter.statuses }, bind), ...listIdBounds('id', filter, bind)])}`,
    buildRowsSql: (bind, conditionSql, limit) => `${buildRangesSql(bind, conditionSql, limit)} ORDER BY id DESC`,
  };
}

function createLabelPath(label: string, filter: SagaFilter): AccessPath {
  const teamValues = filter.team === undefined ? [] : [filter.team];
  const buildWhereSql = (bind: Bind): string =>
    joinConditions([
      `label = ${bind(label)}`,
      ...teamValues.map((team) => `entry.team = ANY (${bind([team])})`),
      ...listIdBounds('saga', filter, bind),
    ]);
  const orderSql = filter.team === undefined ? 'saga DESC' : 'entry.team DESC, saga DESC';
  return {
    needsIndexOrder: true,
    buildEntriesSql: (bind) => `SELECT FROM kiwi_saga_labels entry WHERE ${buildWhereSql(bind)} ORDER BY ${orderSql}`,
    buildRowsSql: (bind, conditionSql) => `FROM kiwi_saga_labels entry,
      LATERAL (SELECT * FROM kiwi_sagas WHERE id = entry.saga AND ${conditionSql} OFFSET 0) matched
      WHERE ${buildWhereSql(bind)} ORDER BY ${orderSql}`,
  };
}

function createTablePath(table: string, filter: SagaFilter): AccessPath {
  const { team, fromTime = 0, toTime = Number.MAX_SAFE_INTEGER, beforeId } = filter;
  const maxStartMs = Math.min(toTime, beforeId ? getBucketStartMs(beforeId) : Infinity);
  const buildFromSql = (bind: Bind): string => `FROM kiwi_saga_buckets
    WHERE usage_key = ${bind(toUsageKey('table', table))} ${team === undefined ? '' : `AND team = ${bind(team)}`}
      AND start_ms > ${bind(fromTime - BUCKET_MS)} AND start_ms <= ${bind(maxStartMs)} ORDER BY start_ms DESC`;
  return {
    needsIndexOrder: true,
    buildEntriesSql: (bind) => `SELECT ${buildFromSql(bind)}`,
    buildRowsSql: (bind, conditionSql) => `FROM (SELECT DISTINCT start_ms ${buildFromSql(bind)}) bucket, LATERAL (
        SELECT * FROM kiwi_sagas WHERE ${IS_IN_BUCKET_SQL} AND ${conditionSql} OFFSET 0) matched
      WHERE ${joinConditions(listIdBounds('id', filter, bind))} ORDER BY start_ms DESC, id DESC`,
  };
}

/** Returns the conditions that an index of `kiwi_sagas` can serve. */
function listColumnConditions({ team, statuses, name, prefix, hasOpenGaps }: SagaFilter, bind: Bind): string[] {
  const conditions: string[] = [];
  if (team !== undefined) conditions.push(`team = ${bind(team)}`);
  if (statuses) conditions.push(`status IN (${statuses.map((status) => bind(status)).join(', ')})`);
  if (name) conditions.push(`name = ${bind(name)}`);
  if (prefix) {
    const pattern = bind(buildPrefixPattern(prefix));
    conditions.push(`(saga_id LIKE ${pattern} OR name LIKE ${pattern})`);
  }
  if (hasOpenGaps) conditions.push('open_gaps > 0');
  return conditions;
}

/** Returns the conditions that are checked for each row. A scalar subquery cannot be planned as a join. */
function listResidualConditions({ table, labels = [], isNotAborted, hasNoRerun }: SagaFilter, bind: Bind): string[] {
  const conditions = labels.map(
    (label) => `(SELECT true FROM kiwi_saga_labels WHERE label = ${bind(label)} AND saga = id)`,
  );
  if (table) conditions.push(`uses ? ${bind(toUsageKey('table', table))}`);
  if (isNotAborted) conditions.push('error_message IS NULL');
  if (hasNoRerun) conditions.push('(SELECT true FROM kiwi_saga_reruns WHERE saga = id) IS NULL');
  return conditions;
}

function listIdBounds(column: string, { fromTime, toTime, beforeId }: SagaFilter, bind: Bind): string[] {
  const conditions: string[] = [];
  if (fromTime !== undefined) conditions.push(`${column} >= ${bind(buildIdBound(fromTime, '0'))}`);
  if (toTime !== undefined) conditions.push(`${column} <= ${bind(buildIdBound(toTime, 'f'))}`);
  if (beforeId) conditions.push(`${column} < ${bind(beforeId)}`);
  return conditions;
}

function joinConditions(conditions: readonly string[]): string {
  return conditions.join(' AND ') || 'true';
}

function buildStatement(buildSql: (bind: Bind) => string): [sql: string, values: unknown[]] {
  const values: unknown[] = [];
  return [buildSql((value) => `$${values.push(value)}`), values];
}
