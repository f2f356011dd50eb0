import pg from 'pg';
import { startCluster } from '../support/cluster.ts';
import { startBullMqBroker, startRabbitMqBroker } from './brokers.ts';

export type TriggerEnvironment = Awaited<ReturnType<typeof startTriggerEnvironment>>;

/** Starts a cluster with one node that has `settings`, and a source for each broker. */
export async function startTriggerEnvironment(settings: Record<string, string> = {}) {
  const [{ cluster, node }, bullmq, rabbitmq] = await Promise.all([
    startCluster().then(async (started) => ({ cluster: started, node: await started.addNode('all', settings) })),
    startBullMqBroker(),
    startRabbitMqBroker(),
  ]);
  const { api } = node;
  for (const { name, url } of [bullmq, rabbitmq])
    await api.requestOk('POST', '/api/datasources', { name, type: 'Queue', connectionStringTemplate: url });
  const database = new pg.Pool({ connectionString: cluster.getDatabaseUrl() });
  return {
    cluster,
    node,
    api,
    bullmq,
    rabbitmq,
    /** Kiwi Fabric's own database. */
    database,
    saveDefinition: (name: string, body: object) => api.requestOk('PUT', `/api/saga-definitions/${name}`, body),
    getLastError: async (name: string) => (await api.requestOk('GET', `/api/saga-definitions/${name}`)).lastError,
    async listSagaIds(definitionName: string): Promise<string[]> {
      const { rows } = await database.query('SELECT saga_id FROM kiwi_sagas WHERE name = $1', [definitionName]);
      return rows.map((row): string => row.saga_id).sort();
    },
    async destroy() {
      await database.end();
      await Promise.all([cluster.destroy(), bullmq.destroy(), rabbitmq.destroy()]);
    },
  };
}
