import { statSync } from 'node:fs';
import { join } from 'node:path';
import { waitUntil } from '../support/wait-until.ts';
import { startFabric } from '../support/fabric.ts';
import { startService } from '../support/service.ts';
import { buildCallStep } from '../support/steps.ts';

it('generates its keys at the first start, and fails to start with a different KIWI_SECRET_KEY', async () => {
  const service = await startService();
  const node = await startFabric({ KIWI_API_KEY: undefined, KIWI_SECRET_KEY: undefined });
  try {
    const admin = node.api.withKey(await waitUntil(() => /Admin key +(\S+)/.exec(node.getOutput())![1]));
    await admin.addService('kept', service.url, { password: 'kept-secret' });
    expect(statSync(join(node.dataDir, 'secret.key')).mode & 0o777).toBe(0o600);
    expect(await node.stop()).toBe(0);

    await expect(node.start({ KIWI_SECRET_KEY: 'x'.repeat(32) })).rejects.toThrow('KIWI_SECRET_KEY is not the key');
    await node.start();

    await admin.run({ steps: [buildCallStep('only', { dataSource: 'kept' })] });
    expect(service.calls[0]!.headers.authorization).toBe('Bearer kept-secret');
    expect(node.getOutput()).not.toContain('Admin key');
  } finally {
    await Promise.all([node.destroy(), service.close()]);
  }
});
