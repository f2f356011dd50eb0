import { startFabric } from '../support/fabric.ts';
import { startService } from '../support/service.ts';

it.each([
  ['is on a full disk', '/dev/full'],
  ['is a pipe whose reader has exited', '>(head -n 1)'],
])('exits on SIGTERM when stdout %s', async (_condition, target) => {
  const fabric = await startFabric({}, ['bash', '-c', `exec "$@" > ${target}`, 'bash']);

  expect(await fabric.stop().finally(() => fabric.destroy())).toBe(0);
});

it('exits after a failed start when stdout is on a full disk', async () => {
  const service = await startService();
  const settings = { PORT: new URL(service.url).port, KIWI_LOG_LEVEL: 'debug' };

  const start = startFabric(settings, ['bash', '-c', 'exec "$@" > /dev/full', 'bash']).finally(() => service.close());

  await expect(start).rejects.toThrow(/exited with code 2:\nKiwi Fabric cannot start. HOST and PORT must be/);
});
