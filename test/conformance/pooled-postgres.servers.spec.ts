import { useCluster } from '../support/cluster.ts';
import { defineConformanceCases } from './cases/index.ts';
import { createSqlEnvironment } from './adapters/sql.ts';
import { pooledPostgres } from './pooled-postgres.ts';
import { definePostgresCases } from './postgres-cases.ts';
import { defineQueryCases } from './queries.ts';
import { useSqlSuite } from './sql-adapter.ts';
import { defineUndoCases } from './undo.ts';
import { defineWriteCases } from './writes.ts';

const cluster = useCluster();
const getApi = async () => (cluster.nodes[0] ?? (await cluster.addNode())).api;

describe('PostgreSQL behind PgBouncer', () => {
  const suite = useSqlSuite(pooledPostgres);

  defineConformanceCases(createSqlEnvironment(suite), getApi);
  defineWriteCases(suite);
  defineUndoCases(suite);
  defineQueryCases(suite, getApi);
  definePostgresCases(suite, getApi);
});
