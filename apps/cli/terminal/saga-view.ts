import type { Gap, SagaEvent, SagaResult, StepResult } from '#client';
import { formatDuration, formatLabels, formatWaitingFor } from '#client/formatting';
import type { Output } from './output.ts';
import { quoteShellArgument, type Style, formatLocalTime } from './text.ts';

const SYMBOL_BY_EVENT_TYPE: Record<string, readonly [Style, string]> = {
  step_started: ['dim', '·'],
  step_succeeded: ['green', '✓'],
  step_failed: ['red', '✗'],
  step_unknown: ['yellow', '?'],
  step_retrying: ['yellow', '↻'],
  step_skipped: ['dim', '-'],
  saga_aborted: ['red', '!'],
  subsaga_aborted: ['red', '!'],
  gap_opened: ['red', '!'],
};

/** Returns a function that prints one saga event per call, with the time elapsed since the first event. */
export function createEventPrinter(out: Output): (event: SagaEvent) => void {
  let startedAt: number | undefined;
  return ({ at: timestamp, type, stepId, attempt = 1, message, signal, until, action, by, note }) => {
    startedAt ??= Date.parse(timestamp);
    const subject = stepId ?? 'saga';
    const eventLabel = type.replace(/^(step|saga|subsaga)_/, '').replaceAll('_', ' ');
    const attemptSuffix = type === 'step_started' && attempt > 1 ? ` (attempt ${attempt})` : '';
    const detail = [
      message,
      signal,
      until && `until ${formatLocalTime(until)}`,
      action,
      by && `by ${by}`,
      note && `(${note})`,
    ]
      .filter(Boolean)
      .join(' ');
    const symbol = SYMBOL_BY_EVENT_TYPE[type] ?? ['cyan', '•'];
    out.printLine(
      ['dim', formatDuration(Date.parse(timestamp) - startedAt).padStart(11)],
      ' ',
      symbol,
      ' ',
      ['bold', subject],
      ` ${eventLabel}${attemptSuffix}`,
      detail && `: ${detail}`,
    );
  };
}

export function printSaga(out: Output, saga: SagaResult): void {
  const { sagaId, name, status, createdAt, durationMs, errorMessage } = saga;
  out.printRecord({
    saga: sagaId,
    name,
    labels: saga.labels && formatLabels(saga.labels).join(', '),
    status,
    'rerun of': saga.rerunOf,
    'rerun as': saga.rerunAs,
    started: formatLocalTime(createdAt),
    took: formatDuration(durationMs),
    'waiting for': saga.waitingFor && formatWaitingFor(saga.waitingFor),
    error: errorMessage,
    output: saga.output,
  });
  out.printLine();
  out.printTable(saga.steps, {
    STEP: ({ id }) => id,
    STATUS: (step) => step.status,
    ATTEMPTS: ({ attempts }) => attempts,
    TOOK: (step) => (step.attempts > 0 ? formatDuration(step.durationMs) : ''),
    ...(saga.steps.some((step) => step.nextAttemptAt) && {
      'NEXT ATTEMPT': ({ nextAttemptAt }: StepResult) => nextAttemptAt && formatLocalTime(nextAttemptAt),
    }),
    RESULT: ({ errorMessage: error, output }) => error ?? output,
  });
  printGaps(out, saga);
}

export function printGaps(out: Output, { sagaId, gaps }: SagaResult): void {
  for (const gap of gaps) {
    out.printLine();
    printGap(out, sagaId, gap);
  }
}

function printGap(out: Output, sagaId: string, { stepId, reason, message, actions, accepted }: Gap): void {
  out.printLine(
    [accepted ? 'yellow' : 'red', `Gap at ${stepId}`],
    ` (${reason}${accepted ? `, accepted by ${accepted.by}` : ''}): ${message}`,
  );
  if (accepted) return;
  for (const action of actions)
    out.printLine([
      'dim',
      `  kiwi fabric gap repair ${quoteShellArgument(sagaId)} ${quoteShellArgument(stepId)} ${action}`,
    ]);
}
