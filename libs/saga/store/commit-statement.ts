import type { QueryConfig } from 'pg';
import { LOCK_CLASS } from '#runtime';
import type {
  LockUpdate,
  OperatorAction,
  StartedHold,
  WakeSchedule,
  ReleasedWrite,
  RetrySummary,
  SagaStatus,
  TaskRef,
} from '../core/index.ts';
import type { SagaBuckets } from './saga-buckets.ts';
import { toStoredSagaId } from './saga-ids.ts';
import { buildTriggerSql } from './undo-conflict.repository.ts';

export const NOTIFICATION_CHANNEL = 'kiwi_saga_settled';

export interface SagaCreation extends WakeSchedule {
  readonly id: string;
  readonly sagaId: string;
  readonly team: string;
  readonly name?: string;
  readonly createdAt: number;
  readonly catalogVersion: number;
  /** A JSON array of the usage keys of the saga's sources and tables. */
  readonly uses: string;
  /** Present only if the index by table may lack them. */
  readonly buckets?: SagaBuckets;
  /** Each is `key:value`. */
  readonly labels?: readonly string[];
  /** The `sagaId` of the saga that this one reruns. */
  readonly rerunOf?: string;
  readonly lockUpdate?: LockUpdate;
  readonly retentionDays?: number;
  /** The text of log version 0. */
  readonly initialEntry: string;
  /** The text of log version 1, if the first tasks are claimed in the same commit. */
  readonly claimEntry?: string;
}

/** The columns of `kiwi_sagas` that a log entry can change. */
export interface SagaSummary extends WakeSchedule {
  readonly status: SagaStatus;
  readonly endedAt?: number;
  readonly openGaps: number;
  readonly errorMessage?: string;
}

export interface LogAppend {
  readonly id: string;
  readonly version: number;
  readonly entry: string;
  /** Present only if the entry changes the summary. */
  readonly summary?: SagaSummary;
  /** Replaces the saga's rows in `kiwi_retries`. Present when the entry changes them. */
  readonly retries?: readonly RetrySummary[];
  /** The actions that the entry begins to poll. Each gets a row in `kiwi_polls`. */
  readonly polls?: readonly TaskRef[];
  /** The holds that the entry begins. Each gets a row in `kiwi_held_tasks`. */
  readonly holds?: readonly StartedHold[];
  readonly lockUpdate?: LockUpdate;
  /** The cancels and repairs that made the entry. Each gets a row in `kiwi_audit_entries`. */
  readonly operatorActions?: readonly OperatorAction[];
  /** The writes that the entry undoes or accepts, with the saga's creation time. They trigger retries of conflicts. */
  readonly released?: { readonly createdAt: number; readonly writes: readonly ReleasedWrite[] };
}

/** A part of the commit statement. Its input rows are passed as one parameter for each column. */
interface StatementPart<Row> {
  readonly columns: readonly (readonly [
    name: string,
    type: string,
    getValue: (row: Row) => string | number | undefined,
  ])[];
  readonly buildSql: (rows: string) => string;
}

function buildWakeColumns<Row>(getSchedule: (row: Row) => WakeSchedule): StatementPart<Row>['columns'] {
  return [
    ['wake_at', 'float8', (row) => (getSchedule(row).wakeAt === Infinity ? undefined : getSchedule(row).wakeAt)],
    ['dormant', 'boolean', (row) => Number(getSchedule(row).isIdle)],
  ];
}

/**
 * Returns the SQL for `due_at`. The sweeper visits an idle saga only at `wake_at`, and any other saga within a second.
 */
function buildDueAtSql(previousDueAt = 'NULL'): string {
  return `least(to_timestamp(wake_at / 1000), CASE WHEN NOT dormant THEN least(${previousDueAt}, now() + interval '1 s') END)`;
}

