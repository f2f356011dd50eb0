import type { Json, JsonObject } from '#json';
import type { JobStep } from '../../model/request.ts';
import type { Phase } from '../../model/state.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import type { StepOperation } from '../step-operation.ts';
import { describeQueueGap } from './queue-gap.ts';
import { findQueueSource } from './queue-source.ts';

const DEFAULT_JOB_TIMEOUT_MS = 30_000;

/** Runs a job on a user's worker, and is undone by a second job. */
export const jobOperation: StepOperation<JobStep> = {
  actionFields: ['queue', 'jobName', 'data'],
  compensationFields: ['compensationJobName', 'compensationData'],
  secretFields: [],
  outputFields: ['jobId', 'result'],

  planStep(step, context) {
    const { resolver } = context;
    buildJob(resolver, step, 'action');
    buildJob(resolver.fork(), step, 'undo');
    const source = findQueueSource(step, context);
    if (!source) return undefined;
    if (!source.broker.getJobClient) {
      const detail = `A "job" step needs a BullMQ source, and "${source.name}" is not one.`;
      resolver.addIssue('INVALID_FIELD', '/dataSource', detail, 'Use "publish", followed by a "wait" for a signal.');
    }
    return {
      source: source.name,
      guarantee: step.idempotent ? 'idempotent' : 'at_most_once',
      compensation: step.compensationJobName === undefined ? 'none' : 'job',
    };
  },

  getJobTimeoutMs: ({ timeoutMs = DEFAULT_JOB_TIMEOUT_MS }) => timeoutMs,
  validateUndo: (step, _plannedStep, resolver) => void buildJob(resolver, step, 'undo'),
  describeTarget: ({ queue, jobName }, { source }) => `${source}: ${queue}/${jobName}`,
  describeGap: (step, gap, context) =>
    describeQueueGap(gap, context, (resolver, phase, jobId): JsonObject => {
      const { name, data } = buildJob(resolver, step, phase);
      return { queue: step.queue, jobName: name, jobId, data };
    }),
  truncateOutput: ({ jobId }) => ({ jobId: jobId!, truncated: true }),
};

/** Returns the job of `phase`. `resolver` receives every issue. */
export function buildJob(resolver: ReferenceResolver, step: JobStep, phase: Phase): { name: string; data: Json } {
  const { data = {}, compensationData = {} } = step;
  return phase === 'action'
    ? { name: step.jobName, data: resolver.resolve(data, '/data') }
    : { name: step.compensationJobName!, data: resolver.resolve(compensationData, '/compensationData') };
}
