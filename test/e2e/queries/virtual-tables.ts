import { runQuery, queryRowValues, stack } from './environment.ts';

export function defineVirtualTableTests() {
  const createVirtualTable = (name: string, sql: string) => stack.api.post('/api/virtual-tables', { name, sql });
  beforeAll(async () => {
    await createVirtualTable(
      'vip_orders',
      "SELECT o.id, c.name, o.total FROM orders o JOIN customers c ON c.id = o.customer_id WHERE c.tier = 'gold'",
    );
    await createVirtualTable(
      'vip_totals',
      'SELECT UPPER(name) AS who, SUM(total) AS spent FROM VIP_orders GROUP BY name',
    );
  });

  it('is read like a table, with pushdown through it', async () => {
    const { rows, sourceSummaries } = await runQuery('SELECT * FROM vip_orders WHERE total > 500');

    expect(rows).toEqual([{ id: 4, name: 'Cy', total: 650.5 }]);
    expect(sourceSummaries.map((summary) => summary.pushedPredicates)).toEqual([['total > 500'], ["tier = 'gold'"]]);
  });

  it('has lineage down to the sources and their columns', async () => {
    const { edges, nodes, columns } = await stack.api.requestOk('GET', '/api/lineage/vip_totals');

    expect(edges.map(({ from, to }) => `${from} ${to}`).sort()).toEqual([
      'dataSource:crm table:customers',
      'dataSource:sales table:orders',
      'table:customers virtualTable:vip_orders',
      'table:orders virtualTable:vip_orders',
      'virtualTable:vip_orders virtualTable:vip_totals',
    ]);
    expect(nodes).toContainEqual({ id: 'dataSource:crm', kind: 'dataSource', name: 'crm' });
    expect(columns).toEqual([
      { name: 'who', origins: [{ dataSourceName: 'crm', tableName: 'customers', column: 'name' }] },
      { name: 'spent', origins: [{ dataSourceName: 'sales', tableName: 'orders', column: 'total' }] },
    ]);
  });

  it.each([
    ['an invalid statement', () => createVirtualTable('bad', 'SELECT missing FROM orders'), 'UNKNOWN_COLUMN'],
    ["a capability's name", () => createVirtualTable('Orders', 'SELECT 1'), 'NAME_TAKEN'],
    [
      'a capability with its name',
      () =>
        stack.api.post('/api/capabilities', { dataSourceName: 'sales', tableName: 'VIP_ORDERS', sourceName: 'orders' }),
      'NAME_TAKEN',
    ],
    [
      'a cycle',
      () => stack.api.put('/api/virtual-tables/vip_orders', { sql: 'SELECT * FROM vip_totals' }),
      'DEPENDENCY_CYCLE',
    ],
    [
      'an update that breaks a dependent virtual table',
      () => stack.api.put('/api/virtual-tables/vip_orders', { sql: 'SELECT 1 AS id' }),
      'IN_USE',
    ],
    [
      'its deletion while another virtual table uses it',
      () => stack.api.delete('/api/virtual-tables/vip_orders'),
      'IN_USE',
    ],
    ['the deletion of a capability that it uses', () => stack.api.delete('/api/capabilities/customers'), 'IN_USE'],
  ])('rejects %s', async (_name, sendRequest, code) => {
    expect((await sendRequest()).body.code).toBe(code);
  });

  it('is changed, listed and deleted', async () => {
    await stack.api.requestOk('PUT', '/api/virtual-tables/vip_totals', { sql: 'SELECT COUNT(*) AS n FROM orders' });
    expect(await queryRowValues('SELECT n FROM vip_totals')).toEqual([[5]]);

    await stack.api.requestOk('DELETE', '/api/virtual-tables/vip_orders');

    expect((await stack.api.requestOk('GET', '/api/virtual-tables')).virtualTables).toMatchObject([
      { name: 'vip_totals', uses: ['orders'], columns: [{ name: 'n', type: 'int' }] },
    ]);
  });
}
