import pg from 'pg';
import type { RowHistory } from '../../base/row-history.ts';
import type { RowHistoryTable } from '../database.ts';
import {
  buildRowIdScope,
  formatHistoryRecord,
  HISTORY_STATE,
  HISTORY_STEP,
  KEY_SEPARATOR,
  MAX_ROW_ID,
  parseHistoryRecord,
  PRUNE_BATCH_SIZE,
  ROW_ID_HASH_LENGTH,
  ROW_ID_PREFIX,
} from '../row-history-format.ts';
import { createNamedStatement } from './batch.ts';
import type { PostgresSession } from './session.ts';

const INSERT_COLUMNS = '(saga, step, state, content)';
const UPDATE_ON_CONFLICT = 'ON CONFLICT (saga, step) DO UPDATE SET created_at = now(), content =';

export class PostgresRowHistory implements RowHistoryTable {
  constructor(
    private readonly session: PostgresSession,
    private readonly receiptsTable: string,
  ) {}

  async lockRecords(rowIds: readonly string[]): Promise<Map<string, RowHistory>> {
    if (rowIds.length === 0) return new Map();
    const buildSql = (condition: string): string => `SELECT json_object_agg(saga, content) FROM (
      SELECT saga, content FROM ${this.receiptsTable} WHERE ${condition} AND step = ${HISTORY_STEP} ORDER BY saga FOR UPDATE) locked`;
    const json = await this.session.queryValue(
      rowIds.length === 1
        ? { ...createNamedStatement(buildSql('saga = $1')), values: rowIds }
        : { text: buildSql('saga = ANY ($1::uuid[])'), values: [`{${rowIds.join(',')}}`] },
    );
    const contents = Object.entries(JSON.parse(json ?? '{}') as Record<string, string | null>);
    return new Map(contents.map(([id, content]) => [id, parseHistoryRecord(content)]));
  }

  async saveRecords(records: ReadonlyMap<string, RowHistory>): Promise<void> {
    if (records.size === 0) return;
    this.session.queue({
      ...createNamedStatement(
        buildSaveRecordsSql(this.receiptsTable, 'key::uuid', 'value', 'json_each_text($1::json)'),
      ),
      values: [
        JSON.stringify(Object.fromEntries([...records].map(([id, record]) => [id, formatHistoryRecord(record)]))),
      ],
    });
  }

  async pruneRecords(minAgeMs: number, cursor: string): Promise<string | undefined> {
    const lastId = await this.session.queryValue({
      text: `WITH batch AS (
          SELECT saga FROM ${this.receiptsTable} WHERE saga > $1 AND saga <= '${MAX_ROW_ID}' ORDER BY saga LIMIT ${PRUNE_BATCH_SIZE}),
        pruned AS (
          DELETE FROM ${this.receiptsTable} WHERE saga = ANY (ARRAY(TABLE batch)) AND step = ${HISTORY_STEP}
            AND created_at < now() - $2::float8 * interval '1 millisecond')
        SELECT saga FROM batch ORDER BY saga OFFSET ${PRUNE_BATCH_SIZE - 1}`,
      values: [cursor, String(minAgeMs)],
    });
    return lastId ?? undefined;
  }
}

/** Returns the statement that stores the record `contentSql` under `rowIdSql`, for each row of `fromSql`. */
export function buildSaveRecordsSql(
  receiptsTable: string,
  rowIdSql: string,
  contentSql: string,
  fromSql: string,
): string {
  return `INSERT INTO ${receiptsTable} ${INSERT_COLUMNS}
    SELECT ${rowIdSql}, ${HISTORY_STEP}, '${HISTORY_STATE}', ${contentSql} FROM ${fromSql} ORDER BY 1
    ${UPDATE_ON_CONFLICT} excluded.content`;
}

/** Returns the SQL equivalent of `computeRowId`. `keyTexts` is SQL for the text of each key column. */
export function buildRowIdSql(table: string, key: readonly string[], keyTexts: readonly string[]): string {
  const [scope, separator] = [buildRowIdScope(table, key), KEY_SEPARATOR].map((text) => pg.escapeLiteral(text));
  const digest = `sha256(convert_to(concat_ws(${separator}, ${scope}, ${keyTexts.join(', ')}), 'UTF8'))`;
  return `('${ROW_ID_PREFIX}' || left(encode(${digest}, 'hex'), ${ROW_ID_HASH_LENGTH}))::uuid`;
}

/**
 * The SQL that maintains the row history in a single-statement write, whose CTE `written` contains the changed rows.
 */
export interface HistorySql {
  /** Empty, or further CTEs with a leading comma. */
  readonly ctes: string;
  /** SQL for the members of the JSON object `HistoryChange.previous`, in a query that aggregates `written`. */
  readonly previous: string;
  /** SQL for the member of one row of `written`. */
  readonly previousOfRow: string;
}

interface HistorySqlOptions {
  readonly receiptsTable: string;
  /** SQL for the id of a row of `written`, and for the JSON text of its patch. */
  readonly rowIdSql: string;
  readonly patchSql: string;
  /** A patch with the same keys as the value of `patchSql`. If it is empty, the history records are only read. */
  readonly patch: RowHistory;
}

/** Returns the SQL equivalent of `applyHistoryPatch`. */
export function buildHistorySql({ receiptsTable, rowIdSql, patchSql, patch }: HistorySqlOptions): HistorySql {
  if (Object.keys(patch).length === 0) {
    const lookup = `(SELECT ${buildMemberSql('current')} FROM ${receiptsTable} WHERE saga = ${rowIdSql} AND step = ${HISTORY_STEP})`;
    return { ctes: '', previous: `string_agg(${lookup}, ',')`, previousOfRow: lookup };
  }
  const currentEntriesSql = `coalesce(record.content::jsonb -> 'current', '{}')`;
  const counterKeys = Object.keys(patch).filter((name) => typeof patch[name] === 'number');
  const counters = counterKeys
    .map((name) => pg.escapeLiteral(name))
    .map((name) => ` || jsonb_build_object(${name}, coalesce((${currentEntriesSql} ->> ${name})::bigint, 0) + 1)`);
  // Only the upsert sees a record that was committed while the statement waited for row locks. RETURNING cannot return
  // the old value, so the record stores a copy in `previous`. Increments need no copy: their undo reads no entry that
  // they change.
  const hasOnlyIncrements = counterKeys.length === Object.keys(patch).length;
  const entries = hasOnlyIncrements
    ? `'current', ${currentEntriesSql}${counters.join('')}`
    : `'previous', ${currentEntriesSql}, 'current', ${currentEntriesSql} || (excluded.content::jsonb -> 'current')${counters.join('')}`;
  const member = buildMemberSql(hasOnlyIncrements ? 'current' : 'previous');
  return {
    ctes: `, history AS (
      INSERT INTO ${receiptsTable} AS record ${INSERT_COLUMNS}
      SELECT ${rowIdSql}, ${HISTORY_STEP}, '${HISTORY_STATE}', concat('{"current":', ${patchSql}, '}') FROM written
      ${UPDATE_ON_CONFLICT} jsonb_build_object(${entries})::text
      RETURNING saga, content)`,
    previous: `(SELECT string_agg(${member}, ',') FROM history)`,
    previousOfRow: `(SELECT ${member} FROM history WHERE saga = ${rowIdSql})`,
  };
}

function buildMemberSql(entry: 'current' | 'previous'): string {
  return `concat('"', saga, '":', coalesce(content::json -> '${entry}', 'null'))`;
}
