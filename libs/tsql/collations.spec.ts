import { listCharacters, quoteText, toCollationKey } from '#connector';
import { parseCases, createCollation, openEngine } from '../../test/support/tsql.ts';
import { bindSyntaxTree, buildKeySql, parseStatement } from './index.ts';

const CASES = String.raw`
  SELECT id FROM films WHERE title = 'dinosaur' ORDER BY id => 1;2
  SELECT id FROM films WHERE title = @title ORDER BY id => 3
  SELECT id FROM films WHERE title LIKE '%SAUR' OR title LIKE 'E_L%' ORDER BY id => 1;3
  SELECT id FROM films WHERE title LIKE '[d-e]%' ORDER BY id => 1;2;3
  SELECT id FROM films WHERE title NOT IN ('Dinosaur', 'ÖL') => 3
  SELECT id FROM films WHERE title BETWEEN 'E' AND 'F' => 3
  SELECT id FROM films WHERE LEFT(title, 2) = 'EC' AND UPPER(title) + 'x' = 'eclairX' => 3
  SELECT id FROM films WHERE accented = 'zoë' ORDER BY id => 2;3
  SELECT id FROM films WHERE swedish = 'ÖL' ORDER BY id => 2;4
  SELECT id FROM films WHERE title = swedish ORDER BY id => 1;3
  SELECT id FROM films WHERE title = exact => 2
  SELECT COUNT(*) FROM films WHERE title = accented => 0
  SELECT id FROM films WHERE title = exact COLLATE Latin1_General_CI_AS ORDER BY id => 1;2
  SELECT id FROM films WHERE title COLLATE Latin1_General_BIN2 = 'DINOSAUR' => 1
  SELECT id FROM (SELECT id, title COLLATE Latin1_General_BIN2 AS t, swedish FROM films) f WHERE t = swedish =>
  SELECT id FROM films WHERE title IN (SELECT value FROM STRING_SPLIT('ECLAIR,x', ',')) => 3
  SELECT id FROM films ORDER BY title, id DESC => 5;2;1;3;4
  SELECT title, COUNT(*) FROM films GROUP BY title ORDER BY title => NULL|1;DINOSAUR|2;éclair|1;ol|1
  SELECT title, GROUPING(title), COUNT(*) FROM films WHERE id < 3 GROUP BY ROLLUP (title) ORDER BY 2 => DINOSAUR|0|2;NULL|1|2
  SELECT DISTINCT accented FROM films ORDER BY accented => NULL;dinosaur;zoe;ZOË
  SELECT COUNT(DISTINCT title), MIN(swedish), MAX(title), COUNT(DISTINCT exact) FROM films => 3|dinosaur|ol|4
  SELECT COUNT(*) OVER (PARTITION BY title), RANK() OVER (ORDER BY title), MAX(title) OVER () FROM films WHERE id < 4 ORDER BY id => 2|1|éclair;2|1|éclair;1|3|éclair
  SELECT TOP 1 PERCENTILE_DISC(1) WITHIN GROUP (ORDER BY title) OVER () FROM films => ol
  SELECT title FROM films WHERE id < 4 UNION SELECT 'ECLAIR' ORDER BY 1 => DINOSAUR;ECLAIR
  SELECT title FROM films INTERSECT SELECT 'ECLAIR' => éclair
  SELECT title FROM films EXCEPT SELECT swedish FROM films => NULL
  SELECT COUNT(*) FROM (SELECT title FROM films UNION SELECT exact FROM films) t => 8
  SELECT * FROM (SELECT title, id FROM films) f PIVOT (SUM(id) FOR title IN ([dinosaur])) p => 3
  SELECT CHARINDEX('CL', title), PATINDEX('%AI%', title), REPLACE(title, 'E', '-'), NULLIF(title, 'ECLAIR'), GREATEST(title, 'F') FROM films WHERE id = 3 => 2|4|-clair|NULL|F
  SELECT TRIM('ER' FROM title), LTRIM(title, 'E'), RTRIM(title, 'ECLAIR'), TRANSLATE(title, 'EA', '12') FROM films WHERE id = 3 => clai|clair||1cl2ir
  SELECT value FROM films CROSS APPLY STRING_SPLIT(title, 'o', 1) WHERE id = 1 ORDER BY ordinal => DIN;SAUR
  SELECT IIF(ISNULL(title, '') + N'й' = N'ECLAIRи', 1, 0), IIF(title + N'कि' = N'ECLAIRका', 1, 0) FROM films WHERE id = 3 => 0|0
  SELECT COUNT(*), COUNT(DISTINCT t) FROM (VALUES ('2024-01-01 12:00 +01:00'), ('2024-01-01 11:00 +00:00')) v (s) CROSS APPLY (SELECT CAST(s AS datetimeoffset) t) c GROUP BY t => 2|1
  SELECT CAST('2024-01-01 12:00 +01:00' AS datetimeoffset) UNION SELECT '2024-01-01 11:00 +00:00' => 2024-01-01 11:00:00
`;

let engine;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

it.each(parseCases(CASES))('%s', async (sql, rows) => {
  expect(await engine.run(sql, { title: 'ECLAIR' })).toBe(rows);
});

it.each(['en', 'tr'])(
  'computes the same collation key in DuckDB as toCollationKey for every character, in locale %s',
  async (locale) => {
    const collation = createCollation(locale, 'base');
    const characters = listCharacters('1-24ff,4e00-4eff,ff00-ffef');
    const texts = [...characters, characters.join('')];
    const [values, keys] = [texts, texts.map((text) => toCollationKey(text, collation))].map(
      (list) => `unnest(from_json(${quoteText(JSON.stringify(list))}, '["VARCHAR"]'))`,
    );
    const mismatches = `(SELECT name FROM (SELECT ${values} AS name, ${keys} AS expected)
    WHERE ${buildKeySql('name', collation)} IS DISTINCT FROM expected)`;
    const columns = [{ name: 'name', type: 'string', isNullable: false } as const];
    const query = bindSyntaxTree(parseStatement('SELECT name FROM t'), {
      lookup: () => ({ name: 't', columns }),
      now: new Date(),
    });

    expect(toCollationKey('ÉΣ ', collation)).toBe('eσ');
    expect(await engine.formatRows(query, () => mismatches)).toBe('');
  },
);
