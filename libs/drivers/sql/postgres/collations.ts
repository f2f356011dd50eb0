import type { TextPair } from '../../base/collation-probe.ts';
import type { CollationCatalog } from '../collations.ts';
import { createNamedStatement } from './batch.ts';
import { isUntranslatableError } from './repertoire.ts';
import type { PostgresSession } from './session.ts';

/**
 * Character ranges, tried from widest to narrowest, because a database rejects a statement with a character that its
 * encoding cannot represent.
 */
const REPERTOIRES = [/^/, /^[ -\xff]*$/, /^[ -~]*$/];

/**
 * Lists the columns whose equality is not bytewise. The collation name is the SQL that, after `::`, gives text the
 * column's equality.
 */
const LIST_COLUMNS = createNamedStatement(`
  WITH RECURSIVE typed(table_name, column_name, type_id, collation_id) AS (
    SELECT format('%I.%I', nspname, relname), attname, atttypid, attcollation
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE attrelid IN (SELECT to_regclass(name) FROM json_array_elements_text($1) name) AND attcollation <> 0
    UNION ALL
    SELECT table_name, column_name, typbasetype, collation_id FROM typed JOIN pg_type t ON t.oid = type_id AND typtype = 'd')
  SELECT coalesce(json_agg(ARRAY[table_name, column_name::text, format('%s.%I COLLATE %s.%I',
    typnamespace::regnamespace, typname, collnamespace::regnamespace, collname)]), '[]')
  FROM typed JOIN pg_type t ON t.oid = type_id JOIN pg_collation c ON c.oid = collation_id
  WHERE typname = 'citext' OR (typname IN ('text', 'varchar', 'bpchar') AND NOT collisdeterministic)`);

export const postgresCollationCatalog: CollationCatalog<PostgresSession> = {
  async listColumns(session, tables) {
    const values = [JSON.stringify(tables.map(({ sourceName }) => sourceName))];
    return JSON.parse((await session.queryValue({ ...LIST_COLUMNS, values }))!) as string[][];
  },
  findEqualPairs: (session, collationName, pairs) => findEqualPairs(session, collationName, pairs, REPERTOIRES),
};

async function findEqualPairs(
  session: PostgresSession,
  collationName: string,
  pairs: readonly TextPair[],
  [repertoire, ...narrowerRepertoires]: readonly RegExp[],
): Promise<TextPair[]> {
  const text = `SELECT coalesce(json_agg(pair), '[]') FROM json_array_elements($1) pair
    WHERE (pair->>0)::${collationName} = (pair->>1)::${collationName}`;
  const values = [JSON.stringify(pairs.filter((pair) => repertoire!.test(pair.join(''))))];
  try {
    return JSON.parse((await session.queryValue({ text, values }))!) as TextPair[];
  } catch (error) {
    if (!isUntranslatableError(error)) throw error;
    return findEqualPairs(session, collationName, pairs, narrowerRepertoires);
  }
}
