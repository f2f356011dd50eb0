import { SourceError } from '../../base/errors.ts';
import { type Trigger, WRITE_KINDS } from '../side-effects/catalog.ts';
import { groupRows, toTrigger } from '../multi-statement/catalog-rows.ts';
import { parseDefaultImage } from '../multi-statement/column-defaults.ts';
import type { ForeignKey, Session, Table, TableColumn } from '../multi-statement/dialect.ts';
import type { RowImage } from '../receipt-content.ts';
import { NO_SUCH_TABLE } from './errors.ts';
import { parseNativeType } from './types.ts';
import { encodeValue, quoteIdentifier, buildTextLiteral } from './values.ts';

export const SYSTEM_SCHEMAS = `('mysql', 'information_schema', 'performance_schema', 'sys')`;
export const HAS_TRANSACTIONS = `ENGINE IN (SELECT ENGINE FROM information_schema.ENGINES WHERE TRANSACTIONS = 'YES' AND SAVEPOINTS = 'YES')`;
const QUALIFIED_NAME = /^`((?:[^`]|``)+)`\.`((?:[^`]|``)+)`$/;
const REFERENTIAL_ACTIONS: Record<string, string> = { CASCADE: 'c', RESTRICT: 'r', 'NO ACTION': 'a' };
/** MySQL lists a table's triggers only to a user with the TRIGGER privilege. MariaDB hides only their bodies. */
const ASSUMED_TRIGGER: Trigger = { events: WRITE_KINDS, body: null, isAssumed: true };

export function qualifyName(schema: string, name: string): string {
  return `${quoteIdentifier(schema)}.${quoteIdentifier(name)}`;
}

export function parseQualifiedName(sql: string): [schema: string, name: string] | undefined {
  const [, schema, name] = QUALIFIED_NAME.exec(sql) ?? [];
  return schema && name ? [schema.replaceAll('``', '`'), name.replaceAll('``', '`')] : undefined;
}

/**
 * Loads the tables called `names` from every non-system schema or, without `names`, all tables of the connection's
 * database.
 */
export async function loadTables(session: Session, names?: readonly string[]): Promise<Table[]> {
  if (!names) return loadMatchingTables(session, (schema) => `${schema} = database()`);
  const lowercaseNames = names.map((name) => `lower(${buildTextLiteral(parseQualifiedName(name)?.[1] ?? name)})`);
  const tableRows = await session.queryRows(`SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES
    WHERE TABLE_SCHEMA NOT IN ${SYSTEM_SCHEMAS} AND lower(CONVERT(TABLE_NAME USING utf8mb4)) IN (${lowercaseNames.join(', ')})`);
  const loadedTables: Table[] = [];
  for (const [schema, name] of tableRows) loadedTables.push(...(await loadTable(session, schema!, name!)));
  return loadedTables;
}

/**
 * Acquires a metadata lock on the table named by `sql` and loads its definition. Returns undefined if it does not
 * exist.
 */
export async function lockTable(session: Session, sql: string): Promise<Table | undefined> {
  const parts = parseQualifiedName(sql);
  if (!parts) return undefined;
  try {
    await session.query(`SELECT 1 FROM ${sql} LIMIT 0`);
  } catch (error) {
    if (error instanceof SourceError && error.code === NO_SUCH_TABLE) return undefined;
    throw error;
  }
  return (await loadTable(session, ...parts))[0];
}

export async function loadReferencingForeignKeys(session: Session, { schema, name }: Table): Promise<ForeignKey[]> {
  const columns = await session.queryRows(`
    SELECT TABLE_SCHEMA, TABLE_NAME, CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_COLUMN_NAME
    FROM information_schema.KEY_COLUMN_USAGE WHERE TABLE_SCHEMA NOT IN ${SYSTEM_SCHEMAS}
      AND REFERENCED_TABLE_SCHEMA = ${buildTextLiteral(schema)} AND REFERENCED_TABLE_NAME = ${buildTextLiteral(name)} AND IF(
        @@lower_case_table_names, TRUE, CAST(concat(REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME) AS BINARY) = ${buildTextLiteral(schema + name)})
    ORDER BY ORDINAL_POSITION`);
  const keys: ForeignKey[] = [];
  for (const rows of groupRows(columns, 3).values()) {
    const [childSchema, childTable, constraint] = rows[0]!.map((text) => buildTextLiteral(text!));
    const [[onDelete, onUpdate, triggers] = []] = await session.queryRows(`SELECT DELETE_RULE, UPDATE_RULE, (
        SELECT count(*) FROM information_schema.TRIGGERS
        WHERE EVENT_OBJECT_SCHEMA = ${childSchema} AND EVENT_OBJECT_TABLE = ${childTable}
          AND EVENT_MANIPULATION = IF(DELETE_RULE = 'CASCADE', 'INSERT', 'UPDATE'))
      FROM information_schema.REFERENTIAL_CONSTRAINTS
      WHERE CONSTRAINT_SCHEMA = ${childSchema} AND TABLE_NAME = ${childTable} AND CONSTRAINT_NAME = ${constraint}`);
    keys.push({
      table: qualifyName(rows[0]![0]!, rows[0]![1]!),
      columns: rows.map((row) => row[3]!),
      referenced: rows.map((row) => row[4]!),
      onDelete: REFERENTIAL_ACTIONS[onDelete ?? ''] ?? 'n',
      onUpdate: REFERENTIAL_ACTIONS[onUpdate ?? ''] ?? 'n',
      unrestorableReason: !onDelete
        ? "whose foreign key's rule the source's user may not see"
        : Number(triggers) > 0
          ? 'whose triggers a cascade skips and an undo would run'
          : undefined,
    });
  }
  return keys;
}

async function loadTable(session: Session, schema: string, name: string): Promise<Table[]> {
  const buildCondition = (schemaColumn: string, nameColumn: string): string =>
    `${schemaColumn} = ${buildTextLiteral(schema)} AND ${nameColumn} = ${buildTextLiteral(name)}`;
  return (await loadMatchingTables(session, buildCondition)).filter((table) => table.name === name);
}

/**
 * Loads the tables that `buildCondition` selects. Each catalog view is filtered separately, because MariaDB opens every
 * table for a view that is restricted only by a join.
 */
async function loadMatchingTables(
  session: Session,
  buildCondition: (schema: string, name: string) => string,
): Promise<Table[]> {
  const isMariaDb = session.connection.version.includes('MariaDB');
  const tableCondition = buildCondition('TABLE_SCHEMA', 'TABLE_NAME');
  const queryByTable = async (sql: string): Promise<Map<string, RowImage[]>> =>
    groupRows(await session.queryRows(sql), 1);
  const tableRows =
    await session.queryRows(`SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_SCHEMA = database(), ENGINE, ${HAS_TRANSACTIONS}
    FROM information_schema.TABLES WHERE ${tableCondition} AND TABLE_TYPE <> 'SEQUENCE' ORDER BY TABLE_NAME`);
  const columns =
    await queryByTable(`SELECT TABLE_NAME, COLUMN_NAME, CAST(COLUMN_TYPE AS CHAR), CHARACTER_SET_NAME, IS_NULLABLE, EXTRA, COLUMN_DEFAULT
    FROM information_schema.COLUMNS WHERE ${tableCondition} ORDER BY ORDINAL_POSITION`);
  const indexes = await queryByTable(`SELECT TABLE_NAME, INDEX_NAME, COLUMN_NAME, NON_UNIQUE = 0, NULLABLE <> 'YES'
    FROM information_schema.STATISTICS WHERE ${tableCondition} ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX`);
  const triggers = await queryByTable(`SELECT EVENT_OBJECT_TABLE, lower(EVENT_MANIPULATION), ACTION_STATEMENT
    FROM information_schema.TRIGGERS
    WHERE ${buildCondition('EVENT_OBJECT_SCHEMA', 'EVENT_OBJECT_TABLE')}`);
  // MariaDB's JSON is LONGTEXT with a check.
  const mayHaveJson = isMariaDb && [...columns.values()].flat().some(([, , type]) => type === 'longtext');
  const checks = mayHaveJson
    ? await queryByTable(`SELECT TABLE_NAME, CHECK_CLAUSE FROM information_schema.CHECK_CONSTRAINTS
        WHERE ${buildCondition('CONSTRAINT_SCHEMA', 'TABLE_NAME')}`)
    : undefined;

  return tableRows.map(([schema, name, isVisible, engine, hasTransactions]): Table => {
    const indexRows = indexes.get(name!) ?? [];
    const uniqueIndexes = [...groupRows(indexRows, 2).values()].filter((rows) =>
      rows.every((row) => row[2] && row[3] === '1'),
    );
    const keys = uniqueIndexes.filter((rows) => rows.every((row) => row[4] === '1'));
    const checkClauses = (checks?.get(name!) ?? []).map(([, clause]) => clause);
    const readOnlyReason = engine ? `is stored by ${engine}, which has no transactions` : 'is a view';
    return {
      schema: schema!,
      name: name!,
      sql: qualifyName(schema!, name!),
      isVisible: isVisible === '1',
      columns: (columns.get(name!) ?? []).map((row) => toTableColumn(row, indexRows, checkClauses, isMariaDb)),
      keys: keys.map((rows) => rows.map((row) => row[2]!)),
      uniqueKeys: uniqueIndexes.map((rows) => rows.map((row) => row[2]!)),
      // The catalog shows triggers only to a user who may change them.
      hasTriggers: true,
      triggers: triggers.get(name!)?.map(toTrigger) ?? (isMariaDb ? [] : [ASSUMED_TRIGGER]),
      isView: !engine,
      readOnlyReason: hasTransactions === '1' ? undefined : readOnlyReason,
      hasReturning: isMariaDb,
    };
  });
}

function toTableColumn(
  row: RowImage,
  indexRows: readonly RowImage[],
  checks: readonly (string | null | undefined)[],
  isMariaDb: boolean,
): TableColumn {
  const [, name = '', type = '', charset, isNullable, extraAttributes = ''] = row.map((text) => text ?? '');
  const sql = quoteIdentifier(name);
  const isJson = type === 'longtext' && checks.includes(`json_valid(${sql})`);
  const { codec, schemaColumn } = parseNativeType([type, isJson && 'json', charset].filter(Boolean).join(' '));
  // MySQL's catalog does not quote a default, so only its absence is certain there.
  const defaultSql = isMariaDb || row[6] ? row[6] : isNullable === 'YES' ? 'NULL' : null;
  const hasExactDefault =
    defaultSql === 'NULL' || (isMariaDb && /^(?:number|bool|text|date)$/.test(codec) && !/^(?:time|bit)/.test(type));
  return {
    name,
    sql,
    codec,
    schemaColumn: { name, isNullable: isNullable === 'YES', ...schemaColumn },
    isGenerated: /(?:VIRTUAL|STORED) GENERATED/.test(extraAttributes),
    isTemporal: /^(?:date|time)/.test(type),
    isAutoUpdated: /on update/i.test(extraAttributes),
    isAutoIncrement: extraAttributes.includes('auto_increment'),
    mayBeReferenced: indexRows.some((index) => index[2] === name),
    isFloat: codec === 'float' || codec === 'double',
    initial: hasExactDefault
      ? parseDefaultImage(defaultSql ?? '', (value) => encodeValue(value, { name, codec, schemaColumn }))
      : undefined,
  };
}
