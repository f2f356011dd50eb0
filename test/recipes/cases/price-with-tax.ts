import { mockPayments } from '../fake-services.ts';
import type { RecipeCase } from '../recipe.ts';

export default [
  {
    file: 'price-with-tax',
    schema: 'CREATE TABLE orders (id serial PRIMARY KEY, customer text, tax numeric(10, 2), total numeric(10, 2))',
    services: { payments: { idempotent: true } },
    mockServices: mockPayments,
    async verify({ output }, { sql, effects }) {
      expect(output).toEqual({ total: 44.17, chargeId: 'ch_1' });
      expect(await sql('SELECT tax::text, total::text FROM orders')).toEqual([{ tax: '3.37', total: '44.17' }]);
      expect([...effects]).toEqual([['ch_1', { card: 'good', amount: 44.17 }]]);
    },
  },
] satisfies RecipeCase[];
