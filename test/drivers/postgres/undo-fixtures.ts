import { APPLIED_OUTCOME, type Target } from './target.ts';

export const buildTriggerSql = (table: string, timing: string, body: string, name = 'act') => `
  CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body}; END $$;
  CREATE TRIGGER ${name} ${timing} ON ${table} FOR EACH ROW EXECUTE FUNCTION ${name}();`;
export const ITEMS_SQL = `CREATE TABLE items (id int PRIMARY KEY, name text UNIQUE, stock int DEFAULT 10 CHECK (stock >= 0), at timestamptz);
  INSERT INTO items (id, name) VALUES (1, 'a'), (2, 'b');`;
export const ORDERS_SQL = `CREATE TABLE orders (id int PRIMARY KEY, note text, edits int DEFAULT 0);
  CREATE TABLE lines (id serial PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE);
  CREATE TABLE notes (id serial PRIMARY KEY, line_id int REFERENCES lines ON DELETE SET NULL ON UPDATE SET NULL);`;

/** Asserts that each of `writes` changes `tables`, and that its undo restores them exactly. */
export async function expectRoundTrip(db: Target, tables: string[], ...writes: (() => ReturnType<Target['run']>)[]) {
  const dumpBefore = await db.dump(...tables);
  for (const runWrite of writes) {
    const step = await runWrite();
    expect(step).toMatchObject(APPLIED_OUTCOME);
    expect(await db.dump(...tables)).not.toEqual(dumpBefore);
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump(...tables)).toEqual(dumpBefore);
  }
}
