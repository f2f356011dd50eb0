import { getStepStatuses } from '../../support/api.ts';
import { mockPayments } from '../fake-services.ts';
import type { RecipeCase } from '../recipe.ts';

const CUSTOMERS = [
  { id: 1, card: 'ada' },
  { id: 2, card: 'declined' },
  { id: 3, card: 'grace' },
];

export default [
  {
    file: 'collect-overdue-fees',
    schema: `CREATE TABLE invoices (
      id integer PRIMARY KEY, customer_id integer, amount numeric(10, 2), due date, status text, charge_id text)`,
    seed: `INSERT INTO invoices VALUES (1, 1, 4.25, '2029-12-01', 'open'), (2, 2, 9.99, '2029-12-02', 'open'),
      (3, 3, 0.10, '2029-12-31', 'open'), (4, 1, 5, '2030-01-01', 'open'), (5, 3, 7, '2029-11-01', 'paid')`,
    services: { crm: {}, payments: { idempotent: true } },
    capabilities: [
      {
        dataSourceName: 'crm',
        tableName: 'customers',
        columns: [
          { name: 'id', type: 'int' },
          { name: 'card', type: 'string' },
        ],
      },
    ],
    mockServices(context) {
      context.services.crm!.on('/customers', { body: CUSTOMERS });
      mockPayments(context);
    },
    async verify(result, { sql, effects }) {
      const chargedInvoices = await sql(
        'SELECT id, status, charge_id FROM invoices WHERE charge_id IS NOT NULL ORDER BY id',
      );

      expect(chargedInvoices.map(({ id, status, charge_id }) => [id, status, effects.get(charge_id)])).toEqual([
        [1, 'paid', { card: 'ada', amount: 4.25 }],
        [3, 'paid', { card: 'grace', amount: 0.1 }],
      ]);
      expect([effects.size, getStepStatuses(result)['collect[1]']]).toEqual([2, 'failed']);
    },
    // Each item is optional, so its failure undoes only that item.
    failures: { 'collect/charge': { status: 'succeeded' }, 'collect/record': { status: 'succeeded' } },
  },
] satisfies RecipeCase[];
