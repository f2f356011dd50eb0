import { mockPayments } from '../fake-services.ts';
import type { RecipeCase } from '../recipe.ts';

const expectCharge =
  (chargeId: string): RecipeCase['verify'] =>
  async ({ output }, { sql, effects }) => {
    expect(output).toEqual({ chargeId });
    expect(await sql('SELECT charge_id FROM payments')).toEqual([{ charge_id: chargeId }]);
    expect([...effects]).toEqual([[chargeId, { card: 'good', amount: 4.25 }]]);
  };

const baseCase = {
  file: 'payment-fallback',
  schema: 'CREATE TABLE payments (charge_id text PRIMARY KEY, amount numeric(10, 2))',
  services: { payments: { idempotent: true }, 'backup-payments': { idempotent: true } },
  failures: { primary: { status: 'succeeded', verify: expectCharge('backup_1') } },
};

export default [
  {
    ...baseCase,
    scenario: 'the first provider charges',
    mockServices(context) {
      mockPayments(context);
      mockPayments(context, 'backup-payments', 'backup_');
    },
    verify: expectCharge('ch_1'),
  },
  {
    ...baseCase,
    scenario: 'the first provider declines',
    mockServices(context) {
      context.services.payments!.on('/charges', () => ({ status: 402, body: { id: 'declined_1' } }));
      mockPayments(context, 'backup-payments', 'backup_');
    },
    verify: expectCharge('backup_1'),
  },
] satisfies RecipeCase[];
