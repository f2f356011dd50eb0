import type { SeededRandom } from '../support/seeded-random.ts';
import type { createTriggerBuilder } from '../conformance/triggers.ts';

/** The columns that are compared. Generated columns and timestamps are left out. */
export const COLUMNS = {
  parents: ['id', 'code', 'quantity', 'label', 'total'],
  children: ['id', 'parent_id', 'amount'],
  totals: ['id', 'total'],
};
export type TableName = keyof typeof COLUMNS;

export type Step = { table: 'parents' | 'children' } & (
  | { kind: 'insert'; row: object }
  | { kind: 'update'; set: Record<string, any>; filter: object }
  | { kind: 'upsert'; rows: Record<string, number | string>[]; set?: Record<string, any> }
  | { kind: 'delete'; filter: object }
);

export const RESET_SQL = `DELETE FROM children; DELETE FROM parents; DELETE FROM audit; UPDATE totals SET total = 0;
  INSERT INTO parents (id, code, quantity, label, total) VALUES (1, 2, 10, 'a', 0), (2, 3, 10, 'b', 0);
  INSERT INTO children (id, parent_id, amount) VALUES (1, 1, 5), (2, 1, 7), (3, 2, 5)`;

export function generateSchema(random: SeededRandom, triggers: ReturnType<typeof createTriggerBuilder>) {
  const { buildAfterTrigger, buildAssignment, buildAudit } = triggers;
  const buildOptional = (probability: number, sql: string) => (random.nextBoolean(probability) ? sql : '');
  const action = random.pickItem(['', 'ON DELETE CASCADE', 'ON DELETE CASCADE', 'ON DELETE SET NULL']);
  const totalTable = random.pickItem(['parents', 'totals']);
  const addToTotalSql = `UPDATE ${totalTable} SET total = total + NEW.amount WHERE id = NEW.parent_id`;
  const subtractFromTotalSql = `UPDATE ${totalTable} SET total = total - OLD.amount WHERE id = OLD.parent_id`;
  const totalTriggers = [
    buildAfterTrigger('INSERT', 'children', addToTotalSql),
    buildAfterTrigger('DELETE', 'children', subtractFromTotalSql),
    buildAfterTrigger('UPDATE', 'children', `${subtractFromTotalSql}; ${addToTotalSql}`),
  ];
  const alteredLabel = "replace(NEW.label, 'a', 'ab')";
  return [
    `CREATE TABLE parents (id int PRIMARY KEY, code int ${buildOptional(0.5, 'UNIQUE')}, quantity int, label varchar(200),
      total int DEFAULT 0, updated_at timestamp NULL
      ${buildOptional(0.5, ', doubled int GENERATED ALWAYS AS (quantity * 2) STORED')});
    CREATE TABLE children (id int PRIMARY KEY, parent_id int, amount int
      ${buildOptional(0.85, `, FOREIGN KEY (parent_id) REFERENCES parents (id) ${action}`)});
    CREATE TABLE totals (id int PRIMARY KEY, total int); INSERT INTO totals VALUES (1, 0), (2, 0), (3, 0);
    CREATE TABLE audit (row_id int);`,
    buildOptional(0.5, totalTriggers.filter(() => random.nextBoolean(0.8)).join('')),
    buildOptional(0.3, buildAudit(random.pickItem(['parents', 'children']))),
    buildOptional(0.3, buildAssignment('UPDATE', 'parents', 'updated_at', 'CURRENT_TIMESTAMP')),
    buildOptional(0.15, buildAssignment('INSERT', 'parents', 'label', alteredLabel)),
    buildOptional(
      0.15,
      buildAssignment(
        'UPDATE',
        'parents',
        'label',
        `CASE WHEN NEW.label = OLD.label THEN NEW.label ELSE ${alteredLabel} END`,
      ),
    ),
    buildOptional(
      0.15,
      buildAssignment('UPDATE', 'parents', 'quantity', 'CASE WHEN NEW.quantity < 8 THEN 8 ELSE NEW.quantity END'),
    ),
  ].join('\n');
}

/** Keys and values come from small sets, so that sagas share rows and write equal values. */
export function generateStep(random: SeededRandom): Step {
  const parentId = random.pickItem([1, 1, 1, 2, 3]);
  const childId = random.pickItem([1, 1, 2, 3, 4]);
  const label = random.pickItem(['a', 'b', 'c']);
  const increment = { $increment: random.pickItem([-3, 3]) };
  const filter = random.pickItem<object>([{ id: parentId }, { id: parentId }, { id: { $gte: 1 } }]);
  return random.pickItem<Step>([
    {
      kind: 'insert',
      table: 'parents',
      row: { id: random.pickItem([1, 3]), code: random.pickItem([2, 9]), quantity: 10, label },
    },
    { kind: 'insert', table: 'children', row: { id: random.pickItem([1, 4]), parent_id: parentId, amount: 5 } },
    { kind: 'update', table: 'parents', set: { label }, filter },
    { kind: 'update', table: 'parents', set: { label, quantity: increment }, filter },
    { kind: 'update', table: 'parents', set: { quantity: increment }, filter },
    { kind: 'update', table: 'parents', set: { quantity: random.pickItem([10, 13]) }, filter },
    { kind: 'update', table: 'parents', set: { code: { $increment: -1 } }, filter },
    {
      kind: 'update',
      table: 'children',
      set: { amount: random.pickItem<any>([5, 8, increment]) },
      filter: { id: childId },
    },
    { kind: 'update', table: 'children', set: { parent_id: parentId }, filter: { id: childId } },
    {
      kind: 'upsert',
      table: 'parents',
      rows: random.pickItem([[parentId], [1, 3], [3, 2, 1]]).map((id) => ({ id, quantity: 10, label })),
      set: random.pickItem([undefined, { quantity: increment }, { label, quantity: increment }, {}]),
    },
    {
      kind: 'upsert',
      table: 'children',
      rows: [
        { id: childId, parent_id: parentId, amount: 8 },
        { id: 5, parent_id: 1, amount: 2 },
      ],
      set: random.pickItem([undefined, { amount: increment }]),
    },
    { kind: 'delete', table: 'parents', filter: { id: parentId } },
    { kind: 'delete', table: 'children', filter: random.pickItem<object>([{ id: childId }, { parent_id: parentId }]) },
  ]);
}
