import type { RecipeCase, RecipeContext } from '../recipe.ts';

/** Rejects the first debit and the first refund, both with status 200. */
function mockWallet({ services: { wallet }, effects }: RecipeContext): void {
  const rateLimited = { body: { ok: false, error: 'rate_limited' } };
  wallet!.on('/debit', rateLimited, ({ body }) => {
    effects.set('d_1', JSON.parse(body));
    return { body: { ok: true, id: 'd_1' } };
  });
  wallet!.on('/refund', rateLimited, ({ body }) => ({ body: { ok: effects.delete(JSON.parse(body).id) } }));
}

export default [
  {
    file: 'always-200',
    schema: 'CREATE TABLE debits (id text PRIMARY KEY, amount integer NOT NULL)',
    services: { wallet: {} },
    mockServices: mockWallet,
    async verify({ steps }, { sql, effects }) {
      expect(steps[0].attempts).toBe(2);
      expect(await sql('SELECT * FROM debits')).toEqual([{ id: 'd_1', amount: 25 }]);
      expect([...effects]).toEqual([['d_1', { account: 'A-17', amount: 25 }]]);
    },
  },
] satisfies RecipeCase[];
