import type { BaseTable } from '#connector';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import { type Relation, toTableSchema } from './describe.ts';
import type { PostgresSession } from './session.ts';
import { COLUMNS_SQL, KEYS_SQL } from './tables.ts';

/** Unlike discovery, this lists the tables that the user may not read, since a routine or a trigger can write to them. */
const BASE_TABLES_SQL = `
  SELECT coalesce(json_agg(json_build_object('name', relname, 'sql', format('%I.%I', nspname, relname),
    'isWritable', true, 'grantedColumns', '[]'::json, 'columns', ${COLUMNS_SQL}, 'keys', ${KEYS_SQL},
    'unreadableReason', CASE
      WHEN NOT has_schema_privilege(relnamespace, 'USAGE') OR NOT has_table_privilege(c.oid, 'SELECT')
        THEN 'the source''s user lacks SELECT on it'
      WHEN row_security_active(c.oid) THEN 'row-level security may hide rows from the source''s user' END
    ) ORDER BY nspname, relname), '[]')
  FROM pg_class c JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND NOT relispartition AND relname <> '${RECEIPTS_TABLE}'
    AND nspname !~ '^pg_|^information_schema$'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`;

export async function listBaseTables(session: PostgresSession): Promise<BaseTable[]> {
  const text = await session.queryValue({ text: BASE_TABLES_SQL });
  return (JSON.parse(text!) as (Relation & { unreadableReason: string | null })[]).map((relation) => ({
    ...toTableSchema(relation),
    unreadableReason: relation.unreadableReason ?? undefined,
  }));
}
