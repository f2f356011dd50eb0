import { buildSagaPath, getStepStatuses } from '../support/api.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep, chainSteps } from '../support/steps.ts';
import { waitUntil } from '../support/wait-until.ts';

// Every memory budget is a fraction of the heap.
const stack = useStack({ NODE_OPTIONS: '--max-old-space-size=256' });

describe('a caller that waits for a large idle saga', () => {
  /** Once parsed, this value fills the budget for large sagas. */
  const largeValue = { objects: Array.from({ length: 300_000 }, () => ({})) };

  /** Submits a large saga that waits for a signal, then runs a second large saga to its end. */
  async function waitWhileOtherSagaRuns(sagaId: string, waitSeconds: number) {
    const { api, service } = stack;
    service.on('/download', { body: largeValue });
    const steps = chainSteps(buildCallStep('download'), { id: 'approval', operation: 'wait', signal: 'approve' });
    const response = api.post('/api/sagas', { sagaId, steps }, { prefer: `wait=${waitSeconds}` });
    await waitUntil(async () => expect(getStepStatuses(await api.getSaga(sagaId)).approval).toBe('waiting'));
    const otherResponse = await api.post(
      '/api/sagas',
      { parameters: largeValue, steps: [buildCallStep('other')] },
      { prefer: 'wait=8' },
    );
    expect(otherResponse.body.status).toBe('succeeded');
    return { response };
  }

  it('does not block another large saga, and still receives its result', async () => {
    const { response } = await waitWhileOtherSagaRuns('signalled', 30);

    await stack.api.requestOk('POST', `${buildSagaPath('signalled')}/signals/approve`, {});

    expect(await response).toMatchObject({ status: 200, body: { status: 'succeeded' } });
  });

  it('receives the current result when its wait times out', async () => {
    const { response } = await waitWhileOtherSagaRuns('unsignalled', 5);

    expect(await response).toMatchObject({ status: 202, body: { sagaId: 'unsignalled', status: 'running' } });
  });
});

describe('a step whose request body waits for memory', () => {
  const parameters = { text: 'x'.repeat(500_000) };
  /** Two such bodies exceed the budget of one origin. */
  const actionBody = Array.from({ length: 16 }, () => ({ $from: 'parameters.text' }));

  it.each([
    ['first step', [buildCallStep('upload', { actionBody })]],
    ['later step', chainSteps(buildCallStep('prepare'), buildCallStep('upload', { actionBody }))],
  ])('is not claimed, so a cancel stops it: %s', async (_name, steps) => {
    const { api, service } = stack;
    const respondToBlocker = service.deferResponses('/blocker');
    await api.submit({ parameters, steps: [buildCallStep('blocker', { actionBody })] });
    await service.waitForCalls('/blocker');
    const sagaId = await api.submit({ parameters, steps });
    try {
      await waitUntil(async () =>
        expect((await api.get('/metrics')).text).toContain('kiwi_steps_waiting{source="service"} 1'),
      );
      expect(getStepStatuses(await api.getSaga(sagaId)).upload).toBe('pending');

      await api.requestOk('POST', `${buildSagaPath(sagaId)}/cancel`, {});

      expect(await api.waitUntilInactive(sagaId)).toMatchObject({ status: 'compensated', gaps: [] });
    } finally {
      respondToBlocker();
    }
    // Memory is granted in order, so this body is sent only after the cancelled step has stopped waiting.
    expect(await api.run({ parameters, steps: [buildCallStep('last', { actionBody })] })).toMatchObject({
      status: 'succeeded',
    });
    expect(service.listCalls('/upload')).toEqual([]);
  });

  it('is not started by a node that is stopping', async () => {
    const { api, service, fabric } = stack;
    const respondToBlocker = service.deferResponses('/blocker');
    await api.submit({ parameters, steps: [buildCallStep('blocker', { actionBody })] });
    await service.waitForCalls('/blocker');
    const sagaId = await api.submit({ parameters, steps: [buildCallStep('upload', { actionBody })] });
    await waitUntil(async () =>
      expect((await api.get('/metrics')).text).toContain('kiwi_steps_waiting{source="service"} 1'),
    );

    const exitCode = fabric.stop();
    await waitUntil(async () => expect((await api.get('/health/ready')).status).toBe(503));
    respondToBlocker();

    expect(await exitCode).toBe(0);
    expect(service.listCalls('/upload')).toHaveLength(0);
    await fabric.start();
    expect(await api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded' });
    expect(service.listCalls('/upload')).toHaveLength(1);
  });
});
