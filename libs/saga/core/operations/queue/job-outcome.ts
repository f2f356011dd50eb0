import type { AttemptOutcome, JobCheckMode, JobState } from '#connector';
import { type Json, parseJson } from '#json';
import type { JobStep } from '../../model/request.ts';
import type { Phase } from '../../model/state.ts';
import { jobOperation } from './job-operation.ts';

export interface JobOutcomeContext {
  readonly step: JobStep;
  readonly phase: Phase;
  readonly jobId: string;
  readonly maxDepth: number;
  /** Present for the reply to a check. `elapsedMs` is the time since the task's first claim. */
  readonly check?: { readonly mode: JobCheckMode; readonly elapsedMs: number };
}

/** Classifies the state of a job by whether the job had its effect. */
export function toJobOutcome(state: JobState, context: JobOutcomeContext): AttemptOutcome {
  const { step, phase, jobId, check } = context;
  const label = `Job "${phase === 'action' ? step.jobName : step.compensationJobName}" of queue "${step.queue}"`;
  const timeoutText = `timeoutMs (${jobOperation.getJobTimeoutMs!(step)})`;
  switch (state.status) {
    case 'queued':
      return { kind: 'applied', isQueued: true };
    case 'completed':
      return state.text === undefined
        ? { kind: 'applied', output: jobOperation.truncateOutput({ jobId }) }
        : {
            kind: 'applied',
            output: { jobId, result: parseResult(state.text, context) },
            textLength: state.text.length,
          };
    case 'rejected':
      return { kind: 'failed', message: `${label} threw UnrecoverableError: ${toSentence(state.text)}` };
    case 'threw':
      return { kind: 'unknown', message: `${label} failed: ${toSentence(state.text)}`, hasResponse: true };
    case 'stalled':
      return { kind: 'unknown', message: `${label} failed, and may have stalled: ${toSentence(state.text)}` };
    case 'removed': {
      const limitText = check!.mode === 'cancel' ? 'before the saga was aborted' : `within ${timeoutText}`;
      const message = `${label} was removed, because no worker started it ${limitText}.`;
      // A compensation outlasts an outage of the workers.
      return phase === 'undo' ? { kind: 'not_applied', message, transient: 'busy' } : { kind: 'failed', message };
    }
    case 'abandoned':
      return { kind: 'unknown', message: `${label} started, and did not finish within ${timeoutText}.`, isFinal: true };
    case 'absent':
      if (state.intactMs > check!.elapsedMs)
        return { kind: 'not_applied', message: `${label} did not reach Redis.`, isUnsent: true };
      break;
    case 'vanished':
      break;
  }
  return { kind: 'unknown', message: `${label} is not in Redis, and left no result.`, isFinal: true };
}

function parseResult(text: string, { maxDepth }: JobOutcomeContext): Json {
  try {
    return parseJson(text, maxDepth);
  } catch {
    return text;
  }
}

function toSentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
