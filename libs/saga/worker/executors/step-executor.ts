import type { AttemptOutcome } from '#connector';
import type { Settings } from '#runtime';
import type { Step } from '../../core/index.ts';
import type { Attempt, AttemptInput } from './attempt.ts';
import type { ConflictRecorder } from './conflict-recorder.ts';
import type { JobActivity } from './job-activity.ts';
import type { QueryEngine } from './query-engine.ts';

/** The providers that `TaskExecutor` passes to every step executor. */
export interface ExecutorServices {
  readonly settings: Settings;
  readonly conflictRecorder: ConflictRecorder;
  readonly queryEngine: QueryEngine;
  readonly jobActivity: JobActivity;
}

/** The arguments of `BodyReserver.reserveRequest` for one request. */
export interface RequestBodySize {
  readonly origin: string;
  readonly byteCount: number;
}

/** Sends the requests of one operation. */
export interface StepExecutor<S extends Step = Step> {
  /** Makes one attempt of the action or the undo of `step`. An error at the target is an outcome, not an exception. */
  attemptStep(step: S, attempt: Attempt, services: ExecutorServices): AttemptOutcome | Promise<AttemptOutcome>;
  /** Returns the memory that `attemptStep` would reserve for its request, if any. */
  measureRequestBody?(step: S, input: AttemptInput): RequestBodySize | undefined;
}
