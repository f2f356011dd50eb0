import { randomUUID } from 'node:crypto';
import { getStepStatuses } from '../support/api.ts';
import { startCluster } from '../support/cluster.ts';
import { buildCrashStep, buildCommitPattern, getIdempotencyKeys, buildRejectedCrashStep } from './steps.ts';

type CrashEnvironment = Awaited<ReturnType<typeof startCrashEnvironment>>;
export type Direction = (typeof DIRECTIONS)[number];

const buildIdempotentCall = (id: string, dependsOn: string[] = []) =>
  buildCrashStep(id, { idempotent: true, dependsOn });

/**
 * The two phases in which the step `subject` is tested. It depends on `a` and `b`. Its action makes `c` and `d` ready;
 * its undo becomes ready together with that of `side`. Tasks become ready in pairs because a single successor runs
 * without a queue job.
 */
export const DIRECTIONS = [
  {
    name: 'in the action phase',
    phase: 'action',
    task: 'subject',
    path: '/subject',
    otherSteps: [buildIdempotentCall('c', ['subject']), buildIdempotentCall('d', ['subject'])],
    firstTasks: ['a', 'b'],
    successors: ['c', 'd'],
    finalStatus: 'succeeded',
  },
  {
    name: 'in the undo phase',
    phase: 'undo',
    task: 'subject:compensation',
    path: '/subject/undo',
    otherSteps: [buildIdempotentCall('side'), buildRejectedCrashStep(['subject', 'side'])],
    firstTasks: ['subject:compensation', 'side:compensation'],
    successors: ['a:compensation', 'b:compensation'],
    finalStatus: 'compensated',
  },
] as const;

/** Registers hooks that start and destroy a crash environment for the tests of one file. */
export function useCrashEnvironment() {
  const environment = {} as CrashEnvironment;
  beforeAll(async () => Object.assign(environment, await startCrashEnvironment()));
  afterAll(() => environment.cluster.destroy());
  return environment;
}

/** Starts a node behind proxies, which tests kill, and an API node that reads the stored state while it is down. */
async function startCrashEnvironment() {
  const cluster = await startCluster();
  const { service, storeProxy, queueProxy } = cluster;
  const [{ api }, node] = await Promise.all([cluster.addNode('api'), cluster.addProxiedNode()]);
  await api.addService('service', service.url);
  const getTaskCalls = (task: string) => service.listCalls(`/${task.replace(':compensation', '/undo')}`);

  /** Builds a saga that contains `subject`, with functions that pause the saga at each crash point. */
  function buildSaga(subject: object, direction: Direction) {
    const { phase, task, otherSteps, firstTasks, successors, finalStatus } = direction;
    const sagaId = randomUUID();
    const request = {
      sagaId,
      steps: [{ ...subject, dependsOn: ['a', 'b'] }, buildIdempotentCall('a'), buildIdempotentCall('b'), ...otherSteps],
    };
    const pauseTaskJob = (tasks: readonly string[]) =>
      queueProxy.pauseRequest(new RegExp(`${sagaId}/(${tasks.join('|')})`));
    const getStatuses = async () => getStepStatuses(await api.getSaga(sagaId));
    service.reset();

    return {
      request,
      pauseCreationReply: () => storeProxy.pauseReply(new RegExp(sagaId)),
      pauseFirstJob: () => pauseTaskJob(firstTasks),
      pauseClaimReply: () => storeProxy.pauseReply(buildCommitPattern(0, phase, 'running')),
      pauseOutcomeCommit: () => storeProxy.pauseRequest(buildCommitPattern(0, phase, 'succeeded')),
      pauseOutcomeCommitReply: () => storeProxy.pauseReply(buildCommitPattern(0, phase, 'succeeded')),
      pauseSuccessorsJob: () => pauseTaskJob(successors),
      submit: () => node.api.submit(request),
      waitForResult: () => api.waitUntilInactive(sagaId),
      /** Returns the stored status of the subject's action or undo. */
      getStatus: async () => (await getStatuses())[task],
      async expectUnstarted(taskGroup: 'firstTasks' | 'successors') {
        const storedStatuses = await getStatuses();
        expect(direction[taskGroup].map((id) => storedStatuses[id])).toEqual(['pending', 'pending']);
        expect(direction[taskGroup].flatMap(getTaskCalls)).toEqual([]);
      },
      /** Asserts that the saga has the same result as without a fault. */
      async expectFaultFreeResult() {
        const result = await api.waitUntilInactive(sagaId);
        expect(result).toMatchObject({ status: finalStatus, gaps: [] });
        expect(getStepStatuses(result)[task]).toBe('succeeded');
        for (const id of ['a', 'b', ...successors]) expect(getIdempotencyKeys(getTaskCalls(id)).size).toBe(1);
        return result;
      },
    };
  }

  return { cluster, service, api, node, buildSaga, killNode: () => node.stop('SIGKILL') };
}