// $1 is the node id. A saga that was planned against an outdated catalog is not inserted, and the caller plans it
// again.
const CREATE_SAGAS: StatementPart<SagaCreation> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['saga_id', 'text', (row) => toStoredSagaId(row.sagaId, row.team)],
    ['team', 'text', (row) => row.team],
    ['name', 'text', (row) => row.name],
    ['created_at', 'float8', (row) => row.createdAt],
    ...buildWakeColumns<SagaCreation>((row) => row),
    ['catalog_version', 'int', (row) => row.catalogVersion],
    ['uses', 'jsonb', (row) => row.uses],
    ['initial_entry', 'text', (row) => row.initialEntry],
    ['claim_entry', 'text', (row) => row.claimEntry],
  ],
  buildSql: (rows) => `submitted AS (SELECT * FROM ${rows}), created AS (
    INSERT INTO kiwi_sagas (id, saga_id, team, name, created_at, wake_at, is_dormant, due_at, node, uses)
    SELECT id, saga_id, team, name, to_timestamp(created_at / 1000), to_timestamp(wake_at / 1000),
      dormant, ${buildDueAtSql()}, $1::int, uses
    FROM submitted WHERE catalog_version = (SELECT version FROM kiwi_catalog_version)
    ON CONFLICT (saga_id) DO NOTHING RETURNING id
  ), logged AS (
    INSERT INTO kiwi_saga_log (saga, version, node, entry)
    SELECT id, version, $1::int, entry FROM submitted, LATERAL (VALUES (0, initial_entry), (1, claim_entry)) log (version, entry)
    WHERE entry IS NOT NULL AND id IN (SELECT id FROM created))`,
};

const INSERT_BUCKETS: StatementPart<SagaCreation> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['team', 'text', (row) => row.team],
    ['start_ms', 'int8', (row) => row.buckets!.startMs],
    ['usage_keys', 'json', (row) => JSON.stringify(row.buckets!.usageKeys)],
  ],
  buildSql: (rows) => `buckets_inserted AS (
    INSERT INTO kiwi_saga_buckets (usage_key, start_ms, node, team)
    SELECT DISTINCT json_array_elements_text(usage_keys), start_ms, $1::int, team FROM ${rows}
    WHERE id IN (SELECT id FROM created) ON CONFLICT DO NOTHING)`,
};

const INSERT_LABELS: StatementPart<SagaCreation> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['team', 'text', (row) => row.team],
    ['labels', 'json', (row) => JSON.stringify(row.labels)],
  ],
  buildSql: (rows) => `labels_inserted AS (
    INSERT INTO kiwi_saga_labels (label, saga, team) SELECT json_array_elements_text(labels), id, team FROM ${rows}
    WHERE id IN (SELECT id FROM created))`,
};

const SCHEDULE_ERASURES: StatementPart<SagaCreation> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['days', 'float8', (row) => row.retentionDays],
  ],
  buildSql: (rows) => `erasures_scheduled AS (
    INSERT INTO kiwi_scheduled_erasures (saga, retention, due_at)
    SELECT id, days * interval '24 h', now() + days * interval '24 h' FROM ${rows} WHERE id IN (SELECT id FROM created))`,
};

// A second rerun of a saga violates the primary key, so it is not created.
const LINK_RERUNS: StatementPart<SagaCreation> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['rerun_saga_id', 'text', (row) => row.sagaId],
    ['rerun_of', 'text', (row) => toStoredSagaId(row.rerunOf!, row.team)],
  ],
  buildSql: (rows) => `reruns_linked AS (
    INSERT INTO kiwi_saga_reruns (saga, rerun_saga_id) SELECT original.id, rerun_saga_id
    FROM ${rows}, LATERAL (SELECT id FROM kiwi_sagas WHERE saga_id = rerun_of OFFSET 0) original
    WHERE input.id IN (SELECT id FROM created))`,
};

// The saga's row must exist: an expired saga's log is deleted, and a node that still has the saga in memory must not
// write its versions again. The notification wakes the event streams of a followed saga.
const APPEND_ENTRIES: StatementPart<LogAppend> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['version', 'int', (row) => row.version],
    ['entry', 'text', (row) => row.entry],
  ],
  buildSql: (rows) => `appended AS (
    INSERT INTO kiwi_saga_log (saga, version, node, entry) SELECT id, version, $1::int, entry FROM ${rows}
    WHERE (SELECT CASE WHEN is_followed THEN pg_notify('${NOTIFICATION_CHANNEL}', id::text)::text = '' ELSE true END
      FROM kiwi_sagas WHERE id = input.id)
    ON CONFLICT DO NOTHING RETURNING saga AS id)`,
};

