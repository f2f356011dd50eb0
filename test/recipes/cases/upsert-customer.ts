import type { RecipeCase } from '../recipe.ts';

const SCHEMA = `
  CREATE TABLE customers (id serial PRIMARY KEY, email text UNIQUE, name text NOT NULL, order_count integer NOT NULL);
  CREATE TABLE orders (id serial PRIMARY KEY, customer_id integer NOT NULL REFERENCES customers, total numeric NOT NULL)`;

function buildCase(scenario: string, existingEmail: string, expectedOrderCount: number): RecipeCase {
  return {
    file: 'upsert-customer',
    scenario,
    schema: SCHEMA,
    seed: `INSERT INTO customers (email, name, order_count) VALUES ('${existingEmail}', 'A. Byron', 2)`,
    async verify(_result, { sql }) {
      expect(await sql('SELECT email, name, order_count FROM orders JOIN customers c ON c.id = customer_id')).toEqual([
        { email: 'ada@example.com', name: 'Ada Lovelace', order_count: expectedOrderCount },
      ]);
    },
  };
}

export default [
  buildCase('a new customer', 'other@example.com', 1),
  buildCase('a known customer', 'ada@example.com', 3),
];
