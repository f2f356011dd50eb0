import type { CollationCatalog } from '../collations.ts';
import type { Session } from '../multi-statement/dialect.ts';
import { qualifyName } from './catalog.ts';
import { buildTextLiteral } from './values.ts';

export const sqlServerCollationCatalog: CollationCatalog<Session> = {
  async listColumns(session, tables) {
    const condition =
      tables.length === 1 ? `object_id = OBJECT_ID(${buildTextLiteral(tables[0]!.sourceName)})` : '1 = 1';
    const rows = await session.queryRows(`SELECT OBJECT_SCHEMA_NAME(object_id), OBJECT_NAME(object_id), name,
        IIF(TYPE_NAME(system_type_id) IN ('char', 'varchar', 'text'), 'varchar', 'nvarchar'), collation_name
      FROM sys.columns WHERE ${condition} AND (collation_name LIKE '%[_]CI[_]%' OR collation_name LIKE '%[_]AI%')`);
    return rows.map(([schema, table, column, type, collation]) => [
      qualifyName(schema!, table!),
      column!,
      `${type} ${collation}`,
    ]);
  },
  /**
   * A SQL collation compares `varchar` and Unicode text by different rules, and a `varchar` column is subject to both.
   * Converting to `varchar` replaces a character outside the code page with a similar character, so both comparisons
   * must be true.
   */
  async findEqualPairs(session, collationName, pairs) {
    const [type, collation] = collationName.split(' ');
    const [left, right] = ['left_text', 'right_text'].map((name) => `${name} COLLATE ${collation}`);
    const values = pairs.map((pair, index) => `(${index}, ${pair.map(buildTextLiteral).join(', ')})`);
    const rows =
      await session.queryRows(`SELECT pair_index FROM (VALUES ${values.join(', ')}) pairs (pair_index, left_text, right_text)
      WHERE ${left} = ${right} AND CONVERT(${type}(10), ${left}) = CONVERT(${type}(10), ${right})`);
    return rows.map(([index]) => pairs[Number(index)]!);
  },
};
