import { registerCapability, queryRowValues, sales, stack } from './environment.ts';

export function defineProcedureTests() {
  const executeProcedure = (name: string, parameters?: object) =>
    stack.api.post(`/api/capabilities/${name}/execute`, { parameters });
  beforeAll(async () => {
    for (const tableName of ['orders_over', 'delete_orders'])
      await registerCapability({ dataSourceName: 'sales', tableName, kind: 'SpRead' });
  });

  it('is executed, and joined like a table', async () => {
    const joinSql = 'SELECT o.placed FROM orders_over p JOIN orders o ON o.id = p.id WHERE p.total < @Minimum + 60';

    expect((await executeProcedure('orders_over', { minimum: 100, most: 1 })).body.rows).toEqual([
      { id: 1, total: 150 },
    ]);
    expect(await queryRowValues(joinSql, { Minimum: 600 })).toEqual([['2024-03-01']]);
  });

  it.each([
    ['orders_over', {}, 'UNKNOWN_PARAMETER'],
    ['orders_over', { minimum: 1, mots: 1 }, 'UNKNOWN_PARAMETER'],
    ['orders_over', { minimum: 'much' }, 'QUERY_FAILED'],
    ['orders', {}, 'INVALID_QUERY'],
  ])('rejects %s with %j', async (name, parameters, code) => {
    expect((await executeProcedure(name, parameters)).body).toMatchObject({ status: 422, code });
  });

  it('cannot write', async () => {
    expect((await executeProcedure('delete_orders')).body.detail).toMatch(/read-only/);
    expect(await sales.sql('SELECT FROM orders')).toHaveLength(5);
  });
}
