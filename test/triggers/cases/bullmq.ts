import { waitUntil } from '../../support/wait-until.ts';
import type { TriggerEnvironment } from '../environment.ts';
import { ECHO_DEFINITION } from './consuming.ts';

export function registerBullMqCases(environment: TriggerEnvironment) {
  it('returns the sagaId from a job, and starts another saga for a job id that is used again', async () => {
    const queue = environment.bullmq.getQueue('reused');
    await environment.saveDefinition('reused', {
      ...ECHO_DEFINITION,
      trigger: { dataSource: 'bullmq', queue: 'reused' },
    });

    for (const timestamp of [1000, 2000]) {
      await queue.add('order', {}, { jobId: 'order', timestamp });
      await waitUntil(async () =>
        expect((await queue.getJob('order'))!.returnvalue).toEqual({ sagaId: `reused:reused:order:${timestamp}` }),
      );
      await queue.remove('order');
    }
  });

  it('fails a job whose data is not JSON, without using its other attempts or its removeOnFail', async () => {
    const { bullmq } = environment;
    const { id } = await bullmq.getQueue('corrupt').add('order', {}, { attempts: 5, removeOnFail: true });
    await bullmq.redis.hset(`bull:corrupt:${id}`, 'data', '{"card":');

    await environment.saveDefinition('corrupt', {
      ...ECHO_DEFINITION,
      trigger: { dataSource: 'bullmq', queue: 'corrupt' },
    });

    await waitUntil(async () =>
      expect(await bullmq.readRejectedMessages('corrupt')).toEqual([
        { body: '{"card":', reason: 'The body is not valid JSON: Unexpected end of JSON input.' },
      ]),
    );
    expect(await bullmq.redis.hget(`bull:corrupt:${id}`, 'atm')).toBe('1');
  });
}
