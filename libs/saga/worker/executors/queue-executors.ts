import type { AttemptOutcome, JobClient, JobRef } from '#connector';
import { getErrorMessage } from '#errors';
import { estimateJsonLength, type Json } from '#json';
import { databaseClock } from '#runtime';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import {
  buildIdempotencyKey,
  buildJob,
  buildMessage,
  getJobCheckMode,
  type JobStep,
  type PublishStep,
  toJobOutcome,
} from '../../core/index.ts';
import { type Attempt, createUnregisteredOutcome, getResolutionFailure } from './attempt.ts';
import type { ExecutorServices, StepExecutor } from './step-executor.ts';

export const jobExecutor: StepExecutor<JobStep> = { attemptStep: attemptJobStep };
export const publishExecutor: StepExecutor<PublishStep> = { attemptStep: attemptPublishStep };

async function attemptPublishStep(step: PublishStep, attempt: Attempt): Promise<AttemptOutcome> {
  const sourceName = getSourceName(attempt);
  const broker = attempt.snapshot.findSource(sourceName)?.connector.broker;
  if (!broker) return createUnregisteredOutcome(sourceName);
  const messageId = getMessageId(attempt);
  const message = { ...buildMessage(attempt.resolver, step, attempt.task.phase), messageId };
  const failure = getResolutionFailure(attempt.resolver) ?? (await reserveMemory(attempt, message.data));
  const outcome = failure ?? (await broker.publish(message, attempt.timeoutMs));
  return outcome.kind === 'applied' ? { kind: 'applied', output: { messageId } } : outcome;
}

/** Adds the task's job or, if it may have been added, checks it. `JobResultCollector` records most results. */
async function attemptJobStep(step: JobStep, attempt: Attempt, services: ExecutorServices): Promise<AttemptOutcome> {
  const { saga, task, stepState, resolver, snapshot } = attempt;
  const sourceName = getSourceName(attempt);
  const source = snapshot.findSource(sourceName);
  const client = source?.connector.broker?.getJobClient?.(source.row.id);
  const { job } = stepState[task.phase]!;
  const ref: JobRef = { queue: step.queue, jobId: getMessageId(attempt), run: job?.run ?? task.fencingToken };
  if (job) return checkJob(client, ref, step, attempt, services);
  if (!client) return createUnregisteredOutcome(sourceName);
  const { name, data } = buildJob(resolver, step, task.phase);
  const isIdempotent = task.phase === 'undo' || saga.plan[task.stepIndex]!.guarantee === 'idempotent';
  const failure = getResolutionFailure(resolver) ?? (await reserveMemory(attempt, data));
  if (failure) return failure;
  services.jobActivity.recordActivity(sourceName);
  const outcome = await client.addJob({ ...ref, name, data, isIdempotent });
  return outcome.kind === 'applied' ? { kind: 'applied', isQueued: true } : outcome;
}

async function checkJob(
  client: JobClient | undefined,
  ref: JobRef,
  step: JobStep,
  { task: { phase }, stepState }: Attempt,
  { settings }: ExecutorServices,
): Promise<AttemptOutcome> {
  const { job, startedAt } = stepState[phase]!;
  const createFailure = (cause: string): AttemptOutcome => ({
    kind: 'unknown',
    message: `The job "${ref.jobId}" of queue "${ref.queue}" could not be checked: ${cause}`,
    transient: 'unreachable',
  });
  if (!client) return createFailure('Its source cannot be opened.');
  const mode = getJobCheckMode(job!, databaseClock.now());
  return client.checkJob(ref, mode).then(
    (state) => {
      const check = { mode, elapsedMs: databaseClock.now() - startedAt! };
      return toJobOutcome(state, { step, phase, jobId: ref.jobId, maxDepth: settings.maxJsonDepth, check });
    },
    (error: unknown) => createFailure(getErrorMessage(error)),
  );
}

function getSourceName({ saga, task }: Attempt): string {
  return saga.plan[task.stepIndex]!.source!;
}

function getMessageId({ saga, task: { stepIndex, phase }, stepState }: Attempt): string {
  return buildIdempotencyKey(saga.id, stepIndex, phase, stepState[phase]!.idempotencyKeyVersion);
}

/** Waits for the memory to serialize a large `data`. Returns an outcome if nothing may be sent afterwards. */
async function reserveMemory(attempt: Attempt, data: Json): Promise<AttemptOutcome | undefined> {
  const byteCount = estimateJsonLength(data);
  if (byteCount <= MAX_UNRESERVED_BYTES || (await attempt.memory.reserveRequest(getSourceName(attempt), byteCount)))
    return undefined;
  const message = 'Nothing was sent: the node was declared dead while "data" waited for memory.';
  return { kind: 'not_applied', message, transient: 'busy' };
}
