import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import mysql from 'mysql2/promise';
import { registerSource } from '../conformance/register.ts';
import { startMariaDb } from '../support/mariadb-server.ts';
import { startMongo } from '../support/mongo-server.ts';
import { useStack } from '../support/stack.ts';

const WORDS = [
  'DINOSAUR',
  'DInosaur',
  'a dinosaur',
  'Zoë',
  'ZOË',
  'zoe',
  'Öl',
  'ol',
  'b*[%',
  'pad ',
  'PAD',
  'мой',
  'МОЙ',
  'мои',
];
/** Words that sources compare differently, or equate by rules other than a one-to-one mapping of characters. */
const EDGE_CASES = [
  'Zoe\u0308',
  '\u212aiwi',
  'kiwi',
  'Straße',
  'strasse',
  '🥝',
  '🍎',
  'cHata',
  'chata',
  'İ',
  'I',
  'ı',
  'i',
  'a\n',
  '',
];
const ALL_WORDS = [...WORDS, ...EDGE_CASES, ...Array.from({ length: 300 }, (_, index) => `filler ${index}`), null];
const ROWS = ALL_WORDS.map((word, id) => `(${id}, ${word === null ? 'NULL' : `'${word}'`})`).join();

const stack = useStack();
const cleanups = new AsyncDisposableStack();
afterAll(() => cleanups.disposeAsync());

let mariaDb;

async function createMariaDbTable(type) {
  mariaDb ??= cleanups.adopt(await startMariaDb(), (server) => server.destroy());
  const uri = await mariaDb.createDatabase();
  const client = cleanups.adopt(await mysql.createConnection({ uri, multipleStatements: true }), (connection) =>
    connection.end(),
  );
  await client.query(
    `CREATE TABLE words (id int PRIMARY KEY, word ${type}, INDEX (word)); INSERT IGNORE INTO words VALUES ${ROWS}`,
  );
  const selectRows = async (sql): Promise<any> => (await client.query(sql))[0];
  return {
    url: uri,
    findIds: async (condition) =>
      (await selectRows(`SELECT id FROM words WHERE ${condition} ORDER BY id`)).map(({ id }) => id),
    usesIndex: async (sql) => /^(ref|range)$/.test((await selectRows(`EXPLAIN ${sql}`))[0].type),
  };
}

async function createPostgresTable(setUpSql, type) {
  const { url, sql: selectRows } =
    await stack.createDatabase(`${setUpSql}; CREATE TABLE words (id int PRIMARY KEY, word ${type});
    CREATE INDEX ON words (word); INSERT INTO words VALUES ${ROWS};
    INSERT INTO words SELECT id, 'more filler ' || id FROM generate_series(1000, 2500) id; ANALYZE words`);
  return {
    url,
    findIds: async (condition) =>
      (await selectRows(`SELECT id FROM words WHERE ${condition} ORDER BY id`)).map(({ id }) => id),
    usesIndex: async (sql) => JSON.stringify(await selectRows(`EXPLAIN ${sql}`)).includes('words_word_idx'),
  };
}

async function createSqliteTable() {
  const path = join(cleanups.use(mkdtempDisposableSync(join(tmpdir(), 'kiwi-collation-'))).path, 'words.db');
  const database = cleanups.adopt(new DatabaseSync(path), (connection) => connection.close());
  database.exec(`CREATE TABLE words (id int PRIMARY KEY, word text COLLATE NOCASE); CREATE INDEX by_word ON words (word);
    INSERT INTO words VALUES ${ROWS}`);
  const selectRows = (sql) => Array.from(database.prepare(sql).all());
  return {
    url: `Data Source=${path}`,
    findIds: async (condition) => selectRows(`SELECT id FROM words WHERE ${condition} ORDER BY id`).map(({ id }) => id),
    usesIndex: async (sql) => /SEARCH.*by_word/.test(JSON.stringify(selectRows(`EXPLAIN QUERY PLAN ${sql}`))),
  };
}

async function createMongoCollection() {
  const { db, url } = cleanups
    .adopt(await startMongo({ isStandalone: true }), (server) => server.destroy())
    .createDatabase();
  const words = await db.createCollection('words', { collation: { locale: 'sv', strength: 1 } });
  await words.createIndex({ word: 1 });
  await words.insertMany(ALL_WORDS.map((word, id) => ({ id, word })));
  const countExamined = async () => (await db.admin().serverStatus()).metrics.queryExecutor.scannedObjects;
  return {
    url,
    type: 'NoSql',
    findIds: async (condition) =>
      (
        await words
          .find({ word: /'(.*)'/.exec(condition)![1] })
          .sort('id')
          .toArray()
      ).map(({ id }) => id),
    async usesIndex(_sql, rerunQuery) {
      const examinedCountBefore = await countExamined();
      await rerunQuery();
      return (await countExamined()) - examinedCountBefore < 10;
    },
  };
}

