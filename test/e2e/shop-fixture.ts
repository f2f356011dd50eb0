import { type Database, useStack } from '../support/stack.ts';
import { buildCallStep, chainSteps } from '../support/steps.ts';

export const buildStep = (id: string, operation: string, table: string, fields: object) => ({
  id,
  operation,
  table,
  ...fields,
});

/** Starts a stack with the source `shop`, and resets its orders, baskets, stock and notes before each test. */
export function useShop(settings: Record<string, string> = {}) {
  const stack = useStack(settings);
  let shop: Database;
  const runSteps = (...steps: object[]) => stack.api.run({ steps });

  beforeAll(async () => {
    shop = await stack.createDatabase(`
    CREATE TABLE customers (id bigint PRIMARY KEY, email text UNIQUE, points int NOT NULL DEFAULT 0, credit numeric(38, 10) DEFAULT 0);
    CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer_id bigint REFERENCES customers, total numeric(10, 2));
    CREATE TABLE order_lines (order_id int REFERENCES orders ON DELETE CASCADE, sku text, quantity int, PRIMARY KEY (order_id, sku));
    CREATE TABLE baskets (customer_id bigint, sku text, added timestamptz DEFAULT now(), PRIMARY KEY (customer_id, sku));
    CREATE TABLE stock (sku text PRIMARY KEY, quantity int CHECK (quantity >= 0));
    CREATE TABLE notes (text text);
    CREATE TABLE fees (id int PRIMARY KEY, order_id int, amount int);
    CREATE FUNCTION add_fee() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN UPDATE orders SET total = total + NEW.amount WHERE id = NEW.order_id; RETURN NEW; END';
    CREATE TRIGGER add_fee BEFORE INSERT ON fees FOR EACH ROW EXECUTE FUNCTION add_fee();
    CREATE PROCEDURE award(customer bigint, amount int, INOUT balance int DEFAULT NULL) LANGUAGE sql
      AS 'UPDATE customers SET points = points + amount WHERE id = customer RETURNING points';
    INSERT INTO customers (id, email) VALUES (1, 'a@example.test'), (9007199254740992, 'b@example.test'), (9007199254740993, 'c@example.test');
  `);
    await stack.api.addDatabase('shop', shop.url);
    await stack.api.requestOk('POST', '/api/capabilities', {
      dataSourceName: 'shop',
      tableName: 'award',
      kind: 'StoredProcedure',
    });
  });
  beforeEach(() =>
    shop.sql(`TRUNCATE orders, order_lines, baskets, stock, notes;
    INSERT INTO baskets VALUES (1, 'A'), (1, 'B'); INSERT INTO stock VALUES ('A', 500), ('B', 10)`),
  );

  /**
   * Runs `steps` in sequence, followed by a step that fails. While that last step is in progress, another transaction
   * runs `concurrentSql`.
   */
  async function runWithConcurrentWrite(steps: { id: string }[], concurrentSql: string) {
    stack.service.on('/last', () => shop.sql(concurrentSql).then(() => ({ status: 402 })));
    return runSteps(...chainSteps(...steps, buildCallStep('last')));
  }

  return { stack, getShop: () => shop, runSteps, runWithConcurrentWrite };
}
