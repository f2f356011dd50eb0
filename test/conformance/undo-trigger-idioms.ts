import { APPLIED_OUTCOME, matchConflict, createStepRunner } from '../drivers/postgres/target.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { createTriggerBuilder } from './triggers.ts';
import { matchUnrestored } from './undo-triggers.ts';

const BLOG_SQL = `CREATE TABLE audit (row_id int); CREATE TABLE forums (id int PRIMARY KEY, updated_at timestamp NULL);
  CREATE TABLE posts (id int PRIMARY KEY, forum_id int, score int, updated_at timestamp NULL, closed_at timestamp NULL);
  CREATE TABLE comments (id int PRIMARY KEY, post_id int, score int);
  INSERT INTO forums VALUES (1, NULL); INSERT INTO posts VALUES (1, 1, 0, NULL, NULL);`;
const COMMENT = { id: 1, post_id: 1, score: 5 };
const buildPostUpdate = (assignment: string, row = 'NEW') => `UPDATE posts SET ${assignment} WHERE id = ${row}.post_id`;

/** Defines undo tests for common trigger patterns. */
export function defineTriggerIdiomCases({ adapter, createDatabase }: SqlSuite) {
  const { buildAfterTrigger, buildAssignment, buildAudit, isPostgres, isSqlite } = createTriggerBuilder(adapter);

  it('opens no gap for triggers that touch parent rows beside an audit trail', async () => {
    const db = await createDatabase(`${BLOG_SQL} ${buildAudit('comments')}
      ${buildAfterTrigger('INSERT', 'comments', buildPostUpdate('updated_at = CURRENT_TIMESTAMP'))}
      ${buildAfterTrigger('UPDATE', 'posts', 'UPDATE forums SET updated_at = CURRENT_TIMESTAMP WHERE id = NEW.forum_id')}`);

    expect(await (await db.insert('comments', COMMENT)).undo()).toEqual(APPLIED_OUTCOME);
  });

  it('opens no gap for a history table whose rows have a validity period', async () => {
    const body = `UPDATE versions SET valid_to = CURRENT_TIMESTAMP WHERE post_id = NEW.id AND valid_to IS NULL;
      INSERT INTO versions VALUES (NEW.id, NEW.score, NULL)`;
    const db =
      await createDatabase(`${BLOG_SQL} CREATE TABLE versions (post_id int, score int, valid_to timestamp NULL);
      ${buildAfterTrigger('UPDATE', 'posts', body)}`);

    expect(await (await db.update('posts', { score: 1 }, { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
  });

  it('opens a gap for a timestamp that marks a state, unless a trigger clears it', async () => {
    const db = await createDatabase(
      BLOG_SQL + buildAfterTrigger('INSERT', 'comments', buildPostUpdate('closed_at = CURRENT_TIMESTAMP')),
    );

    expect(await db.writer.describeSideEffects!(await db.getTableSchema('comments'), 'insert')).toMatch(
      /can write to .*posts/,
    );
    expect(await (await db.insert('comments', COMMENT)).undo()).toMatchObject(
      matchUnrestored(/changed .*posts/, { rows: [{ before: { closed_at: null } }] }),
    );
    await db.query("UPDATE posts SET closed_at = '2020-01-01 00:00:00'");
    expect(await (await db.insert('comments', COMMENT)).undo()).toEqual(APPLIED_OUTCOME);

    await db.query(`UPDATE posts SET closed_at = NULL;
      ${buildAfterTrigger('DELETE', 'comments', buildPostUpdate('closed_at = NULL', 'OLD'))}`);
    expect(await (await db.insert('comments', COMMENT)).undo()).toEqual(APPLIED_OUTCOME);
  });

  it('opens a gap for a deadline that a trigger computes from the current time', async () => {
    const deadline = isSqlite ? "datetime('now', '+30 days')" : "now() + INTERVAL '30' DAY";
    const db = await createDatabase(`${BLOG_SQL} UPDATE posts SET closed_at = '2020-01-01 00:00:00';
      ${buildAfterTrigger('INSERT', 'comments', buildPostUpdate(`closed_at = ${deadline}`))}`);

    expect(await (await db.insert('comments', COMMENT)).undo()).toMatchObject(matchUnrestored(/changed .*posts/));
  });

  it('opens a conflict when a trigger keeps a recent time that the step set', async () => {
    const db = await createDatabase(
      BLOG_SQL + buildAssignment('UPDATE', 'posts', 'closed_at', 'coalesce(OLD.closed_at, NEW.closed_at)'),
    );
    const step = await db.update('posts', { closed_at: new Date().toISOString().slice(0, 19) }, { id: 1 });

    expect(await step.undo()).toMatchObject(matchConflict(/alters the column "closed_at"/));
  });

  it('opens no gap for a timestamp of any name that a trigger sets on every update', async () => {
    const db = await createDatabase(BLOG_SQL + buildAssignment('UPDATE', 'posts', 'closed_at', 'CURRENT_TIMESTAMP'));

    expect(await (await db.update('posts', { closed_at: '2021-01-01T00:00:00' }, { id: 1 })).undo()).toEqual(
      APPLIED_OUTCOME,
    );
  });

  it('opens a gap for an aggregate that the trigger of the undo does not recompute', async () => {
    const buildRecomputeSql = (row: string) =>
      buildPostUpdate(`score = (SELECT sum(score) FROM comments WHERE post_id = ${row}.post_id)`, row);
    // On PostgreSQL, NEW is null in a delete trigger.
    const onDelete = isPostgres ? buildRecomputeSql('NEW') : `${buildRecomputeSql('OLD')} AND OLD.score < 0`;
    const db = await createDatabase(
      BLOG_SQL +
        buildAfterTrigger('INSERT', 'comments', buildRecomputeSql('NEW')) +
        buildAfterTrigger('DELETE', 'comments', onDelete),
    );

    expect(await (await db.insert('comments', COMMENT)).undo()).toMatchObject(matchUnrestored(/changed .*posts/));
  });

  it.each([
    ['id = NEW.target_id', { target_id: 2 ** 40 }],
    ['id = NEW.ratio', { ratio: 1.5 }],
    [isPostgres ? 'id = NEW.label::int' : 'id = CAST(NEW.label AS integer)', { label: '1' }],
  ])('undoes a counter cache that selects its row by %s, for %j', async (condition, row) => {
    const buildCount = (sign: string, name: string) =>
      `UPDATE counts SET n = n ${sign} 1 WHERE ${condition.replaceAll('NEW', name)}`;
    const db = await createDatabase(`CREATE TABLE counts (id int PRIMARY KEY, n int);
      INSERT INTO counts VALUES ${Array.from({ length: 2100 }, (_, id) => `(${id}, 0)`).join()};
      CREATE TABLE likes (id int PRIMARY KEY, target_id bigint, ratio decimal(4, 1), label text);
      ${buildAfterTrigger('INSERT', 'likes', buildCount('+', 'NEW'))} ${buildAfterTrigger('DELETE', 'likes', buildCount('-', 'OLD'))}`);

    const step = await db.insert('likes', { id: 1, ...row });

    expect(step).toMatchObject(APPLIED_OUTCOME);
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.query('SELECT id FROM counts WHERE n <> 0')).toEqual([]);
  });

  it('runs raw SQL that compares a key with a value outside its type', async () => {
    const db = await createDatabase(BLOG_SQL);

    for (const id of ['99999999999', '1.5']) {
      const statement = `UPDATE posts SET score = 1 WHERE id IN (1, ${id})`;
      expect(await db.sql(statement)).toMatchObject({ ...APPLIED_OUTCOME, output: { rowCount: 1 } });
    }
  });

  it('keeps an equal value that raw SQL of another saga wrote under a cast key', async () => {
    const db = await createDatabase(BLOG_SQL);
    const step = await db.update('posts', { score: 1 }, { id: 1 });
    const key = isPostgres ? '@id::int' : 'CAST(@id AS integer)';
    await createStepRunner(db.connector).sql(`UPDATE posts SET score = 1 WHERE id = ${key}`, { id: '1' });

    expect(await step.undo()).toMatchObject(matchConflict(/Another saga/));
  });

  if (isPostgres || isSqlite) {
    it('opens no gap for an upsert on a unique column of a large table', async () => {
      const upsert = `INSERT INTO totals (post_id, n) VALUES (NEW.post_id, 1)
        ON CONFLICT (post_id) DO UPDATE SET n = totals.n + 1`;
      const db =
        await createDatabase(`${BLOG_SQL} CREATE TABLE totals (id ${adapter.sql.serial}, post_id int UNIQUE, n int);
        INSERT INTO totals (post_id, n) VALUES ${Array.from({ length: 2100 }, (_, id) => `(${id}, 0)`).join()};
        ${buildAfterTrigger('INSERT', 'comments', upsert)}
        ${buildAfterTrigger('DELETE', 'comments', 'UPDATE totals SET n = n - 1 WHERE post_id = OLD.post_id')}`);

      expect(await (await db.insert('comments', COMMENT)).undo()).toEqual(APPLIED_OUTCOME);
    });
  }

  if (isPostgres) {
    it('writes through a trigger function that tables with different key types share', async () => {
      const body = `IF TG_TABLE_NAME = 'users' THEN UPDATE profiles SET n = n + 1 WHERE id = NEW.id; END IF;
        IF TG_TABLE_NAME = 'days' THEN UPDATE visits SET n = n + 1 WHERE day = NEW.id; END IF`;
      const db = await createDatabase(`${BLOG_SQL} CREATE TABLE profiles (id uuid PRIMARY KEY, n int);
        CREATE TABLE visits (day date PRIMARY KEY, n int);
        ${buildAfterTrigger('INSERT', 'comments', body)}`);

      expect(await (await db.insert('comments', COMMENT)).undo()).toEqual(APPLIED_OUTCOME);
    });

    it.each([
      [
        'UPDATE %I SET score = 0 WHERE id <> $1.id',
        matchUnrestored(/may have changed public.posts/, expect.anything()),
      ],
      ['INSERT INTO audit SELECT $1.id FROM %I LIMIT 1', APPLIED_OUTCOME],
    ])('detects whether the dynamic SQL %s changes other rows of the trigger table', async (statement, expected) => {
      const body = `IF pg_trigger_depth() = 1 THEN EXECUTE format('${statement}', TG_TABLE_NAME) USING NEW; END IF`;
      const db = await createDatabase(
        `${BLOG_SQL} INSERT INTO posts VALUES (2, 1, 7); ${buildAfterTrigger('UPDATE', 'posts', body)}`,
      );

      expect(await (await db.update('posts', { score: 1 }, { id: 1 })).undo()).toEqual(expected);
    });
  }

  if (isSqlite) {
    it('runs ALTER TABLE after another connection has dropped a table whose writes were counted', async () => {
      const db = await createDatabase(BLOG_SQL + buildAudit('comments'));
      expect(await db.insert('comments', COMMENT)).toMatchObject(APPLIED_OUTCOME);
      await db.query('DROP TABLE comments');
      expect(await db.sql('ALTER TABLE posts RENAME COLUMN score TO points')).toMatchObject(APPLIED_OUTCOME);
    });

    it('opens no gap for a trigger that selects its own row by rowid, in a large table', async () => {
      const db = await createDatabase(`CREATE TABLE tags (name text PRIMARY KEY, label text, slug text);
        INSERT INTO tags VALUES ${Array.from({ length: 2100 }, (_, index) => `('${index}', 'A', 'a')`).join()};
        ${(['INSERT', 'UPDATE'] as const).map((event) => buildAfterTrigger(event, 'tags', 'UPDATE tags SET slug = lower(NEW.label) WHERE rowid = NEW.rowid')).join('')}`);

      expect(await (await db.insert('tags', { name: 'new', label: 'B' })).undo()).toEqual(APPLIED_OUTCOME);
      expect(await (await db.update('tags', { label: 'B' }, { name: '1' })).undo()).toEqual(APPLIED_OUTCOME);
    });
  }

  if (!isPostgres) {
    it("opens no gap for a full-text table like Sakila's", async () => {
      const searchTable = isSqlite
        ? 'CREATE VIRTUAL TABLE film_text USING fts5(film_id, title)'
        : 'CREATE TABLE film_text (film_id int PRIMARY KEY, title varchar(99), FULLTEXT (title)) ENGINE = MyISAM';
      const db =
        await createDatabase(`CREATE TABLE film (film_id ${adapter.sql.serial}, title varchar(99)); ${searchTable};
        ${buildAfterTrigger('INSERT', 'film', 'INSERT INTO film_text (film_id, title) VALUES (NEW.film_id, NEW.title)')}
        ${buildAfterTrigger('UPDATE', 'film', 'UPDATE film_text SET title = NEW.title, film_id = NEW.film_id WHERE film_id = OLD.film_id')}
        ${buildAfterTrigger('DELETE', 'film', 'DELETE FROM film_text WHERE film_id = OLD.film_id')}`);
      const steps = [
        await db.insert('film', { title: 'a' }),
        await db.update('film', { title: 'b' }, { film_id: 1 }),
        await db.delete('film', { film_id: 1 }),
      ];

      for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
      expect(await db.query('SELECT title FROM film_text')).toEqual([]);
    });
  }
}
