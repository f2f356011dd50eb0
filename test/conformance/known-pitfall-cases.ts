import type { Api } from '../support/api.ts';
import { registerDatabase } from './queries.ts';
import type { SqlSuite } from './sql-adapter.ts';

/**
 * Defines tests for wrong results reported against other federated engines. `outOfRangeValues` is a decimal type,
 * followed by SQL literals of that type which the engine cannot represent.
 */
export function defineKnownPitfallCases(
  { createDatabase }: SqlSuite,
  getApi: () => Promise<Api>,
  outOfRangeValues: [string, ...string[]],
) {
  it("finds Bob by a binary <> 'bob', and a char(10) without its padding, with pushdown on and off", async () => {
    const db = await createDatabase(`CREATE TABLE t (name varchar(9), code char(10));
      INSERT INTO t VALUES ('bob', 'AB'), ('Bob', 'ab')`);
    const { query } = await registerDatabase(await getApi(), db.url);

    for (const pushdown of [true, false]) {
      expect(
        (await query("SELECT name FROM #t WHERE name <> 'bob' COLLATE Latin1_General_BIN2", pushdown)).rows,
      ).toEqual([{ name: 'Bob' }]);
      expect((await query("SELECT code FROM #t WHERE code = 'AB' COLLATE Latin1_General_BIN2", pushdown)).rows).toEqual(
        [{ code: 'AB' }],
      );
    }
  });

  const [type, ...values] = outOfRangeValues;
  it.each(values)(`names the column of a ${type} value that the engine cannot represent: %s`, async (value) => {
    const db = await createDatabase(`CREATE TABLE t (amount ${type}); INSERT INTO t VALUES (1), (${value})`);
    const { expandTableNames } = await registerDatabase(await getApi(), db.url);

    for (const pushdown of [true, false]) {
      for (const selectList of ['amount', 'SUM(amount) AS amount']) {
        const { status, body } = await (
          await getApi()
        ).post('/api/query', { sql: expandTableNames(`SELECT ${selectList} FROM #t`, pushdown) });
        expect([status, body.detail]).toEqual([422, expect.stringContaining('amount')]);
      }
    }
  });
}
