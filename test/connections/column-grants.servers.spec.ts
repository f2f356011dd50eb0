import { mariaDb } from '../conformance/mysql.ts';
import { postgres } from '../conformance/postgres.ts';
import { registerSource } from '../conformance/register.ts';
import { useSqlSuite } from '../conformance/sql-adapter.ts';
import { useCluster } from '../support/cluster.ts';

const cluster = useCluster();
const getApi = async () => (cluster.nodes[0] ?? (await cluster.addNode('api'))).api;

describe.each([
  { system: postgres, user: 'app_user', passwordClause: 'PASSWORD' },
  { system: mariaDb, user: "app_user@'127.0.0.1'", passwordClause: 'IDENTIFIED BY' },
])('$system.name', ({ system, user, passwordClause }) => {
  const { createDatabase, connect } = useSqlSuite(system);

  it('discovers and queries only the granted columns', async () => {
    const database = await createDatabase(`
      CREATE TABLE staff (id int PRIMARY KEY, salary int, name varchar(20)); INSERT INTO staff VALUES (1, 900, 'Ann');
      CREATE TABLE badges (id int PRIMARY KEY, label varchar(20));
      CREATE USER ${user} ${passwordClause} 'pencil';
      GRANT SELECT (id, name), UPDATE (name) ON staff TO ${user}; GRANT SELECT (label) ON badges TO ${user}`);
    const url = Object.assign(new URL(database.url), { username: 'app_user', password: 'pencil' }).href;

    const tables = await (await connect(url)).discoverTables();
    const { query } = await registerSource(await getApi(), system.driver, { connectionStringTemplate: url });

    expect(tables).toMatchObject([
      { name: 'badges', columns: [{ name: 'label' }], key: [] },
      { name: 'staff', columns: [{ name: 'id' }, { name: 'name' }], key: ['id'] },
    ]);
    for (const pushdown of [true, false]) {
      expect((await query("SELECT * FROM #staff WHERE name = 'Ann'", pushdown)).rows).toEqual([{ id: 1, name: 'Ann' }]);
      expect((await query('SELECT COUNT(*) AS total FROM #staff', pushdown)).rows).toEqual([{ total: 1 }]);
    }
  });
});