// The condition on s.id alone keeps this on the primary key, however small the table was when it was planned.
const UPDATE_SUMMARIES: StatementPart<LogAppend> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['status', 'text', (row) => row.summary!.status],
    ['ended_at', 'float8', (row) => row.summary!.endedAt],
    ['open_gaps', 'int', (row) => row.summary!.openGaps],
    ['error_message', 'text', (row) => row.summary!.errorMessage],
    ...buildWakeColumns<LogAppend>((row) => row.summary!),
  ],
  buildSql: (
    rows,
  ) => `summary AS MATERIALIZED (SELECT * FROM ${rows} WHERE id IN (SELECT id FROM appended)), summarised AS (
    UPDATE kiwi_sagas s SET (status, ended_at, open_gaps, error_message, wake_at, is_dormant, due_at) = (
      SELECT status, to_timestamp(ended_at / 1000), open_gaps, error_message,
        to_timestamp(wake_at / 1000), dormant, ${buildDueAtSql('s.due_at')}
      FROM summary WHERE id = s.id)
    WHERE s.id = ANY (ARRAY(SELECT id FROM summary))
    RETURNING CASE WHEN s.ended_at IS NOT NULL AND s.node <> $1::int THEN pg_notify('${NOTIFICATION_CHANNEL}', s.id::text) END)`,
};

// The DELETE does not see the rows that the INSERT adds.
const REPLACE_RETRIES: StatementPart<LogAppend> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['retries', 'json', (row) => JSON.stringify(row.retries!.map(toRetryRecord))],
  ],
  buildSql: (
    rows,
  ) => `retried AS MATERIALIZED (SELECT * FROM ${rows} WHERE id IN (SELECT id FROM appended)), retries_deleted AS (
    DELETE FROM kiwi_retries WHERE saga = ANY (ARRAY(SELECT id FROM retried))
  ), retries_inserted AS (
    INSERT INTO kiwi_retries (saga, source, unreachable_target, retrying_since, probe_at)
    SELECT id, source, "unreachableTarget", to_timestamp("retryingSince" / 1000), to_timestamp("probeAt" / 1000)
    FROM retried, json_to_recordset(retries)
      AS retry (source text, "unreachableTarget" text, "retryingSince" float8, "probeAt" float8))`,
};

const START_POLLS: StatementPart<LogAppend> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['polls', 'json', (row) => JSON.stringify(row.polls)],
  ],
  buildSql: (rows) => `polls_started AS (
    INSERT INTO kiwi_polls (saga, step, fencing_token) SELECT id, "stepIndex", "fencingToken"
    FROM ${rows}, json_to_recordset(polls) AS poll ("stepIndex" int, "fencingToken" int)
    WHERE id IN (SELECT id FROM appended) ON CONFLICT DO NOTHING)`,
};

const START_HOLDS: StatementPart<LogAppend> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['version', 'int', (row) => row.version],
    ['holds', 'json', (row) => JSON.stringify(row.holds)],
  ],
  buildSql: (rows) => `holds_started AS (
    INSERT INTO kiwi_held_tasks (saga, step, version, source, is_action)
    SELECT id, "stepIndex", version, source, phase = 'action'
    FROM ${rows}, json_to_recordset(holds) AS hold ("stepIndex" int, source text, phase text)
    WHERE id IN (SELECT id FROM appended) ON CONFLICT DO NOTHING)`,
};

const INSERT_AUDIT_ENTRIES: StatementPart<LogAppend> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['actions', 'json', (row) => JSON.stringify(row.operatorActions)],
  ],
  buildSql: (rows) => `audited AS (
    INSERT INTO kiwi_audit_entries (actor, action, target, details) SELECT "by", action, target, details
    FROM ${rows}, json_to_recordset(actions) AS entry ("by" text, action text, target text, details json)
    WHERE id IN (SELECT id FROM appended))`,
};

const UPDATE_LOCKS: StatementPart<SagaCreation | LogAppend> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['lock_update', 'json', (row) => JSON.stringify({ id: row.id, ...row.lockUpdate })],
  ],
  buildSql: (rows) => `lock_updates AS (SELECT * FROM ${rows})`,
};

// In the select list of the aggregate, this runs after all the inserts that can wait for another node. A node that waits
// for the function's advisory lock therefore never blocks the node that holds it. Ids sort in order of submission.
const SELECT_GRANTED_SAGAS = `kiwi_update_locks(${LOCK_CLASS}, (
  SELECT json_agg(lock_update ORDER BY id) FROM lock_updates WHERE id IN (TABLE written)))`;

