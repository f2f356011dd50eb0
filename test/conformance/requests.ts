import { APPLIED_OUTCOME, matchFailure, buildSqlCommand } from '../drivers/postgres/target.ts';
import type { SqlSuite } from './sql-adapter.ts';

const NAMES_SQL = `CREATE TABLE names (id int PRIMARY KEY, name varchar(9));
  INSERT INTO names VALUES (1, 'a'), (2, 'b'), (3, 'c')`;

/** Defines tests for requests that a database would accept but run with an unintended meaning. */
export function defineRequestCases({ adapter, createDatabase }: SqlSuite) {
  async function createNamesTable() {
    const db = await createDatabase(NAMES_SQL);
    const selectNames = async () => (await db.query('SELECT name FROM names ORDER BY id')).map(({ name }) => name);
    return { ...db, selectNames };
  }

  describe('an array parameter of raw SQL', () => {
    it('keeps the listed rows in a DELETE with NOT IN, also as a compensation', async () => {
      const db = await createNamesTable();
      const deleteUnlistedNames = (retainedValues: string[]) =>
        buildSqlCommand('DELETE FROM names WHERE name NOT IN (@retainedValues)', { retainedValues });

      const step = await db.run(deleteUnlistedNames(['a', 'b']));
      expect(await db.selectNames()).toEqual(['a', 'b']);

      expect(await step.undo({ command: deleteUnlistedNames(['a']) })).toMatchObject(APPLIED_OUTCOME);
      expect(await db.selectNames()).toEqual(['a']);
    });

    it('expands in every form of an IN list', async () => {
      const db = await createNamesTable();
      const manyIds = Array.from({ length: adapter.name === 'SQL Server' ? 3000 : 70_000 }, (_, index) => index + 2);
      const parameters = {
        ab: ['a', 'b'],
        odd: [1, 3],
        none: [],
        c: 'c',
        manyIds,
        nulls: ['a', null],
        quotes: ["a') --\\"],
      };
      const expectedIds = {
        'name IN (@ab)': [1, 2],
        'id in(@odd) AND name not\nin ( @ab )': [3],
        'name IN (@none)': [],
        'id NOT IN (@none)': [1, 2, 3],
        'name IN (@none, @none)': [],
        'name IN (@none, @c, @none, @none)': [3],
        'id IN (2, @none, @odd)': [1, 2, 3],
        'name NOT IN @ab': [3],
        'name NOT IN @none': [1, 2, 3],
        'name NOT IN ((@ab))': [3],
        'name NOT IN (SELECT @ab)': [3],
        'name NOT /* ( */ IN ( -- the list, (\n @ab /* ) */)': [3],
        'id IN (SELECT id FROM names WHERE name IN (@ab))': [1, 2],
        "name <> 'IN (@ab)' AND id IN (@odd)": [1, 3],
        'id NOT IN (@manyIds)': [1],
        'name IN (@nulls)': [1],
        'name NOT IN (@nulls)': [],
        'name IN (@quotes)': [],
      };

      const actualIds: Record<string, unknown> = {};
      for (const condition of Object.keys(expectedIds)) {
        const { output, message } = await db.sql(`SELECT id FROM names WHERE ${condition} ORDER BY id`, parameters);
        actualIds[condition] = message ?? output.rows.map(({ id }: any) => id);
      }

      expect(actualIds).toEqual(expectedIds);
    });

    it.each([
      ['(@retainedValues)', [{ name: 'a' }], /Element 0 of @retainedValues is an array or an object/],
      ["(@retainedValues || '')", ['a'], /@retainedValues is part of an expression/],
    ])('fails with no effect in NOT IN %s with %j', async (list, retainedValues, message) => {
      const db = await createNamesTable();

      expect(await db.sql(`DELETE FROM names WHERE name NOT IN ${list}`, { retainedValues })).toMatchObject(
        matchFailure(message),
      );
      expect(await db.selectNames()).toEqual(['a', 'b', 'c']);
    });

    it('is bound as a single value outside an IN list', async () => {
      const db = await createNamesTable();

      await db.sql('UPDATE names SET name = @ids WHERE id IN (@ids)', { ids: [1, 3] });

      expect(await db.selectNames()).toEqual(['[1,3]', 'b', '[1,3]']);
    });
  });

  describe('raw SQL without a compensation', () => {
    const isPostgres = /^(?:PostgreSQL|PgVector)$/.test(adapter.name);
    const WRITING_FUNCTION = isPostgres
      ? `CREATE FUNCTION rename_all() RETURNS int LANGUAGE sql AS 'UPDATE names SET name = ''x''; SELECT 1'`
      : `CREATE FUNCTION rename_all() RETURNS int MODIFIES SQL DATA BEGIN UPDATE names SET name = 'x'; RETURN 1; END`;

    it.each([true, false])('is read-only if it wrote nothing (receipts: %s)', async (useReceipts) => {
      const db = await createDatabase(NAMES_SQL, { options: { receipts: useReceipts } });
      const hasFunctions = isPostgres || /^(?:MariaDB|MySQL)/.test(adapter.name);
      const hasSequences = isPostgres || adapter.name === 'MariaDB';
      if (hasFunctions) await db.query(WRITING_FUNCTION);
      if (hasSequences) await db.query('CREATE SEQUENCE numbers');
      const expected: Record<string, boolean> = {
        "UPDATE names SET name = 'z' WHERE id = 1": false,
        'SELECT 1 AS one': true,
        'SELECT name, count(*) AS total FROM names GROUP BY name': true,
        'DELETE FROM names WHERE id = 9': true,
        "INSERT INTO names VALUES (4, 'd'); SELECT 1 AS one": false,
        ...(hasFunctions && { 'SELECT rename_all()': false }),
        ...(hasSequences && { [`SELECT setval(${isPostgres ? "'numbers'" : 'numbers'}, 5000)`]: false }),
        ...(isPostgres && {
          'WITH deleted AS (DELETE FROM names WHERE id = 4 RETURNING id) SELECT 1 WHERE false': false,
          'SELECT 1 AS one INTO copied WHERE false': false,
          "SELECT pg_notify('channel', '')": false,
          'NOTIFY channel': false,
        }),
      };

      const actual: Record<string, unknown> = {};
      for (const text of Object.keys(expected)) {
        const outcome = await db.run({ ...buildSqlCommand(text), detectsReadOnly: true } as any);
        actual[text] = outcome.message ?? outcome.isReadOnly === true;
        if (useReceipts) expect((await db.run(buildSqlCommand(text), outcome.key)).isReadOnly).toBe(outcome.isReadOnly);
      }

      expect(actual).toEqual(expected);
    });
  });

  it('compares a date or a time in a filter by its instant', async () => {
    const timeType =
      { MariaDB: 'datetime', MySQL: 'datetime', 'SQL Server': 'datetime2(0)' }[adapter.name] ?? 'timestamp';
    const db = await createDatabase(`CREATE TABLE events (id int PRIMARY KEY, day date, moment ${timeType}, hits int);
      INSERT INTO events VALUES (1, '2024-04-30', '2024-05-01 09:00:00', 0), (2, '2024-05-01', '2024-05-01 12:00:00', 0),
        (3, '2024-05-02', '2024-05-02 00:00:00', 0), (4, NULL, NULL, 0)`);
    const [noon, midnight] = ['2024-05-01T12:00:00', '2024-05-01T00:00:00.000'];
    const cases = [
      [{ day: { $lt: noon } }, [1, 2]],
      [{ day: { $lte: noon } }, [1, 2]],
      [{ day: { $gt: noon } }, [3]],
      [{ day: { $gte: noon } }, [3]],
      [{ day: noon }, []],
      [{ day: { $ne: noon } }, [1, 2, 3]],
      [{ day: { $in: [noon, '2024-05-02', null] } }, [3, 4]],
      [{ day: midnight }, [2]],
      [{ day: { $gte: midnight } }, [2, 3]],
      [{ day: { $lt: '9999-12-31' } }, [1, 2, 3]],
      [{ moment: noon }, [2]],
      [{ moment: { $lt: '2024-05-01T10:00:00' } }, [1]],
      [{ moment: { $lt: '2024-05-01T12:00:00.4' } }, [1, 2]],
      [{ moment: { $lte: '2024-05-02' } }, [1, 2, 3]],
    ] as const;

    const actual = [];
    for (const [filter] of cases) {
      const { output, message } = await db.update('events', { hits: { $increment: 1 } }, filter, {
        expectRows: { min: 0 },
      });
      actual.push([filter, message ?? output.rows.map(({ id }: any) => id).sort((a: number, b: number) => a - b)]);
    }

    expect(actual).toEqual(cases);
  });

  it('does not bind null to a placeholder of another syntax than @name', async () => {
    const db = await createNamesTable();

    for (const placeholder of ['?', ':name', '$1'].slice(0, adapter.name === 'SQL Server' ? 2 : 3)) {
      expect((await db.sql(`UPDATE names SET name = ${placeholder}`, { name: 'x' })).kind).toBe('failed');
    }

    expect(await db.selectNames()).toEqual(['a', 'b', 'c']);
  });

  it('keeps the whole value of a column that is the fallback of a null parameter', async () => {
    const db = await createDatabase(
      `CREATE TABLE people (id int PRIMARY KEY, name varchar(9)); INSERT INTO people VALUES (1, 'Ada')`,
    );
    const fallbackFunction = adapter.name === 'SQL Server' ? 'ISNULL' : 'COALESCE';

    expect(await db.sql(`UPDATE people SET name = ${fallbackFunction}(@name, name)`, { name: null })).toMatchObject(
      APPLIED_OUTCOME,
    );

    expect(await db.query('SELECT name FROM people')).toEqual([{ name: 'Ada' }]);
  });
}
