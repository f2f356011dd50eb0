import type { TableSchema } from '#connector';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import { addCollations } from '../collations.ts';
import { type NameCandidate, resolveName, listNameVariants } from '../names.ts';
import { createNamedStatement } from './batch.ts';
import { postgresCollationCatalog } from './collations.ts';
import { findRoutinesByName, toRoutineSchema } from './routines.ts';
import type { PostgresSession } from './session.ts';
import { COLUMNS_SQL, KEYS_SQL, type Table, UNIQUE_KEYS_SQL } from './tables.ts';
import { toColumnType, getPrecisionAndScale } from './types.ts';

export type Relation = NameCandidate &
  Pick<Table, 'columns' | 'keys'> &
  Pick<TableSchema, 'uniqueKeys' | 'isWritable'> & { readonly grantedColumns: readonly string[] };

export async function discoverTables(session: PostgresSession): Promise<TableSchema[]> {
  const where = `NOT relispartition AND has_any_column_privilege(c.oid, 'SELECT, INSERT, UPDATE')
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`;
  return addCollations(session, postgresCollationCatalog, (await readRelations(session, where)).map(toTableSchema));
}

export async function describeTable(session: PostgresSession, requestedName: string): Promise<TableSchema | undefined> {
  const where = 'lower(relname::text) IN (lower($1 COLLATE "C"), lower($2 COLLATE "C"))';
  const relation = resolveName(
    await readRelations(session, where, listNameVariants(requestedName)),
    requestedName,
    ({ sql }) => sql,
  );
  return relation && (await addCollations(session, postgresCollationCatalog, [toTableSchema(relation)]))[0];
}

/**
 * Returns the schema of a routine. `requestedName` selects an overload by its argument types, as in `refund(integer,
 * text)`.
 */
export async function describeRoutine(
  session: PostgresSession,
  requestedName: string,
): Promise<TableSchema | undefined> {
  const [, name = requestedName, signature] = /^((?:"[^"]*"|[^"(])+)(\(.*\))$/s.exec(requestedName) ?? [];
  const routines = await findRoutinesByName(session, listNameVariants(name));
  const normalizeSignature = (text: string): string => text.replace(/\s/g, '').toLowerCase();
  const candidates = routines.filter(
    (routine) => !signature || normalizeSignature(routine.signature) === normalizeSignature(signature),
  );
  const routine = resolveName(candidates, name, (candidate) => candidate.sql + candidate.signature);
  return routine && toRoutineSchema(routine, routines.filter(({ sql }) => sql === routine.sql).length > 1);
}

async function readRelations(session: PostgresSession, where: string, values?: readonly string[]): Promise<Relation[]> {
  const text = `
    SELECT coalesce(json_agg(json_build_object('schema', nspname, 'name', relname, 'sql', format('%I.%I', nspname, relname),
      'isVisible', pg_table_is_visible(c.oid), 'isWritable', pg_relation_is_updatable(c.oid, true) <> 0,
      'grantedColumns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        AND has_column_privilege(c.oid, attnum, 'SELECT, INSERT, UPDATE')),
      'columns', ${COLUMNS_SQL}, 'keys', ${KEYS_SQL}, 'uniqueKeys', ${UNIQUE_KEYS_SQL}) ORDER BY NOT pg_table_is_visible(c.oid), nspname, relname), '[]')
    FROM pg_class c JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relname <> '${RECEIPTS_TABLE}'
      AND nspname !~ '^pg_|^information_schema$' AND has_schema_privilege(relnamespace, 'USAGE') AND ${where}`;
  // Planning this statement takes several times as long as running it for one table.
  return JSON.parse((await session.queryValue({ ...createNamedStatement(text), values })) ?? '[]') as Relation[];
}

export function toTableSchema({
  sql,
  name,
  columns,
  keys,
  uniqueKeys,
  isWritable,
  grantedColumns,
}: Relation): TableSchema {
  // A table with no granted columns lists every column, so that it can be registered before privileges are granted.
  const isGranted = (column: string): boolean => grantedColumns.length === 0 || grantedColumns.includes(column);
  return {
    sourceName: sql,
    name,
    columns: columns
      .filter((column) => isGranted(column.name))
      .map((column) => ({
        name: column.name,
        type: toColumnType(column.type),
        isNullable: column.isNullable,
        nativeType: column.type.builtIn ?? column.type.sql,
        ...getPrecisionAndScale(column),
        ...((column.isGenerated || column.isAlwaysIdentity) && { isGenerated: true }),
      })),
    key: keys.find((key) => key.every(isGranted)) ?? [],
    uniqueKeys,
    isWritable,
  };
}
