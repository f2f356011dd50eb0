import pg from 'pg';
import { Pool } from 'undici';

/** Returns a function that posts JSON over pooled connections. It resolves with the response body, or null unless 200. */
export function createJsonClient(origin) {
  const pool = new Pool(origin);
  const headers = { 'content-type': 'application/json' };
  return async (path, body) => {
    const response = await pool.request({ method: 'POST', path, headers, body: JSON.stringify(body) });
    const result = await response.body.json();
    return response.statusCode === 200 ? result : null;
  };
}

export const DATABASE_URLS = { shop: process.env.SHOP_URL, billing: process.env.BILLING_URL };

/** As many connections as a source of Kiwi Fabric has by default. */
export const POOL_SIZE = 20;

const poolsByDatabase = new Map();

/** Runs `query` outside a transaction, and returns its first row. */
export async function queryRow(database, query) {
  if (!poolsByDatabase.has(database))
    poolsByDatabase.set(database, new pg.Pool({ connectionString: DATABASE_URLS[database], max: POOL_SIZE }));
  return (await poolsByDatabase.get(database).query(query)).rows[0];
}
