import type { Api } from '../support/api.ts';
import { registerSource } from './register.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { readQuantities, STOCK_SQL } from './writes.ts';

/** Registers a SQL database with all its tables. */
export const registerDatabase = (api: Api, url: string) =>
  registerSource(api, { type: 'Rdbms' }, { connectionStringTemplate: url });

/** Defines the query tests for SQL databases. The tests for all sources are in `cases/`. */
export function defineQueryCases({ createDatabase }: SqlSuite, getApi: () => Promise<Api>) {
  it('streams many rows', async () => {
    const valuesSql = Array.from({ length: 50 }, (_, n) => `(${n})`).join();
    const db = await createDatabase(`CREATE TABLE d (n int); INSERT INTO d VALUES ${valuesSql};
      CREATE VIEW many AS SELECT a.n, b.n AS m FROM d a, d b, d c`);
    const { query } = await registerDatabase(await getApi(), db.url);

    const { rows } = await query('SELECT COUNT(m) AS count, SUM(n) AS sum FROM #many', false);

    expect(rows).toEqual([{ count: 125_000, sum: 1225 * 2500 }]);
  });

  it('rejects a saga that writes a generated column, before any effect', async () => {
    const db = await createDatabase(
      `${STOCK_SQL}; CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)`,
    );
    const { expandTableNames } = await registerDatabase(await getApi(), db.url);
    const steps = [
      { id: 'first', table: expandTableNames('#stock'), operation: 'delete', filter: { sku: 'a' } },
      {
        id: 'add',
        table: expandTableNames('#t'),
        operation: 'insert',
        payload: { id: 1, TWICE: 2 },
        dependsOn: ['first'],
      },
      { id: 'set', table: expandTableNames('#t'), operation: 'update', setClauses: { twice: 2 }, filter: { twice: 4 } },
    ];

    const { status, body } = await (await getApi()).post('/api/sagas', { steps });

    expect([status, body.detail]).toEqual([422, expect.stringMatching(/"twice" .* is generated/)]);
    expect(body.errors.map(({ pointer }: any) => pointer)).toEqual([
      '/steps/1/payload/TWICE',
      '/steps/2/setClauses/twice',
    ]);
    expect(await readQuantities(db)).toEqual([10, 20]);
  });
}
