import type { Condition } from '#connector';
import { isJsonNumber, type Json } from '#json';
import { getColumn } from '../../base/commands.ts';
import { AttemptAbortedError, SourceError } from '../../base/errors.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import type { ObservedTable, Routine, TableName, TriggerCatalog, WriteCounts } from '../side-effects/catalog.ts';
import type { RowImage } from '../receipt-content.ts';
import { createNamedStatement } from './batch.ts';
import { Parameters, buildWhereSql } from './dml.ts';
import { parseExactTextResult, buildJsonArraySql, buildRowImageSql, buildExactTextSelect } from './images.ts';
import type { PostgresSession } from './session.ts';
import { buildQualifiedNameSql, ROUTINE_BODY_SQL, type Table, type TableCache } from './tables.ts';

// Names in a trigger resolve through the session's search path. The trigger's function can set a different path,
// usually its table's schema.
const FIND_TABLE = createNamedStatement(`
  SELECT format('%I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relname = $2 AND has_schema_privilege(n.oid, 'USAGE') AND coalesce(nspname = $1,
    pg_table_is_visible(c.oid) OR n.oid = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($3)))
  ORDER BY pg_table_is_visible(c.oid) DESC LIMIT 1`);

const FIND_ROUTINES = createNamedStatement(`
  SELECT coalesce(json_agg(json_build_object('name', proname, 'parameterNames', coalesce(proargnames, '{}'),
    'body', ${ROUTINE_BODY_SQL})), '[]')
  FROM pg_proc p WHERE proname = ANY (ARRAY(SELECT json_array_elements_text($1))::name[]) AND provolatile = 'v'
    AND pronamespace <> 'pg_catalog'::regnamespace
    AND prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))`);

const COUNT_WRITES = createNamedStatement(`
  SELECT json_agg(json_build_array(oid, ${buildQualifiedNameSql('coalesce(pg_partition_root(counted.oid), counted.oid)')},
    inserted, modified)) FILTER (WHERE inserted + modified > 0), current_setting('track_counts')
  FROM (SELECT oid, pg_stat_get_xact_tuples_inserted(oid) AS inserted,
      pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid) AS modified
    FROM pg_class WHERE relkind = 'r' AND relpersistence <> 't' AND relname <> '${RECEIPTS_TABLE}'
      AND relnamespace <> 'pg_catalog'::regnamespace) counted`);

const INTEGER_BITS: Readonly<Record<string, number>> = { int2: 16, int4: 32, int8: 64 };
/** After `removeInvalidValues`, a cast to one of these types cannot fail. */
const SAFE_TYPES = new Set([...Object.keys(INTEGER_BITS), 'uuid', 'text', 'varchar', 'bpchar']);
const SAVEPOINT_NAME = 'kiwi_catalog_read';

export class PostgresTriggerCatalog implements TriggerCatalog {
  readonly hasBackslashEscapes = false;
  readonly firesCascadeTriggers = true;

  constructor(
    private readonly session: PostgresSession,
    private readonly tables: TableCache,
    private readonly options = { isInTransaction: false },
  ) {}

  async openTable(sql: string): Promise<ObservedTable | undefined> {
    try {
      const readTable = (): Promise<Table> => this.tables.load(this.session, sql);
      // A foreign key can reference a schema on which the user lacks USAGE.
      const table =
        this.tables.getLocked(this.session, sql) ??
        (await (this.tables.getCached(sql) ? readTable() : this.runInSavepoint(readTable)));
      if (!table) return undefined;
      return {
        sql,
        columns: table.columns.filter(({ isReadable }) => isReadable),
        key: table.keys[0] ?? [],
        triggers: table.triggers,
        listReferences: async () => table.references,
        lockRows: (conditions, maxRows) => this.lockRows(table, conditions, maxRows),
      };
    } catch (error) {
      if (error instanceof AttemptAbortedError) return undefined;
      throw error;
    }
  }

  async findTable({ schema, name }: TableName, origin?: string): Promise<string | undefined> {
    return (
      (await this.session.queryValue({ ...FIND_TABLE, values: [schema ?? null, name, origin ?? null] })) ?? undefined
    );
  }

  async findRoutines(names: readonly string[]): Promise<Routine[]> {
    return JSON.parse(
      (await this.session.queryValue({ ...FIND_ROUTINES, values: [JSON.stringify(names)] }))!,
    ) as Routine[];
  }