const SOURCES = {
  'MariaDB utf8mb4_general_ci': () => createMariaDbTable('varchar(20) COLLATE utf8mb4_general_ci'),
  'MariaDB utf8mb4_czech_ci': () => createMariaDbTable('varchar(20) COLLATE utf8mb4_czech_ci'),
  'MariaDB utf8mb3_turkish_ci': () => createMariaDbTable('varchar(20) COLLATE utf8mb3_turkish_ci'),
  'MariaDB latin1_swedish_ci': () => createMariaDbTable('varchar(20) COLLATE latin1_swedish_ci'),
  'PostgreSQL citext': () => createPostgresTable('CREATE EXTENSION citext; CREATE DOMAIN email AS citext', 'email'),
  'PostgreSQL ICU': () =>
    createPostgresTable(
      "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
      'text COLLATE loose',
    ),
  'SQLite NOCASE': createSqliteTable,
  MongoDB: createMongoCollection,
};

it('compares a column exactly until a PUT adds the collation that its stored capability lacks', async () => {
  const { url, sql } = await stack.createDatabase(
    "CREATE EXTENSION citext; CREATE TABLE stored AS SELECT 'Bob' AS name",
  );
  await stack.api.addDatabase('stored', url);
  await sql('ALTER TABLE stored ALTER name TYPE citext');
  const countRows = async () =>
    (await stack.api.requestOk('POST', '/api/query', { sql: "SELECT * FROM stored WHERE name = 'bob'" })).rowCount;
  expect(await countRows()).toBe(0);

  await stack.api.requestOk('PUT', '/api/capabilities/stored', {});

  expect(await countRows()).toBe(1);
});

describe.each(Object.keys(SOURCES))('%s', (name) => {
  let source, query;
  const findIds = async (clauses, pushdown = true, parameters = {}) =>
    (await query(`SELECT id FROM #words ${clauses}`, pushdown, parameters)).rows.map(({ id }) => id);

  beforeAll(async () => {
    source = await SOURCES[name]();
    ({ query } = await registerSource(
      stack.api,
      { type: source.type ?? 'Rdbms' },
      { connectionStringTemplate: source.url },
    ));
  }, 120_000);

  it('finds the rows that the source finds', async () => {
    for (const word of ['dinosaur', 'ZOË', 'öl', 'Pad', ...(name.includes('latin1') ? [] : ['Мой'])]) {
      const condition = `word = '${word}'`;
      const expected = (await source.findIds(condition)).filter((id) => id < WORDS.length);

      expect([word, await findIds(`WHERE ${condition} ORDER BY id`)]).toEqual([word, expected]);
    }
    expect(await findIds("WHERE word LIKE '%nosaur%' ORDER BY id")).toEqual([0, 1, 2]);
  });

  it('uses an index for a text lookup', async () => {
    const runLookup = () => query('SELECT id FROM #words WHERE word IN (@words)', true, { words: ['zoë', 'DInosaur'] });

    const [{ executedSql, rowsFetched }] = (await runLookup()).sourceSummaries;

    expect(rowsFetched).toBeLessThan(10);
    expect(await source.usesIndex(executedSql, runLookup)).toBe(true);
  });

  it.each([
    ...[['zoe', 'kiwi', 'strasse', '🥝'], ['chata'], ['i', 'a', '', 'pad', 'B*[%']].flatMap((words) => [
      `SELECT id FROM #words WHERE word IN ('${words.join("', '")}') ORDER BY id`,
      `SELECT COUNT(*) FROM #words WHERE word NOT IN ('${words.join("', '")}')`,
    ]),
    "SELECT COUNT(*) FROM #words WHERE word LIKE 'zo_' OR word LIKE '%A%E' OR word LIKE 'c%' OR word LIKE '_'",
    "SELECT TOP 9 id FROM #words WHERE word NOT LIKE '%FILLER%' AND word <> 'OL' ORDER BY word DESC, id",
    'SELECT id FROM #words ORDER BY word, id OFFSET 1 ROWS FETCH NEXT 7 ROWS ONLY',
    'SELECT word, COUNT(*) FROM #words WHERE id < 30 GROUP BY word ORDER BY word',
    'SELECT a.id, b.id FROM #words a JOIN #words b ON b.word = a.word WHERE a.id IN (0, 3, 9, 15, 19) ORDER BY 1, 2',
  ])('gives the same rows with pushdown on and off: %s', async (sql) => {
    const [withPushdown, withoutPushdown] = await Promise.all([query(sql), query(sql, false)]);

    expect(withPushdown.rows).toEqual(withoutPushdown.rows);
  });

  it('pushes a filter through a grouping by the column', async () => {
    const { rows, sourceSummaries } = await query(
      "SELECT * FROM (SELECT word, COUNT(*) AS n FROM #words GROUP BY word) g WHERE word = 'DInOsaur'",
    );

    expect(rows).toEqual([{ word: 'DINOSAUR', n: 2 }]);
    expect(sourceSummaries[0].rowsFetched).toBeLessThan(3);
  });

  if (name !== 'MongoDB' && !name.includes('turkish')) {
    it('fetches only candidate rows for TOP with ORDER BY on the column', async () => {
      const { rows, sourceSummaries } = await query('SELECT TOP 3 word FROM #words ORDER BY word');

      expect(rows.slice(0, 2)).toEqual([{ word: null }, { word: '' }]);
      expect(sourceSummaries[0].rowsFetched).toBeLessThan(20);
    });
  }
});
