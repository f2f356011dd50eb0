import { mockPayments } from '../fake-services.ts';
import type { RecipeCase } from '../recipe.ts';

const LEDGER = 'CREATE TABLE ledger (charge_id text PRIMARY KEY, amount numeric NOT NULL)';
const PAYMENTS = { services: { payments: { idempotent: true } }, mockServices: mockPayments };

export default [
  {
    ...PAYMENTS,
    file: 'shared-payment-purchase',
    definitions: ['take-payment', 'buy-product'],
    schema: `${LEDGER};
      CREATE TABLE stock (sku text PRIMARY KEY, quantity integer NOT NULL, price numeric NOT NULL);
      CREATE TABLE orders (charge_id text PRIMARY KEY, sku text NOT NULL)`,
    seed: "INSERT INTO stock VALUES ('KIWI-JAM', 40, 4.25)",
    async verify(_result, { sql, effects }) {
      expect(await sql('SELECT * FROM orders JOIN ledger USING (charge_id)')).toEqual([
        { charge_id: 'ch_1', sku: 'KIWI-JAM', amount: '4.25' },
      ]);
      expect([...effects]).toEqual([['ch_1', { card: 'good', amount: 4.25 }]]);
    },
  },
  {
    ...PAYMENTS,
    file: 'shared-payment-renewal',
    definitions: ['take-payment', 'renew-membership'],
    schema: `${LEDGER};
      CREATE TABLE members (id integer PRIMARY KEY, paid_years integer NOT NULL, last_charge_id text)`,
    seed: 'INSERT INTO members VALUES (1, 2, NULL)',
    async verify(_result, { sql, effects }) {
      expect(await sql('SELECT * FROM members')).toEqual([{ id: 1, paid_years: 3, last_charge_id: 'ch_1' }]);
      expect([...effects]).toEqual([['ch_1', { card: 'good', amount: 30 }]]);
    },
  },
] satisfies RecipeCase[];
