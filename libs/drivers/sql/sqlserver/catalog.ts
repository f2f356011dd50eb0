import { quoteName } from '#connector';
import { groupRows, toTrigger } from '../multi-statement/catalog-rows.ts';
import type { ForeignKey, Session, Table, TableColumn } from '../multi-statement/dialect.ts';
import type { RowImage } from '../receipt-content.ts';
import { NATIVE_TYPE_SQL, parseNativeType } from './types.ts';
import { buildTextLiteral } from './values.ts';

/** Action codes, indexed by `delete_referential_action` or `update_referential_action`. */
const REFERENTIAL_ACTIONS = ['a', 'c', 'n', 'd'];

/** The ID, schema, name and visibility of `o`, a row of `sys.objects`. */
export const OBJECT_COLUMNS_SQL = `o.object_id, SCHEMA_NAME(o.schema_id), o.name, IIF(OBJECT_ID(QUOTENAME(o.name)) = o.object_id, 1, 0)`;

export function qualifyName(schema: string, name: string): string {
  return `${quoteName(schema)}.${quoteName(name)}`;
}

/**
 * Returns a case-insensitive condition on `o.name`. The catalog uses the database's collation, which may be
 * case-sensitive.
 */
export function buildNameCondition(names: readonly string[]): string {
  return `LOWER(o.name) IN (${names.map((name) => `LOWER(${buildTextLiteral(name)})`).join(', ')})`;
}

export function loadTables(session: Session, names?: readonly string[]): Promise<Table[]> {
  return loadMatchingTables(session, names ? buildNameCondition(names) : 'o.is_ms_shipped = 0');
}

/**
 * Loads the table's definition without locking it: SQL Server blocks column changes from the transaction's first row
 * lock.
 */
export async function lockTable(session: Session, sql: string): Promise<Table | undefined> {
  return (await loadMatchingTables(session, `o.object_id = OBJECT_ID(${buildTextLiteral(sql)})`))[0];
}

export async function loadReferencingForeignKeys(session: Session, table: Table): Promise<ForeignKey[]> {
  const rows = await session.queryRows(`
    SELECT k.object_id, OBJECT_SCHEMA_NAME(k.parent_object_id), OBJECT_NAME(k.parent_object_id),
      k.delete_referential_action, k.update_referential_action,
      COL_NAME(c.parent_object_id, c.parent_column_id), COL_NAME(c.referenced_object_id, c.referenced_column_id)
    FROM sys.foreign_keys k JOIN sys.foreign_key_columns c ON c.constraint_object_id = k.object_id
    WHERE k.referenced_object_id = OBJECT_ID(${buildTextLiteral(table.sql)}) AND k.is_disabled = 0
    ORDER BY k.object_id, c.constraint_column_id`);
  return [...groupRows(rows, 1).values()].map((columns) => {
    const [, schema, childTable, onDelete, onUpdate] = columns[0]!;
    return {
      table: qualifyName(schema!, childTable!),
      columns: columns.map((row) => row[5]!),
      referenced: columns.map((row) => row[6]!),
      onDelete: REFERENTIAL_ACTIONS[Number(onDelete)]!,
      onUpdate: REFERENTIAL_ACTIONS[Number(onUpdate)]!,
    };
  });
}

async function loadMatchingTables(session: Session, condition: string): Promise<Table[]> {
  const where = `WHERE o.type IN ('U', 'V') AND ${condition}`;
  const tableRows = await session.queryRows(`SELECT ${OBJECT_COLUMNS_SQL}, RTRIM(o.type),
      (SELECT COUNT(*) FROM sys.triggers WHERE parent_id = o.object_id AND is_disabled = 0),
      HAS_PERMS_BY_NAME(QUOTENAME(SCHEMA_NAME(o.schema_id)) + '.' + QUOTENAME(o.name), 'OBJECT', 'ALTER')
    FROM sys.objects o ${where} ORDER BY o.name`);
  const columns =
    await session.queryRows(`SELECT o.object_id, item.name, ${NATIVE_TYPE_SQL}, item.is_nullable, item.is_identity,
      IIF(item.is_computed = 1 OR item.generated_always_type > 0, 1, 0), item.default_object_id,
      IIF(item.is_computed = 1 AND ISNULL(COLUMNPROPERTY(o.object_id, item.name, 'IsIndexable'), 0) = 0, 1, 0)
    FROM sys.objects o JOIN sys.columns item ON item.object_id = o.object_id ${where} ORDER BY item.column_id`);
  const indexRows = await session.queryRows(`SELECT o.object_id, i.index_id, COL_NAME(o.object_id, c.column_id)
    FROM sys.objects o JOIN sys.indexes i ON i.object_id = o.object_id
      JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id
    ${where} AND i.is_unique = 1 AND i.has_filter = 0 AND i.is_disabled = 0 AND c.key_ordinal > 0
    ORDER BY i.is_primary_key DESC, i.index_id, c.key_ordinal`);
  const [columnsByTable, indexesByTable] = [groupRows(columns, 1), groupRows(indexRows, 1)];
  const triggers = tableRows.some((row) => row[5] !== '0') ? await readTriggers(session, where) : undefined;
  return tableRows.map((row) => ({
    ...toTable(row, columnsByTable.get(row[0]!) ?? [], indexesByTable.get(row[0]!) ?? []),
    triggers: (triggers?.get(row[0]!) ?? []).map(toTrigger),
  }));
}