const TRIGGER_CONFLICTS: StatementPart<LogAppend> = {
  columns: [
    ['id', 'uuid', (row) => row.id],
    ['created_at', 'float8', (row) => row.released!.createdAt],
    ['writes', 'json', (row) => JSON.stringify(row.released!.writes.map(toWriteRecord))],
  ],
  buildSql: (rows) => `released_writes AS (
    SELECT id, to_timestamp(created_at / 1000) AS created_at, step, database
    FROM ${rows}, json_to_recordset(writes) AS write (step int, database text) WHERE id IN (SELECT id FROM appended)
  ), triggered AS (${buildTriggerSql('released_writes')})`,
};

/** The keys are the column names of `json_to_recordset` in `REPLACE_RETRIES`. */
function toRetryRecord({ source, unreachableTarget, retryingSince, probeAt }: RetrySummary): object {
  return { source, unreachableTarget, retryingSince, probeAt };
}

/** The keys are the column names of `json_to_recordset` in `TRIGGER_CONFLICTS`. */
function toWriteRecord(write: ReleasedWrite): object {
  return { step: write.step, database: write.database };
}

const sqlByName = new Map<string, string>();

/**
 * Returns one prepared statement for all the writes. Its first value is the comma-separated ids of the writes that took
 * effect. If a write updates locks, its second value is the ids of the sagas that were granted theirs.
 * Each column is passed as one text with a line for each row, which needs no escaping because no value is empty
 * or contains a line break.
 */
export function buildCommitStatement(
  node: number,
  creations: readonly SagaCreation[],
  appends: readonly LogAppend[],
): QueryConfig {
  const parts: StatementPart<never>[] = [];
  const values: (string | number)[] = [node];
  // The name has one digit for each part, which says whether the statement includes it.
  let name = 'kiwi_commit_';
  const addPart = <Row>(part: StatementPart<Row>, rows: readonly Row[], hasPart?: (row: Row) => unknown): void => {
    const partRows = hasPart ? rows.filter(hasPart) : rows;
    name += partRows.length === 0 ? '0' : '1';
    if (partRows.length === 0) return;
    parts.push(part);
    for (const [, , getValue] of part.columns) values.push(partRows.map(getValue).join('\n'));
  };
  addPart(CREATE_SAGAS, creations);
  addPart(INSERT_BUCKETS, creations, ({ buckets }) => buckets);
  addPart(INSERT_LABELS, creations, ({ labels }) => labels);
  addPart(LINK_RERUNS, creations, ({ rerunOf }) => rerunOf !== undefined);
  addPart(SCHEDULE_ERASURES, creations, ({ retentionDays }) => retentionDays !== undefined);
  addPart(APPEND_ENTRIES, appends);
  addPart(UPDATE_SUMMARIES, appends, ({ summary }) => summary);
  addPart(REPLACE_RETRIES, appends, ({ retries }) => retries);
  addPart(TRIGGER_CONFLICTS, appends, ({ released }) => released);
  addPart(START_POLLS, appends, ({ polls }) => polls);
  addPart(START_HOLDS, appends, ({ holds }) => holds);
  addPart(INSERT_AUDIT_ENTRIES, appends, ({ operatorActions }) => operatorActions);
  addPart(UPDATE_LOCKS, [...creations, ...appends], ({ lockUpdate }) => lockUpdate);
  return { name, text: sqlByName.getOrInsertComputed(name, () => buildStatementSql(parts)), values };
}

function buildStatementSql(parts: readonly StatementPart<never>[]): string {
  let parameterNumber = 1;
  const statements = parts.map(({ columns, buildSql }) => {
    const arrays = columns.map(([, type]) => `string_to_array($${++parameterNumber}, chr(10), '')::${type}[]`);
    return buildSql(`unnest(${arrays.join(', ')}) AS input (${columns.map(([name]) => name).join(', ')})`);
  });
  const writtenTables = [
    parts.includes(CREATE_SAGAS) && 'TABLE created',
    parts.includes(APPEND_ENTRIES) && 'TABLE appended',
  ].filter(Boolean);
  const grantedSagas = parts.includes(UPDATE_LOCKS) ? `, ${SELECT_GRANTED_SAGAS}` : '';
  return `WITH ${statements.join(', ')}, written AS (${writtenTables.join(' UNION ALL ')})
    SELECT string_agg(id::text, ',')${grantedSagas} FROM written`;
}
