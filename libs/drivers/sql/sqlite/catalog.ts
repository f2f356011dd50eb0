import { findByName, quoteName } from '#connector';
import { SourceError } from '../../base/errors.ts';
import { type Trigger, WRITE_KINDS } from '../side-effects/catalog.ts';
import { isKeyword, tokenizeSql } from '../side-effects/tokens.ts';
import { groupRows } from '../multi-statement/catalog-rows.ts';
import { parseDefaultImage } from '../multi-statement/column-defaults.ts';
import type { ForeignKey, Session, Table, TableColumn } from '../multi-statement/dialect.ts';
import type { RowImage } from '../receipt-content.ts';
import { encodeValue, quoteText, parseNativeType } from './values.ts';

const ACTION_CODES: Record<string, string> = { CASCADE: 'c', 'SET NULL': 'n', 'SET DEFAULT': 'd' };
const READ_ONLY_REASONS: Record<string, string> = { view: 'is a view', virtual: 'is a virtual table' };
/** The `hidden` value in `table_xinfo` of a virtual table's hidden column. Greater values mark generated columns. */
const HIDDEN_COLUMN = 1;

export async function listTables(session: Session, names?: readonly string[]): Promise<Table[]> {
  const tableRows = await session.queryRows(`
    SELECT name, listed.type, sql, (
      SELECT json_group_array(sql) FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = listed.name COLLATE NOCASE)
    FROM pragma_table_list listed JOIN sqlite_schema own USING (name)
    WHERE schema = 'main' AND listed.type <> 'shadow' AND own.type <> 'trigger' AND name NOT GLOB 'sqlite_*'
      ${names ? `AND name COLLATE NOCASE IN (${names.map(quoteText).join(', ')})` : ''} ORDER BY name`);
  const tables: Table[] = [];
  for (const row of tableRows) {
    try {
      tables.push(await readTable(session, row));
    } catch (error) {
      // A view over a dropped table, or a virtual table whose module is missing, must not hide the other tables.
      if (names || !(error instanceof SourceError) || error.kind !== 'rejected') throw error;
    }
  }
  return tables;
}

/** Reads a table's definition. It needs no lock of its own, because a write transaction locks the whole file. */
export async function lockTable(session: Session, sql: string): Promise<Table | undefined> {
  return (await listTables(session, [sql.slice(1, -1).replaceAll('""', '"')]))[0];
}

export async function listForeignKeysTo(session: Session, table: Table): Promise<ForeignKey[]> {
  const rows = await session.queryRows(`SELECT child.name, id, "from", "to", on_delete, on_update
    FROM sqlite_schema child, pragma_foreign_key_list(child.name)
    WHERE child.type = 'table' AND "table" = ${quoteText(table.name)} COLLATE NOCASE ORDER BY child.name, id, seq`);
  return [...groupRows(rows, 2).values()].map((columns) => {
    const [child, , , , onDelete, onUpdate] = columns[0]!;
    return {
      table: quoteName(child!),
      columns: columns.map(([, , from]) => from!),
      referenced: columns.map(
        ([, , , to], index) => (to ? findByName(table.columns, to)?.name : table.keys[0]?.[index]) ?? '',
      ),
      onDelete: ACTION_CODES[onDelete!] ?? 'a',
      onUpdate: ACTION_CODES[onUpdate!] ?? 'a',
    };
  });
}

async function readTable(session: Session, [name, kind, definition, triggersJson]: RowImage): Promise<Table> {
  const columnRows = await session.queryRows(`SELECT name, type, "notnull", hidden, pk, dflt_value
    FROM pragma_table_xinfo(${quoteText(name!)}) WHERE hidden <> ${HIDDEN_COLUMN} ORDER BY cid`);
  const indexRows = await session.queryRows(`SELECT list.name, info.name
    FROM pragma_index_list(${quoteText(name!)}) list, pragma_index_info(list.name) info
    WHERE "unique" AND NOT partial ORDER BY list.name, seqno`);
  const columns = columnRows.map(toTableColumn);
  const triggers = (JSON.parse(triggersJson!) as string[]).map(parseTrigger);
  const primaryKeyRows = columnRows.filter((row) => row[4] !== '0').sort((a, b) => Number(a[4]) - Number(b[4]));
  const primaryKeys = primaryKeyRows.length > 0 ? [primaryKeyRows.map(([column]) => column!)] : [];
  // A column is null where the index has an expression.
  const indexKeys = [...groupRows(indexRows, 1).values()]
    .map((rows) => rows.map(([, column]) => column ?? null))
    .filter((key) => key.every((column) => column !== null));
  const requiredKeys = indexKeys.filter((key) =>
    key.every((column) => columns.some((candidate) => candidate.name === column && !candidate.schemaColumn.isNullable)),
  );
  return {
    schema: 'main',
    name: name!,
    sql: quoteName(name!),
    isVisible: true,
    columns,
    keys: [...primaryKeys, ...requiredKeys],
    uniqueKeys: [...primaryKeys, ...indexKeys],
    hasTriggers: triggers.length > 0,
    triggers,
    isView: kind === 'view',
    isDerived: kind === 'virtual',
    readOnlyReason: READ_ONLY_REASONS[kind!],
    // Set only if the table has an ON CONFLICT clause, because OR ABORT also overrides those in its triggers.
    onDuplicate: /\bconflict\b/i.test(definition ?? '') ? 'OR ABORT' : undefined,
    hasReturning: true,
  };
}

/** Parses CREATE TRIGGER. Its event is the first INSERT, UPDATE or DELETE keyword. */
function parseTrigger(sql: string): Trigger {
  const event = tokenizeSql(sql, false).find((token) => isKeyword(token, ...WRITE_KINDS));
  return { events: WRITE_KINDS.filter((kind) => kind === event?.text), body: sql };
}

function toTableColumn([name, type, isRequired, hiddenFlag, , defaultSql]: RowImage): TableColumn {
  const { codec, columnType } = parseNativeType(type ?? '');
  return {
    name: name!,
    sql: quoteName(name!),
    codec,
    schemaColumn: { name: name!, isNullable: isRequired === '0', ...columnType },
    isGenerated: Number(hiddenFlag) > HIDDEN_COLUMN,
    // Timestamps are commonly stored as text.
    isTemporal: codec === 'any' || codec === 'text',
    isAutoIncrement: false,
    mayBeReferenced: true,
    isFloat: codec === 'number' && columnType.type !== 'long',
    initial: parseDefaultImage(defaultSql ?? 'NULL', (value) => encodeValue(value, { name: name!, codec })),
  };
}
