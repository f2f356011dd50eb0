import { mockPayments } from '../fake-services.ts';
import type { RecipeCase } from '../recipe.ts';

export default [
  {
    file: 'late-fee',
    schema:
      'CREATE TABLE rentals (id integer PRIMARY KEY, due_on date, returned_at timestamptz, daily_fee numeric(5, 2))',
    seed: "INSERT INTO rentals VALUES (7, '2030-01-31', NULL, 1.10)",
    services: { payments: { idempotent: true } },
    mockServices: mockPayments,
    async verify({ output }, { sql, effects }) {
      expect(output).toEqual({ fee: 3.3 });
      expect(await sql("SELECT to_char(returned_at, 'US') AS micros FROM rentals")).toEqual([{ micros: '123456' }]);
      expect([...effects]).toEqual([['ch_1', { card: 'good', amount: 3.3 }]]);
    },
  },
] satisfies RecipeCase[];
