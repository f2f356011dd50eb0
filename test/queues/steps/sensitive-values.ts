import { UnrecoverableError } from 'bullmq';
import { MASK } from '#connector';
import { stringifyJson } from '#json';
import { buildRejectedStep } from '../../support/steps.ts';
import type { QueueEnvironment } from './environment.ts';

export function registerSensitiveValueTests(environment: QueueEnvironment): void {
  const { stack, buildJobStep, startWorker } = environment;

  it("sends sensitive values in its jobs, and masks them in the results, the gap and a worker's error", async () => {
    const card = '4000056655665556';
    startWorker(({ name, data }) => {
      if (name === 'charge') return { token: 'planted-token', echo: data.card };
      throw new UnrecoverableError(`No refund of ${data.token} to ${data.card}`);
    });
    const data = { card: { $from: 'parameters.card' } };
    const compensationData = { ...data, token: { $from: 'steps.charge.result.token' } };

    const result = await stack.api.run({
      sensitive: ['parameters.card', 'steps.charge.result.token'],
      parameters: { card },
      steps: [buildJobStep('charge', { data, compensationData }), buildRejectedStep('charge')],
    });

    const sagaPath = `/api/sagas/${result.sagaId}`;
    const paths = [sagaPath, `${sagaPath}/events`, `${sagaPath}/steps/charge/input`, '/api/gaps'];
    const texts = await Promise.all(paths.map(async (path) => stringifyJson(await stack.api.requestOk('GET', path))));
    expect(environment.startedJobs.slice(0, 2).map((job) => job.data)).toEqual([
      { card },
      { card, token: 'planted-token' },
    ]);
    expect(result.steps[0].output.result).toEqual({ token: MASK, echo: MASK });
    expect(result.gaps[0].details).toMatchObject({
      data: { card: MASK, token: MASK },
      action: { data: { card: MASK } },
    });
    expect([...texts, stack.fabric.getOutput()].join()).not.toMatch(new RegExp(`${card}|planted`));
  });

  it('masks a sensitive value in the input and the gap of a publish step', async () => {
    const data = { card: { $from: 'parameters.card' } };
    const step = { id: 'notify', operation: 'publish', dataSource: 'broker', queue: environment.queue.name, data };

    const { sagaId, gaps } = await stack.api.run({
      sensitive: ['parameters.card'],
      parameters: { card: '4000056655665556' },
      steps: [step, buildRejectedStep('notify')],
    });

    const { input } = await stack.api.requestOk('GET', `/api/sagas/${sagaId}/steps/notify/input`);
    expect([input.data, gaps[0].details.data]).toEqual([{ card: MASK }, { card: MASK }]);
    expect((await environment.waitForWaitingJobs(1))[0]!.data).toEqual({ card: '4000056655665556' });
  });
}
