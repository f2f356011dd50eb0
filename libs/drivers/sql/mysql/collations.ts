import type { CollationCatalog } from '../collations.ts';
import type { Session } from '../multi-statement/dialect.ts';
import { parseQualifiedName, qualifyName } from './catalog.ts';
import { quoteIdentifier, buildTextLiteral } from './values.ts';

export const mysqlCollationCatalog: CollationCatalog<Session> = {
  async listColumns(session, tables) {
    // Only discovery passes several tables, and they share a schema. The conditions are narrow because MariaDB opens
    // every table that matches them.
    const [schema, name] = parseQualifiedName(tables[0]!.sourceName)!;
    const rows =
      await session.queryRows(`SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, CHARACTER_SET_NAME, COLLATION_NAME
      FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ${buildTextLiteral(schema)}
        ${tables.length === 1 ? `AND TABLE_NAME = ${buildTextLiteral(name)}` : ''} AND RIGHT(COLLATION_NAME, 4) <> '_bin'`);
    return rows.map(([tableSchema, table, column, characterSet, collation]) => [
      qualifyName(tableSchema!, table!),
      column!,
      `${characterSet} ${collation}`,
    ]);
  },
  async findEqualPairs(session, collationName, pairs) {
    const [characterSet, collation] = collationName.split(' ').map(quoteIdentifier);
    const buildCollatedLiteral = (text: string): string =>
      `CONVERT(${buildTextLiteral(text)} USING ${characterSet}) COLLATE ${collation}`;
    const comparisons = pairs.map((pair) => pair.map(buildCollatedLiteral).join(' = '));
    const [[flags] = []] = await session.queryRows(`SELECT CAST(CONCAT(${comparisons.join(', ')}) AS CHAR)`);
    return pairs.filter((_, index) => flags![index] === '1');
  },
};
