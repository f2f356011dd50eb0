import type {
  AttemptOutcome,
  FinishedJob,
  JobCheckMode,
  JobClient,
  JobRef,
  JobResult,
  JobState,
  NewJob,
} from '#connector';
import { stringifyJson } from '#json';
import { Batcher } from '#runtime';
import { formatErrorSentence } from '../../base/errors.ts';
import { createReplyError, type RedisServer } from '../../documents/redis/server.ts';
import { runScript, toAddOutcome } from './run-script.ts';
import { ADD_JOBS_SCRIPT, CHECK_JOB_SCRIPT, TAKE_RESULTS_SCRIPT } from './scripts.ts';

const COMMAND_TIMEOUT_MS = 10_000;
const MAX_BATCH_LENGTH = 1024 * 1024;

export class BullMqJobClient implements JobClient {
  private readonly inboxKey: string;
  private readonly addBatcher = new Batcher((jobs: string[][]) => this.addJobs(jobs), {
    maxItems: 100,
    maxSize: MAX_BATCH_LENGTH,
    getSize: (job) => job.reduce((length, field) => length + field.length, 0),
  });

  constructor(
    private readonly server: RedisServer,
    private readonly prefix: string,
    sourceId: string,
    private readonly maxResultBytes = Number.MAX_SAFE_INTEGER,
  ) {
    this.inboxKey = `${prefix}:kiwi-fabric:${sourceId}`;
  }

  addJob({ queue, jobId, run, name, data, isIdempotent }: NewJob): Promise<AttemptOutcome> {
    // `idof` reports a failure to the inbox. `removeOnFail` keeps the stack trace, which names the error's class.
    const options = JSON.stringify({ jobId, attempts: 0, idof: true, removeOnFail: false });
    const job = [
      this.getQueueKey(queue),
      jobId,
      String(run),
      name,
      stringifyJson(data),
      options,
      isIdempotent ? '1' : '0',
    ];
    return toAddOutcome(
      this.addBatcher.add(job).then((errorMessage) => {
        if (errorMessage !== '') throw createReplyError(formatErrorSentence(errorMessage));
      }),
    );
  }

  async checkJob({ queue, jobId, run }: JobRef, mode: JobCheckMode): Promise<JobState> {
    const args = [this.inboxKey, this.getQueueKey(queue), jobId, run, mode, this.maxResultBytes];
    return parseJobState((await runScript(this.server, CHECK_JOB_SCRIPT, args, COMMAND_TIMEOUT_MS)) as Buffer);
  }

  async takeFinishedJobs(limit: number, acknowledgedJobs: readonly JobRef[]): Promise<FinishedJob[]> {
    const acknowledgments = acknowledgedJobs.flatMap(({ queue, jobId, run }) => [this.getQueueKey(queue) + jobId, run]);
    const args = [this.inboxKey, limit, this.maxResultBytes, ...acknowledgments];
    const rows = await runScript(this.server, TAKE_RESULTS_SCRIPT, args, COMMAND_TIMEOUT_MS);
    return (rows as [jobKey: Buffer, run: number, result: Buffer][]).map(([jobKey, run, result]) => {
      const [queue, jobId] = jobKey.toString().split(':').slice(-2) as [string, string];
      return { queue, jobId, run, result: parseJobState(result) as JobResult };
    });
  }

  private async addJobs(jobs: string[][]): Promise<string[]> {
    const args = [this.inboxKey, ...jobs.flat()];
    return ((await runScript(this.server, ADD_JOBS_SCRIPT, args, COMMAND_TIMEOUT_MS)) as Buffer[]).map(String);
  }

  private getQueueKey(queue: string): string {
    return `${this.prefix}:${queue}:`;
  }
}

/** Parses `STATUS` or `STATUS:TEXT`. */
function parseJobState(reply: Buffer): JobState {
  const separatorIndex = reply.indexOf(':');
  if (separatorIndex < 0) return { status: reply.toString() } as JobState;
  const [status, text] = [reply.toString('utf8', 0, separatorIndex), reply.toString('utf8', separatorIndex + 1)];
  return status === 'absent' ? { status, intactMs: Number(text) } : ({ status, text } as JobResult);
}
