import { mockPayments } from '../fake-services.ts';
import type { RecipeCase } from '../recipe.ts';

export default [
  {
    file: 'reserve-and-charge',
    schema: 'CREATE TABLE stock (sku text PRIMARY KEY, quantity integer NOT NULL)',
    seed: "INSERT INTO stock VALUES ('KIWI-JAM', 40)",
    services: { payments: { idempotent: true } },
    mockServices: mockPayments,
    async verify(_result, { sql, effects }) {
      expect(await sql('SELECT quantity FROM stock')).toEqual([{ quantity: 39 }]);
      expect([...effects]).toEqual([['ch_1', { card: 'good', amount: 4.25 }]]);
    },
  },
] satisfies RecipeCase[];
