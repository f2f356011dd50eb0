import type { RecipeCase, RecipeContext } from '../recipe.ts';

const approveAs =
  (name: string) =>
  (sagaId: string, { api }: RecipeContext) =>
    api.post(`/api/sagas/${sagaId}/signals/${name}`, { approved: true, by: name });

const expectApproval =
  (approver: string, escalationCount: number): RecipeCase['verify'] =>
  async (_result, { sql }) => {
    expect(await sql('SELECT approved_by FROM purchases')).toEqual([{ approved_by: approver }]);
    expect(await sql('SELECT id FROM escalations WHERE escalated_at IS NOT NULL')).toHaveLength(escalationCount);
  };

const baseCase = {
  file: 'escalate-approval',
  schema: `CREATE TABLE purchases (id serial PRIMARY KEY, item text, approved_by text);
    CREATE TABLE escalations (id serial PRIMARY KEY, purchase_id integer REFERENCES purchases, escalated_at timestamptz)`,
  failures: { manager: { status: 'succeeded', verify: expectApproval('director', 1) } },
};

export default [
  {
    ...baseCase,
    scenario: 'the manager approves',
    onWaiting: { manager: approveAs('manager'), director: approveAs('director') },
    verify: expectApproval('manager', 0),
  },
  {
    ...baseCase,
    scenario: 'the manager times out',
    parameters: { managerHours: 0.00001 },
    onWaiting: { director: approveAs('director') },
    verify: expectApproval('director', 1),
  },
] satisfies RecipeCase[];