/**
 * Loads enabled triggers by table ID. The definition is null without VIEW DEFINITION, and for an encrypted or CLR
 * trigger.
 */
async function readTriggers(session: Session, where: string): Promise<Map<string, RowImage[]>> {
  const rows = await session.queryRows(`SELECT o.object_id, LOWER(e.type_desc), OBJECT_DEFINITION(t.object_id)
    FROM sys.objects o JOIN sys.triggers t ON t.parent_id = o.object_id
      JOIN sys.trigger_events e ON e.object_id = t.object_id ${where} AND t.is_disabled = 0`);
  return groupRows(rows, 1);
}

function toTable(
  [, schema, name, isVisible, kind, triggerCount, mayAlter]: RowImage,
  rows: RowImage[],
  indexRows: RowImage[],
): Omit<Table, 'triggers'> {
  const columns = rows.map((row) => toTableColumn(row, indexRows));
  const isRequired = (column: string): boolean =>
    columns.some(({ schemaColumn }) => schemaColumn.name === column && !schemaColumn.isNullable);
  const uniqueKeys = [...groupRows(indexRows, 2).values()].map((key) => key.map((row) => row[2]!));
  // Converting a sql_variant to text loses its base type, and a user-defined type has an empty `nativeType`.
  const unsupportedColumn = columns.find(({ schemaColumn }) => /^(?:sql_variant)?$/.test(schemaColumn.nativeType!));
  return {
    schema: schema!,
    name: name!,
    sql: qualifyName(schema!, name!),
    isVisible: isVisible === '1',
    columns,
    keys: uniqueKeys.filter((key) => key.every(isRequired)),
    uniqueKeys,
    hasTriggers: triggerCount !== '0',
    isView: kind === 'V',
    readOnlyReason:
      kind === 'V'
        ? 'is a view'
        : unsupportedColumn && `has the column ${unsupportedColumn.sql}, whose values cannot be saved exactly`,
    unrestorableReason:
      mayAlter !== '1' && columns.some(({ isAutoIncrement }) => isAutoIncrement)
        ? "has an identity column, which the source's user cannot set without the ALTER permission"
        : undefined,
    hasReturning: true,
  };
}

function toTableColumn(row: RowImage, indexRows: readonly RowImage[]): TableColumn {
  const [, name = '', nativeType = '', isNullable, isIdentity, isComputed, defaultId, mayAccessData] = row.map(
    (text) => text ?? '',
  );
  const { codec, schemaColumn } = parseNativeType(nativeType);
  return {
    name,
    sql: quoteName(name),
    codec,
    // A step may not write an identity column, but an undo must, so only the schema marks it as generated.
    schemaColumn: {
      name,
      isNullable: isNullable === '1',
      ...schemaColumn,
      ...(isIdentity === '1' && { isGenerated: true }),
    },
    isGenerated: isComputed === '1' || nativeType === 'timestamp',
    isTemporal: schemaColumn.type === 'DateTime' || schemaColumn.type === 'Date' || schemaColumn.type === 'Time',
    isAutoIncrement: isIdentity === '1',
    // OUTPUT raises error 4186 for a computed column whose function may access data. The function of an indexable
    // column never does.
    isOmittedFromReturning: mayAccessData === '1',
    mayBeReferenced: indexRows.some((index) => index[2] === name),
    isFloat: schemaColumn.type === 'float' || schemaColumn.type === 'double',
    initial: defaultId === '0' && isNullable === '1' ? null : undefined,
  };
}
