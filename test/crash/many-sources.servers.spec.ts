import pg from 'pg';
import { waitUntil } from '../support/wait-until.ts';
import { startFabric } from '../support/fabric.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { startService } from '../support/service.ts';
import { buildCrashStep, buildArray } from './steps.ts';

it('serves 40 source queues with max_connections 30, also after a source is deleted and all connections are terminated', async () => {
  const [postgres, service] = await Promise.all([startPostgres({ max_connections: '30' }), startService()]);
  const node = await startFabric({ DATABASE_URL: postgres.getUrl() });
  const client = new pg.Client(postgres.getUrl());
  try {
    const names = buildArray(40, (index) => `source${index}`);
    for (const name of [...names, 'temporary']) await node.api.addService(name, service.url);
    const steps = names.map((name) => buildCrashStep(name, { dataSource: name, idempotent: true }));
    expect((await node.api.run({ steps })).status).toBe('succeeded');

    await node.api.requestOk('DELETE', '/api/datasources/temporary');
    await client.connect();
    await client.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'`);

    const sagaId = await waitUntil(() => node.api.submit({ sagaId: 'after', steps }));
    expect((await node.api.waitUntilInactive(sagaId)).status).toBe('succeeded');
    expect(node.getOutput()).not.toContain('MaxListeners');
    expect(await node.stop()).toBe(0);
  } finally {
    await client.end();
    await node.destroy();
    await Promise.all([service.close(), postgres.destroy()]);
  }
});
