import type { Json } from '#json';
import type { AttemptOutcome } from './writer.ts';

/** Identifies one run of a job. A retry has the same `jobId`, and a greater `run`. */
export interface JobRef {
  readonly queue: string;
  readonly jobId: string;
  readonly run: number;
}

export interface NewJob extends JobRef {
  readonly name: string;
  readonly data: Json;
  /** If false, a job that stalls fails instead of starting again. */
  readonly isIdempotent: boolean;
}

/** How the processor of a job ended. */
export type JobResult =
  /** `text` is the JSON of the return value. It is absent if it exceeds `maxResponseBytes`. */
  | { readonly status: 'completed'; readonly text?: string }
  /**
   * `rejected`: it threw `UnrecoverableError` on its only start. `stalled`: one of its starts may still be running.
   * `threw`: any other failure.
   */
  | { readonly status: 'rejected' | 'threw' | 'stalled'; readonly text: string };

export type JobState =
  | JobResult
  /**
   * `queued`: it is waiting or active. `removed`: it never started, and never will. `abandoned`: it has started, and its
   * result will be discarded. `vanished`: it was added, and was deleted without a result.
   */
  | { readonly status: 'queued' | 'removed' | 'abandoned' | 'vanished' }
  /** The broker has no record of the run, and will ignore a late `addJob`. It has lost no data in the last `intactMs`. */
  | { readonly status: 'absent'; readonly intactMs: number };

/** What `checkJob` does to an unfinished job. `cancel` removes one that never started. `expire` also abandons any other. */
export type JobCheckMode = 'inspect' | 'cancel' | 'expire';

export interface FinishedJob extends JobRef {
  readonly result: JobResult;
}

/** Runs jobs on users' workers. The broker keeps each result until it is acknowledged. */
export interface JobClient {
  /** Adds each run at most once. Returns outcomes as `Broker.publish` does. */
  addJob(job: NewJob): Promise<AttemptOutcome>;
  /** Safe to repeat. Rejects, with no secret in the message, if the broker is unavailable. */
  checkJob(job: JobRef, mode: JobCheckMode): Promise<JobState>;
  /**
   * Deletes the results of `acknowledgedJobs`, and leases up to `limit` others. A result whose lease expires is returned
   * again, to any node.
   */
  takeFinishedJobs(limit: number, acknowledgedJobs: readonly JobRef[]): Promise<FinishedJob[]>;
}
