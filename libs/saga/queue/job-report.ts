import type { AttemptOutcome } from '#connector';
import { getErrorMessage } from '#errors';

/**
 * What Bull Board shows for a job: one line in `lines` or `failures` for each task. A failure ends with its saga's
 * internal id, by which erasure finds it. The `sagaId` in a task's label is unique only within a team.
 */
export class JobReport {
  readonly lines: string[] = [];
  readonly failures: string[] = [];

  addLine(taskLabel: string, summary: string): void {
    this.lines.push(`${taskLabel}: ${summary}`);
  }

  /** Adds an outcome of saga `id`. `omitsMessage` is for a saga with sensitive values, which an error can quote. */
  addOutcome(id: string, taskLabel: string, outcome: AttemptOutcome, omitsMessage: boolean): void {
    if (outcome.kind === 'applied') return this.addLine(taskLabel, 'succeeded');
    this.addFailure(id, `${taskLabel}: ${outcome.kind.replace('_', ' ')}${omitsMessage ? '' : `: ${outcome.message}`}`);
  }

  /** Adds an error that ended the processing of saga `id`. */
  addError(id: string, error: unknown): void {
    this.addFailure(id, `left to the sweeper: ${getErrorMessage(error)}`);
  }

  private addFailure(id: string, text: string): void {
    this.failures.push(`${text} (saga ${id})`);
  }
}

/** Returns the internal ids of the sagas that have a failure in the report `reportText`. */
export function listFailedSagaIds(reportText: string): string[] {
  return Array.from(reportText.matchAll(/\(saga ([\da-f-]{36})\)/g), ([, id]) => id!);
}
