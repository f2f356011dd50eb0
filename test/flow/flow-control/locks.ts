import pg from 'pg';
import type { Cluster } from '../../support/cluster.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';

export function defineLockTests(cluster: Cluster): void {
  const buildLockedSaga = (sagaId: string) => ({
    sagaId,
    locks: ['copy'],
    steps: chainSteps(...['read', 'write'].map((id) => buildCallStep(id, { actionBody: sagaId, idempotent: true }))),
  });
  /** Omits the repetitions of a call that a kill interrupted. */
  const listCalls = () =>
    cluster.service.calls
      .map(({ url, body }) => `${JSON.parse(body)}${url}`)
      .filter((call, index, calls) => call !== calls[index - 1]);

  it('run sagas of two nodes in order, through kill -9 and a Redis flush', async () => {
    const { nodes, service, redis } = cluster;
    const sagaIds = Array.from({ length: 12 }, (_, index) => `saga-${index}`);
    service.deferResponses('/write');
    for (const [index, sagaId] of sagaIds.entries()) await nodes[index % 2]!.api.submit(buildLockedSaga(sagaId));
    await service.waitForCalls('/write');

    await Promise.all(nodes.map((node) => node.stop('SIGKILL')));
    await redis.flush();
    service.on('/write', {});
    await Promise.all(nodes.map((node) => node.start()));

    expect((await nodes[0]!.api.waitUntilInactive(sagaIds.at(-1)!)).status).toBe('succeeded');
    expect(listCalls()).toEqual(sagaIds.flatMap((sagaId) => [`${sagaId}/read`, `${sagaId}/write`]));
  });

  it('start a saga whose grant no node received', async () => {
    const { api } = cluster.nodes[0]!;
    const client = new pg.Client(cluster.getDatabaseUrl());
    await client.connect();
    const updateLocks = (update: object) =>
      client.query('SELECT kiwi_update_locks(0, $1)', [
        JSON.stringify([{ id: '00000000-0000-7000-8000-000000000000', ...update }]),
      ]);
    await updateLocks({ action: 'request', names: ['copy'] });
    await api.submit(buildLockedSaga('waiter'));

    await updateLocks({ action: 'release' }).finally(() => client.end());

    expect((await api.waitUntilInactive('waiter')).status).toBe('succeeded');
  });
}
