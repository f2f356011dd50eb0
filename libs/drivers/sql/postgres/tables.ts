import pg from 'pg';
import { createStepFailure } from '../../base/errors.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import type { ForeignKeyReference } from '../cascade.ts';
import type { Trigger, WriteKind } from '../side-effects/catalog.ts';
import { isReadOnlyTrigger } from '../side-effects/trigger-analysis.ts';
import { createNamedStatement, type Statement } from './batch.ts';
import { HAS_EXACT_TEXT_SQL } from './images.ts';
import type { PostgresSession } from './session.ts';
import { getValueCodec, type TableColumn, buildTypeSql } from './types.ts';

/** A table's definition. The property names are the JSON keys in `DEFINITION_SQL`. */
export interface Table {
  readonly oid: string;
  /** The qualified, quoted name. */
  readonly sql: string;
  /** `pg_class.relkind` */
  readonly kind: string;
  readonly columns: readonly TableColumn[];
  /** Sets of columns that are unique and never null, the primary key first. */
  readonly keys: readonly (readonly string[])[];
  /** The tables that inherit from this table, excluding partitions. */
  readonly inheritanceChildren: readonly string[];
  /** The foreign keys with a referential action that reference any table in `memberOids`. */
  readonly references: readonly ForeignKeyReference[];
  /** The OIDs of the table, its partitions and its inheritance children, or of a view and its base tables. */
  readonly memberOids: readonly string[];
  /** The enabled triggers and the rules of all members. */
  readonly triggers: readonly Trigger[];
  /** The value of `buildTriggerVersionSql`. */
  readonly triggerVersion: string;
  /** The commands that the table's own rules rewrite. */
  readonly ruleEvents: readonly WriteKind[];
  /** Rules count as triggers in this property and the next two. */
  readonly hasTriggers: boolean;
  readonly hasAfterTriggers: boolean;
  readonly hasWritingTriggers: boolean;
  /** Whether a constraint of the table, or a foreign key that references it, is deferrable. */
  readonly hasDeferrableConstraints: boolean;
  /** Whether a foreign key of the table references the table itself. */
  readonly isSelfReferencing: boolean;
  /** The columns that any foreign key references. */
  readonly referencedColumns: readonly string[];
  /** The privileges of the source's user: `select` and `insert` on every column, and `update` on any. */
  readonly privileges: readonly (WriteKind | 'select')[];
  /** Whether row-level security applies to the source's user. It does not apply to a cascade. */
  readonly hidesRows: boolean;
  /** Whether the connection's default settings allow a single-statement write. */
  readonly hasStandardSettings: boolean;
  /** The JSON text that this object was parsed from. */
  readonly definition: string;
}

export const HAS_STANDARD_SETTINGS_SQL = `${HAS_EXACT_TEXT_SQL} AND current_setting('default_transaction_isolation') = 'read committed'`;

const buildColumnNamesSql = (table: string, attributeNumbers: string): string => `(
  SELECT json_agg((SELECT attname FROM pg_attribute WHERE attrelid = ${table} AND attnum = number) ORDER BY ordinal)
  FROM unnest(${attributeNumbers}) WITH ORDINALITY AS attribute(number, ordinal))`;

export const buildQualifiedNameSql = (table: string): string =>
  `(SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class relation WHERE relation.oid = ${table})`;

/** SQL for the columns and the keys, as JSON, of the `pg_class` row `c`. */
export const COLUMNS_SQL = `(
  SELECT coalesce(json_agg(json_build_object('name', attname, 'type', ${buildTypeSql('atttypid')},
    'typeVersion', ARRAY[atttypid::bigint, atttypmod], 'declaredType', format_type(atttypid, atttypmod),
    'isNullable', NOT attnotnull, 'isGenerated', attgenerated <> '', 'isAlwaysIdentity', attidentity = 'a',
    'hasDefault', atthasdef OR attidentity <> '', 'isReadable', has_column_privilege(c.oid, attnum, 'SELECT'),
    'initial', array_to_string(attmissingval, '')) ORDER BY attnum), '[]')
  FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)`;
const buildUniqueIndexesSql = (condition: string): string => `(
  SELECT coalesce(json_agg(${buildColumnNamesSql('c.oid', 'indkey[:indnkeyatts - 1]')} ORDER BY NOT indisprimary, indexrelid), '[]')
  FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    AND ${condition})`;
export const KEYS_SQL = buildUniqueIndexesSql(`NOT EXISTS (
      SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey[:indnkeyatts - 1]) AND NOT attnotnull)`);
/** SQL for `TableSchema.uniqueKeys`. A deferrable constraint may not reject a duplicate before the commit. */
export const UNIQUE_KEYS_SQL = buildUniqueIndexesSql('indimmediate');

