import type { Api } from '../../support/api.ts';
import { useCluster } from '../../support/cluster.ts';
import { startCollector } from '../../support/collector.ts';
import type { Fabric } from '../../support/fabric.ts';
import { runSql } from '../../support/sql.ts';

export type Fixture = ReturnType<typeof useSensitiveDataFixture>;

/** Starts one node with tracing, the source "service", and the database "shop" with the table `customers`. */
export function useSensitiveDataFixture() {
  const fixture = {
    cluster: useCluster(),
    node: undefined as unknown as Fabric,
    api: undefined as unknown as Api,
    collector: undefined as unknown as Awaited<ReturnType<typeof startCollector>>,
    shopUrl: '',
    /** The settings with which the node must be restarted, once its secret key has been rotated. */
    keySettings: {},
  };
  beforeAll(async () => {
    const { cluster } = fixture;
    fixture.collector = await startCollector();
    fixture.node = await cluster.addNode('all', {
      ...fixture.collector.settings,
      KIWI_WEBHOOK_SECRET: `whsec_${btoa('x'.repeat(32))}`,
    });
    fixture.api = fixture.node.api;
    fixture.shopUrl = await cluster.postgres.createDatabase();
    await runSql(fixture.shopUrl, 'CREATE TABLE customers (id int PRIMARY KEY, email text UNIQUE, born date)');
    await fixture.api.addService('service', cluster.service.url);
    await fixture.api.addDatabase('shop', fixture.shopUrl);
  });
  afterAll(() => fixture.collector.close());
  return fixture;
}
