import pg from 'pg';
import { startEmbeddedPostgres } from '#database/embedded';

export const SHOP_SCHEMA = `
  CREATE TABLE stock (
    sku text PRIMARY KEY,
    price numeric(10, 2) NOT NULL,
    quantity integer NOT NULL CHECK (quantity >= 0)
  );
  CREATE TABLE orders (
    id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    customer text NOT NULL,
    sku text NOT NULL REFERENCES stock,
    total numeric(10, 2) NOT NULL,
    status text NOT NULL DEFAULT 'new',
    charge_id text
  );
  CREATE TABLE purchases (
    id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    sku text NOT NULL REFERENCES stock,
    quantity integer NOT NULL,
    status text NOT NULL DEFAULT 'requested'
  );
  CREATE PROCEDURE adjust_stock(item text, amount integer) LANGUAGE sql
    AS 'UPDATE stock SET quantity = quantity + amount WHERE sku = item';
  INSERT INTO stock VALUES ('KIWI-BOX', 12.50, 100), ('KIWI-JAM', 4.25, 40);`;

/** Starts the shop's database in the empty `directory`, and returns its URL. The database exits with this process. */
export async function startShop(directory: string): Promise<string> {
  const { url } = await startEmbeddedPostgres(directory);
  await runQuery(url, SHOP_SCHEMA);
  return url;
}

/** Returns the stock and the orders, each formatted as one line. */
export async function readShop(url: string): Promise<{ stock: string; orders: string }> {
  const { rows } = await runQuery(
    url,
    `SELECT
      (SELECT string_agg(format('%s %s', quantity, sku), ', ' ORDER BY sku) FROM stock) AS stock,
      (SELECT coalesce(string_agg(format('#%s %s %s %s', id, customer, total, status), ', ' ORDER BY id), 'none')
        FROM orders) AS orders`,
  );
  return rows[0] as { stock: string; orders: string };
}

async function runQuery(url: string, sql: string): Promise<pg.QueryResult> {
  const client = new pg.Client(url);
  await client.connect();
  return client.query(sql).finally(() => client.end());
}