/** SQL for the source of the `pg_proc` row `p`: empty for a function that only sets columns, and null if it is not SQL. */
export const ROUTINE_BODY_SQL = `CASE (SELECT lanname FROM pg_language WHERE oid = p.prolang)
  WHEN 'plpgsql' THEN p.prosrc WHEN 'sql' THEN nullif(p.prosrc, '') WHEN 'internal' THEN ''
  WHEN 'c' THEN CASE WHEN p.prosrc IN ('moddatetime', 'insert_username', 'autoinc') THEN '' END END`;

/** Returns SQL for a version string that changes whenever a trigger of the table, or a trigger's function, changes. */
export function buildTriggerVersionSql(tableOid: string): string {
  return `(SELECT coalesce(string_agg(concat(t.xmin, '.', (SELECT xmin FROM pg_proc WHERE oid = tgfoid)), ' ' ORDER BY t.oid), '')
    FROM pg_trigger t WHERE tgrelid = ${tableOid} AND NOT tgisinternal)`;
}

const TRIGGER_EVENTS_SQL = `array_remove(ARRAY[CASE WHEN tgtype & 4 > 0 THEN 'insert' END,
  CASE WHEN tgtype & 8 > 0 THEN 'delete' END, CASE WHEN tgtype & 16 > 0 THEN 'update' END], NULL)`;

const DEFINITION_SQL = `
  WITH RECURSIVE hierarchy(member) AS (
    SELECT to_regclass($1)::oid
    UNION
    SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = member) || ARRAY(
      SELECT refobjid FROM pg_depend WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
        AND objid = (SELECT oid FROM pg_rewrite WHERE ev_class = member AND rulename = '_RETURN')))
    FROM hierarchy),
  members AS (SELECT array_agg(member) AS oids FROM hierarchy),
  triggers AS (SELECT pg_trigger.* FROM pg_trigger WHERE tgrelid = ANY ((SELECT oids FROM members)::oid[])),
  rules AS (
    SELECT oid, ev_class, CASE ev_type WHEN '2' THEN 'update' WHEN '3' THEN 'insert' ELSE 'delete' END AS event
    FROM pg_rewrite WHERE ev_class = ANY ((SELECT oids FROM members)::oid[]) AND ev_type <> '1' AND ev_enabled <> 'D'),
  foreign_keys AS (
    SELECT * FROM pg_constraint WHERE oid = ANY (ARRAY(SELECT tgconstraint FROM triggers))
      AND confrelid = ANY ((SELECT oids FROM members)::oid[]))
  SELECT json_build_object('oid', c.oid, 'sql', ${buildQualifiedNameSql('c.oid')}, 'kind', relkind,
    'columns', ${COLUMNS_SQL}, 'keys', ${KEYS_SQL},
    'inheritanceChildren', ARRAY(SELECT ${buildQualifiedNameSql('member')} FROM hierarchy WHERE member <> c.oid AND relkind = 'r' ORDER BY member),
    'references', ARRAY(
      SELECT json_build_object('table', ${buildQualifiedNameSql('conrelid')}, 'onDelete', confdeltype, 'onUpdate', confupdtype,
        'columns', ${buildColumnNamesSql('conrelid', 'conkey')}, 'referenced', ${buildColumnNamesSql('confrelid', 'confkey')})
      FROM foreign_keys WHERE conparentid NOT IN (SELECT oid FROM foreign_keys)
        AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) ORDER BY oid),
    'memberOids', (SELECT oids FROM members), 'triggerVersion', ${buildTriggerVersionSql('c.oid')},
    'triggers', ARRAY(
      SELECT jsonb_build_object('events', ${TRIGGER_EVENTS_SQL}, 'body', (SELECT ${ROUTINE_BODY_SQL} FROM pg_proc p WHERE p.oid = tgfoid))
      FROM triggers WHERE NOT tgisinternal AND tgenabled <> 'D'
      UNION SELECT jsonb_build_object('events', ARRAY[event], 'body', pg_get_ruledef(oid)) FROM rules ORDER BY 1),
    'ruleEvents', ARRAY(SELECT event FROM rules WHERE ev_class = c.oid ORDER BY 1),
    'hasTriggers', EXISTS (SELECT FROM triggers WHERE NOT tgisinternal) OR EXISTS (TABLE rules),
    'hasAfterTriggers', EXISTS (SELECT FROM triggers WHERE NOT tgisinternal AND tgtype & 2 = 0) OR EXISTS (TABLE rules),
    'hasDeferrableConstraints', EXISTS (SELECT FROM triggers WHERE tgdeferrable),
    'isSelfReferencing', EXISTS (SELECT FROM foreign_keys WHERE conrelid = ANY ((SELECT oids FROM members)::oid[])),
    'referencedColumns', ARRAY(SELECT DISTINCT attname FROM foreign_keys
      JOIN pg_attribute ON attrelid = confrelid AND attnum = ANY (confkey) ORDER BY 1),
    'privileges', array_remove(ARRAY[CASE WHEN has_table_privilege(c.oid, 'SELECT') THEN 'select' END,
      CASE WHEN has_table_privilege(c.oid, 'DELETE') THEN 'delete' END,
      CASE WHEN has_any_column_privilege(c.oid, 'UPDATE') THEN 'update' END,
      (SELECT CASE WHEN bool_and(has_column_privilege(c.oid, attnum, 'INSERT')) THEN 'insert' END
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '')], NULL),
    'hidesRows', row_security_active(c.oid), 'hasStandardSettings', ${HAS_STANDARD_SETTINGS_SQL})::text
  FROM pg_class c WHERE c.oid = (SELECT to_regclass($1)) AND relname <> '${RECEIPTS_TABLE}'`;