  /**
   * Returns the transaction's write counts by table. Writes to a partition, an inheritance child or a view's base table
   * are attributed to the table in `names` that contains it.
   */
  async countWrites(names: readonly string[]): Promise<Map<string, WriteCounts>> {
    const [[json, isTracked] = []] = (await this.session.query(COUNT_WRITES)).rows;
    if (isTracked !== 'on') return new Map();
    const requestedTables = names.flatMap((name) => this.tables.getCached(name) ?? []);
    const counts = new Map(names.map((name) => [name, { inserted: 0, modified: 0 }]));
    for (const [oid, rootName, insertedCount, modifiedCount] of JSON.parse(json ?? '[]') as [
      string,
      string,
      number,
      number,
    ][]) {
      const owner =
        requestedTables.find((table) => table.oid === oid) ??
        requestedTables.find(({ memberOids }) => memberOids.includes(oid));
      const count = counts.getOrInsert(owner?.sql ?? rootName, { inserted: 0, modified: 0 });
      count.inserted += insertedCount;
      count.modified += modifiedCount;
    }
    return counts;
  }

  private async lockRows(
    table: Table,
    conditions: readonly Condition[],
    maxRows: number,
  ): Promise<RowImage[] | undefined> {
    const columns = table.columns.filter(({ isReadable }) => isReadable);
    const isFilterReadable = conditions.every(({ column }) => columns.some(({ name }) => name === column));
    if (!table.privileges.includes('update') || columns.length === 0 || !isFilterReadable) return undefined;
    if (table.kind !== 'r' && table.kind !== 'p') return undefined;
    const selectRows = (): Promise<RowImage[] | undefined> => this.selectForUpdate(table, conditions, maxRows);
    // A row security policy can raise an error, and so can casting a value from a column of another type.
    const canFail =
      table.hidesRows || conditions.some(({ column }) => !SAFE_TYPES.has(getColumn(table, column).type.builtIn ?? ''));
    return canFail ? this.runInSavepoint(selectRows) : selectRows();
  }

  /**
   * Runs `operation` and returns undefined if the database rejects one of its statements. The transaction then
   * continues.
   */
  private async runInSavepoint<T>(operation: () => Promise<T>): Promise<T | undefined> {
    const { isInTransaction } = this.options;
    if (isInTransaction) await this.session.query({ text: `SAVEPOINT ${SAVEPOINT_NAME}` });
    let result: T | undefined;
    try {
      result = await operation();
    } catch (error) {
      if (!(error instanceof AttemptAbortedError) && !(error instanceof SourceError && error.isPermanent)) throw error;
      if (isInTransaction) await this.session.rollBackTo(SAVEPOINT_NAME);
    }
    if (isInTransaction) this.session.queue(`RELEASE ${SAVEPOINT_NAME}`);
    return result;
  }

  private async selectForUpdate(
    table: Table,
    conditions: readonly Condition[],
    maxRows: number,
  ): Promise<RowImage[] | undefined> {
    const columns = table.columns.filter(({ isReadable }) => isReadable);
    const parameters = new Parameters();
    const validConditions = conditions.map((condition) => removeInvalidValues(table, condition));
    const where = conditions.length > 0 ? buildWhereSql(table, validConditions, parameters) : 'true';
    const fromClause = `FROM ${table.sql} t WHERE ${where} LIMIT ${maxRows + 1}`;
    // An unfiltered table with more than `maxRows` rows is not locked.
    const isWithinLimitSql =
      conditions.length > 0 ? 'true' : `(SELECT count(*) FROM (SELECT ${fromClause}) counted) <= ${maxRows}`;
    const result = await this.session.query({
      text: buildExactTextSelect(
        `SELECT ${isWithinLimitSql}`,
        `SELECT ${buildJsonArraySql('image')} FROM (
          SELECT ${buildRowImageSql(columns, 't')} AS image FROM ${table.sql} t WHERE ${where} AND ${isWithinLimitSql}
          LIMIT ${maxRows + 1} FOR NO KEY UPDATE OF t) locked`,
      ),
      values: parameters.values,
    });
    const [wasRead, json = '[]'] = parseExactTextResult(result.rows);
    const images = JSON.parse(json) as RowImage[];
    return wasRead === 't' && images.length <= maxRows ? images : undefined;
  }
}

/**
 * Removes the values that are invalid for the column's type. A value from a trigger's row or from user SQL can have a
 * different type than the column, for example in a branch that does not run. Such a value matches no row, and casting
 * it would abort the transaction.
 */
function removeInvalidValues(table: Table, condition: Condition): Condition {
  const typeName = getColumn(table, condition.column).type.builtIn ?? '';
  const bitCount = INTEGER_BITS[typeName];
  if (!Array.isArray(condition.value) || (!bitCount && typeName !== 'uuid')) return condition;
  const isValid = (value: Json): boolean => {
    if (typeof value !== 'string' && !isJsonNumber(value)) return value === null;
    const text = value.toString();
    if (!bitCount) return /^\{?(?:[\da-f]{4}-?){7}[\da-f]{4}\}?$/i.test(text);
    return /^\s*[+-]?\d+\s*$/.test(text) && BigInt.asIntN(bitCount, BigInt(text)) === BigInt(text);
  };
  return { ...condition, value: condition.value.filter(isValid) };
}
