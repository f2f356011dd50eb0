import { APPLIED_OUTCOME, matchConflict } from '../drivers/postgres/target.ts';
import type { Api } from '../support/api.ts';
import type { SqlSuite } from './sql-adapter.ts';

// The extension is off the search path, as some hosts install it.
const EXTENSION_SQL = 'CREATE SCHEMA ext; CREATE EXTENSION vector SCHEMA ext';
const NOTES = `${EXTENSION_SQL}; CREATE TABLE notes (id int PRIMARY KEY, topic text, embedding ext.vector(2));
  INSERT INTO notes VALUES (1, 'a', '[1,0]'), (2, 'b', '[4,3]'), (3, 'a', '[3,4]'), (4, 'b', '[0,2]'), (5, 'a', '[-1,0]'),
    (6, 'a', NULL), (7, 'a', '[0,0]');
  CREATE TABLE topics (topic text PRIMARY KEY, title text); INSERT INTO topics VALUES ('a', 'Apples'), ('b', 'Birds')`;

let sourceCount = 0;

/** Defines the tests specific to PgVector. */
export function definePgVectorCases({ createDatabase }: SqlSuite, getApi: () => Promise<Api>) {
  /** Creates and registers a database with `schema`. `#table` in a query refers to the discovered table. */
  async function createVectorSource(schema: string) {
    const db = await createDatabase(schema);
    const { requestOk, post, run } = await getApi();
    const name = `vectors${++sourceCount}`;
    await requestOk('POST', '/api/datasources', { name, type: 'VectorDb', connectionStringTemplate: db.url });
    await requestOk('POST', `/api/datasources/${name}/discover`, { register: true, prefix: `${name}_` });
    const expandTableNames = (text: string) => text.replaceAll('#', `${name}_`);
    const postQuery = (sql: string, parameters?: object) =>
      post('/api/query', { sql: expandTableNames(sql), parameters });
    return {
      db,
      run,
      expandTableNames,
      postQuery,
      queryRows: async (sql: string, parameters?: object) =>
        (await requestOk('POST', '/api/query', { sql: expandTableNames(sql), parameters })).rows,
      addCapability: (table: string, fields: object) =>
        post('/api/capabilities', {
          dataSourceName: name,
          tableName: expandTableNames(table),
          sourceName: 'notes',
          ...fields,
        }),
    };
  }
  const matchScores = (...pairs: [number, number][]) =>
    pairs.map(([id, score]) => ({ id, score: expect.closeTo(score) }));

  it('finds the nearest rows by each metric, with the highest score for the nearest', async () => {
    const { queryRows, addCapability } = await createVectorSource(NOTES);
    for (const metric of ['dot', 'Euclidean', 'manhattan']) await addCapability(`#${metric}`, { options: { metric } });
    const findNearest = (table: string, k?: number) =>
      queryRows(`SELECT id, score FROM #${table} ORDER BY score DESC, id`, { vector: [1, 0], k });

    expect(await findNearest('notes')).toEqual(matchScores([1, 1], [2, 0.8], [3, 0.6], [4, 0], [5, -1]));
    expect(await findNearest('dot', 2)).toEqual(matchScores([2, 4], [3, 3]));
    expect(await findNearest('Euclidean', 4)).toEqual(matchScores([1, 0], [7, -1], [5, -2], [4, -Math.sqrt(5)]));
    expect(await findNearest('manhattan', 4)).toEqual(matchScores([1, 0], [7, -1], [5, -2], [4, -3]));
  });

  it('filters, pages, counts and joins the same neighbours with pushdown on and off', async () => {
    const { queryRows, addCapability } = await createVectorSource(NOTES);
    await addCapability('#unpushed', { supportsProjection: false, supportsPaging: false });
    const cases = {
      "SELECT id FROM #notes WHERE topic = 'a' ORDER BY id": [{ id: 1 }, { id: 3 }],
      'SELECT TOP 1 id FROM #notes ORDER BY id DESC': [{ id: 3 }],
      'SELECT id FROM #notes WHERE score < 0.7': [{ id: 3 }],
      'SELECT COUNT(*) AS n FROM #notes': [{ n: 3 }],
      "SELECT id, title FROM #topics t JOIN #notes n ON n.topic = t.topic WHERE title = 'Birds'": [
        { id: 2, title: 'Birds' },
      ],
    };

    for (const [sql, expected] of Object.entries(cases)) {
      for (const text of [sql, sql.replace('#notes', '#unpushed')]) {
        expect([text, await queryRows(text, { vector: [1, 0], k: 3 })]).toEqual([text, expected]);
      }
    }
  });

  it.each(['hnsw', 'ivfflat'])('returns @k rows through an %s index, and breaks ties by key', async (method) => {
    const { queryRows } =
      await createVectorSource(`${EXTENSION_SQL}; CREATE TABLE notes (id int PRIMARY KEY, embedding ext.vector(2));
      INSERT INTO notes SELECT n, ARRAY[cos(n / 500.0), sin(n / 500.0)] FROM generate_series(1, 1000) n;
      INSERT INTO notes SELECT n, '[0,-1]' FROM generate_series(2005, 2001, -1) n;
      CREATE INDEX embedding_index ON notes USING ${method} (embedding ext.vector_cosine_ops);
      DELETE FROM notes WHERE id <= 60;
      DO $$BEGIN EXECUTE format('ALTER DATABASE %I SET enable_seqscan = off', current_database()); END$$`);

    const nearestRows = await queryRows('SELECT COUNT(*) AS n, MIN(id) AS first FROM #notes', {
      vector: [1, 0],
      k: 100,
    });
    const tiedRows = await queryRows('SELECT id FROM #notes ORDER BY id', { vector: [0, -1], k: 2 });

    expect([nearestRows, tiedRows]).toEqual([[{ n: 100, first: 61 }], [{ id: 2001 }, { id: 2002 }]]);
  });

  it('reads the whole table, with no score, without @vector', async () => {
    const { postQuery } = await createVectorSource(NOTES);

    const { body } = await postQuery('SELECT TOP 1 * FROM #notes WHERE id > 1 ORDER BY id');

    expect(body.rows).toEqual([{ id: 2, topic: 'b', embedding: [4, 3], score: null }]);
    expect(body.sourceSummaries).toMatchObject([{ rowsFetched: 1 }]);
  });

  it('searches a vectorColumn that the capability hides, and preserves a table column named score', async () => {
    const { queryRows, addCapability } =
      await createVectorSource(`${NOTES}; ALTER TABLE notes ADD score int DEFAULT 5, ADD small ext.halfvec(1);
      UPDATE notes SET small = ARRAY[id]`);
    const columns = [
      { name: 'id', type: 'int' },
      { name: 'score', type: 'int' },
      { name: 'search_score', type: 'double' },
    ];
    await addCapability('#small', { columns, options: { vectorColumn: 'SMALL', metric: 'euclidean' } });

    expect(await queryRows('SELECT * FROM #small', { vector: [4.25], k: 1 })).toEqual([
      { id: 4, score: 5, search_score: -0.25 },
    ]);
    expect((await addCapability('#bad', { options: { vectorColumn: 'topic' } })).body.code).toBe('UNKNOWN_COLUMN');
    expect((await addCapability('#bad', { options: { metric: 'nearness' } })).body.code).toBe('INVALID_FIELD');
  });

  it('rejects an invalid @vector or @k with a specific message', async () => {
    const { postQuery } = await createVectorSource(NOTES);

    for (const [parameters, detail] of [
      [{ vector: "[1,0]'" }, /@vector must be an array of numbers/],
      [{ vector: [1e39, 0] }, /32-bit float/],
      [{ vector: [0, 0] }, /all zeros/],
      [{ vector: [1, 2, 3] }, /dimensions 2 and 3/],
      [{ vector: [1, 0], k: 0 }, /@k must be an integer from 1 to 1000/],
    ] as const) {
      const response = await postQuery('SELECT id FROM #notes', parameters);
      expect(response).toMatchObject({ status: 422, body: { detail: expect.stringMatching(detail) } });
    }
  });

  it('writes vectors as arrays, and undoes them exactly', async () => {
    const { db } = await createVectorSource(`${NOTES}; UPDATE notes SET embedding = '[0.1,1e-38]' WHERE id < 3`);
    const dumpBefore = await db.dump('notes');

    const steps = [
      await db.insert('notes', { id: 8, embedding: [0.1, -3] }),
      await db.update('notes', { embedding: [5, 5] }, { id: 1 }),
      await db.delete('notes', { id: 2 }),
    ];
    expect(steps.map(({ output }) => output.rows[0].embedding)).toEqual([
      [0.1, -3],
      [5, 5],
      [0.1, 1e-38],
    ]);
    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('notes')).toEqual(dumpBefore);

    const step = await db.update('notes', { embedding: [5, 5] }, { id: 1 });
    await db.query("UPDATE notes SET embedding = '[5,6]' WHERE id = 1");
    expect(await step.undo()).toMatchObject(matchConflict(/Another transaction has since/));
  });

  it('accepts a saga insert, and rejects one that writes the score', async () => {
    const { run, expandTableNames, queryRows } = await createVectorSource(NOTES);
    const buildInsertSaga = (payload: object) => ({
      steps: [{ id: 'add', table: expandTableNames('#notes'), operation: 'insert', payload }],
    });

    expect((await run(buildInsertSaga({ id: 8, embedding: [0, -1] }))).status).toBe('succeeded');
    expect(await queryRows('SELECT id FROM #notes', { vector: [0, -9], k: 1 })).toEqual([{ id: 8 }]);
    expect((await (await getApi()).post('/api/sagas', buildInsertSaga({ id: 9, score: 1 }))).status).toBe(422);
  });
}
