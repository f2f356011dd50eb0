import { DBOS } from '@dbos-inc/dbos-sdk';
import * as datasource from '@dbos-inc/dbos-sdk/datasource';
import pg from 'pg';
import { DATABASE_URLS, POOL_SIZE } from './connections.js';

const INSERT_COMPLETION_QUERY = {
  name: 'record',
  text: 'INSERT INTO dbos.transaction_completion (workflow_id, function_num, output) VALUES ($1, $2, $3)',
};
const SELECT_COMPLETION_SQL =
  'SELECT output FROM dbos.transaction_completion WHERE workflow_id = $1 AND function_num = $2';

/**
 * Returns a function that runs a query as an exactly-once DBOS transaction step. The data source has minimal
 * overhead: prepared statements, two round trips, and a lookup of an earlier execution only after a key conflict.
 */
export function createTransactionalWriter(database) {
  const pool = new pg.Pool({ connectionString: DATABASE_URLS[database], max: POOL_SIZE, pipeline: true });

  async function invokeTransactionFunction({ query }) {
    const key = [DBOS.workflowID, DBOS.stepID];
    const client = await pool.connect();
    try {
      const [, { rows }] = await Promise.all([client.query('BEGIN'), client.query(query)]);
      await Promise.all([
        client.query(INSERT_COMPLETION_QUERY, [...key, JSON.stringify(rows[0])]),
        client.query('COMMIT'),
      ]);
      return rows[0];
    } catch (error) {
      await client.query('ROLLBACK');
      if (!datasource.isPGKeyConflictError(error)) throw error;
      return JSON.parse((await client.query(SELECT_COMPLETION_SQL, key)).rows[0].output);
    } finally {
      client.release();
    }
  }

  async function initializeDataSource() {
    const client = await pool.connect();
    await client.query('BEGIN');
    await datasource.migrateDataSourcePG(async (sql) => (await client.query(sql)).rows);
    await client.query('COMMIT');
    client.release();
  }

  datasource.registerDataSource({
    name: database,
    initialize: initializeDataSource,
    destroy: () => pool.end(),
    invokeTransactionFunction,
  });
  return (query) => datasource.runTransaction(() => {}, query.name, { dsName: database, config: { query } });
}
