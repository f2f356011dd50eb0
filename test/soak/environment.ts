import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { readResidentMegabytes, sum } from '../bench/usage.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { startEmbeddedDatabase } from '../support/embedded-database.ts';
import { startFabric } from '../support/fabric.ts';
import { fetchMetrics } from '../support/metrics.ts';
import { startService } from '../support/service.ts';
import { runSql } from '../support/sql.ts';

export type SoakEnvironment = Awaited<ReturnType<typeof startSoakEnvironment>>;

const MEGABYTE = 2 ** 20;

/**
 * Starts either one embedded node or, if `usesServers`, an API node and two workers on PostgreSQL and Redis. Also
 * starts the database and the service that the sagas use.
 */
export async function startSoakEnvironment(usesServers: boolean, retentionSeconds: number) {
  const settings = {
    KIWI_RETENTION_DAYS: (retentionSeconds / 86_400).toFixed(12),
    KIWI_WEBHOOK_SECRET: `whsec_${btoa('the secret of the soak test')}`,
    KIWI_LOG_LEVEL: 'warn',
  };
  const cluster = usesServers ? await startCluster() : undefined;
  const embeddedShop = cluster ? undefined : await startEmbeddedDatabase();
  const service = cluster?.service ?? (await startService());
  const shopUrl = embeddedShop?.url ?? (await cluster!.postgres.createDatabase());
  const nodes = await Promise.all(
    cluster
      ? (['api', 'worker', 'worker'] as const).map((role) => cluster.addNode(role, settings))
      : [startFabric(settings)],
  );

  return {
    api: nodes[0]!.api,
    service,
    shopUrl,
    retentionMs: retentionSeconds * 1000,
    /** Returns the nodes' log lines, except those for the gaps that the load creates deliberately. */
    listWarnings: () =>
      nodes.flatMap((node) =>
        node
          .getOutput()
          .split('\n')
          .filter((line) => line.startsWith('{') && !line.includes('Saga has gaps')),
      ),
    async takeSample(): Promise<Record<string, number>> {
      const metrics = await Promise.all(nodes.map(({ api }) => fetchMetrics(api)));
      const [receipts] = await runSql(
        shopUrl,
        "SELECT count(*), pg_total_relation_size('kiwi_saga_receipts') AS size FROM kiwi_saga_receipts",
      );
      return {
        'resident MB': readResidentMegabytes(nodes.map(({ pid }) => pid)),
        'heap MB': sum(metrics.map((nodeMetrics) => nodeMetrics.nodejs_heap_size_total_bytes!)) / MEGABYTE,
        'directory MB': sum(await Promise.all(nodes.map(({ dataDir }) => readDirectorySize(dataDir)))) / MEGABYTE,
        ...(cluster && (await readStorageSizes(cluster))),
        receipts: Number(receipts.count),
        'receipts MB': receipts.size / MEGABYTE,
      };
    },
    destroy: () => cluster?.destroy() ?? Promise.all([nodes[0]!.destroy(), embeddedShop!.destroy(), service.close()]),
  };
}

async function readStorageSizes(cluster: Cluster) {
  const [{ size }] = await runSql(cluster.getDatabaseUrl(), 'SELECT pg_database_size(current_database()) AS size');
  const redis = new Redis(cluster.redis.url);
  const memoryInfo = await redis.info('memory');
  await redis.quit();
  return { 'database MB': size / MEGABYTE, 'Redis MB': Number(/used_memory:(\d+)/.exec(memoryInfo)![1]) / MEGABYTE };
}

async function readDirectorySize(directory: string): Promise<number> {
  // Queries and uploads delete files concurrently, so a missing entry counts as 0 bytes.
  const entries = await readdir(directory, { withFileTypes: true }).catch(() => []);
  const sizes = entries.map(async (entry) => {
    const path = join(directory, entry.name);
    return entry.isDirectory() ? readDirectorySize(path) : ((await stat(path).catch(() => undefined))?.size ?? 0);
  });
  return sum(await Promise.all(sizes));
}