const SELECT_DEFINITION = createNamedStatement(DEFINITION_SQL);

/** Appears in the error message of a statement that aborted itself because one of its checks failed. */
export const ABORT_MARKER = 'kiwi_fabric_stop';

/**
 * Returns SQL that raises an error containing `ABORT_MARKER` and the value of `reason`. `reason` must not be constant,
 * or the planner would raise the error.
 */
export function buildAbortSql(reason: string): string {
  return `concat('${ABORT_MARKER}:', ${reason})::integer`;
}

const ASSERT_DEFINITION = createNamedStatement(
  `SELECT CASE WHEN (${DEFINITION_SQL}) = $2 THEN 0 ELSE ${buildAbortSql('$1')} END`,
);

/** Returns a statement that fails if the table's definition has changed since it was loaded. */
export function buildDefinitionCheck({ sql, definition }: Table): Statement {
  return { ...ASSERT_DEFINITION, values: [sql, definition] };
}

/** Caches the definitions of a database's tables. A `Table` keeps its object identity until its definition changes. */
export class TableCache {
  private readonly tablesByName = new Map<string, Table>();
  /** A session runs at most one transaction that locks tables. */
  private readonly locksBySession = new WeakMap<PostgresSession, Map<string, { table: Table; toDelete: boolean }>>();

  /** Returns the last loaded definition, which may be stale. */
  getCached(name: string): Table | undefined {
    return this.tablesByName.get(name);
  }

  async load(session: PostgresSession, name: string): Promise<Table> {
    const definition = await session.queryValue({ ...SELECT_DEFINITION, values: [name] });
    let table = this.tablesByName.get(name);
    if (definition === null) {
      this.tablesByName.delete(name);
      throw createStepFailure(`The table ${name} does not exist.`);
    }
    if (table?.definition !== definition) this.tablesByName.set(name, (table = parseTable(definition)));
    return table;
  }

  /** Loads a definition under a lock that blocks column changes and, with `toDelete`, new foreign keys to the table. */
  async lock(session: PostgresSession, name: string, { toDelete = false } = {}): Promise<Table> {
    const sessionLocks = this.locksBySession.getOrInsert(session, new Map());
    const existingLock = sessionLocks.get(name);
    if (existingLock && (existingLock.toDelete || !toDelete)) return existingLock.table;
    const { sql, kind } = this.getCached(name) ?? (await this.load(session, name));
    session.queue(toDelete && kind !== 'f' ? `LOCK TABLE ${sql} IN ROW EXCLUSIVE MODE` : `SELECT FROM ${sql} LIMIT 0`);
    const table = await this.load(session, name);
    sessionLocks.set(name, { table, toDelete });
    return table;
  }

  getLocked(session: PostgresSession, name: string): Table | undefined {
    return this.locksBySession.get(session)?.get(name)?.table;
  }
}

function parseTable(definition: string): Table {
  const table = JSON.parse(definition) as Table;
  const columns = table.columns.map((column): TableColumn => ({
    ...column,
    sql: pg.escapeIdentifier(column.name),
    codec: getValueCodec(column.type),
    isTemporal: column.type.category === 'D',
    isFloat: column.type.builtIn === 'float4' || column.type.builtIn === 'float8',
    // A volatile default, or a later rewrite of the table, leaves no record of the value that existing rows got.
    initial: column.initial ?? (column.hasDefault ? undefined : null),
  }));
  return { ...table, columns, definition, hasWritingTriggers: !table.triggers.every(isReadOnlyTrigger) };
}

/** Returns the table reference that includes partitions and excludes inheritance children. */
export function buildOnlyTableSql(table: Table): string {
  return table.kind === 'r' ? `ONLY ${table.sql}` : table.sql;
}
