import { Injectable } from '@nestjs/common';
import { Catalog } from '#catalog';
import type { AttemptOutcome } from '#connector';
import { Metrics, type Span, Tracing } from '#runtime/telemetry';
import {
  isSagaInactive,
  type ReplayedSaga,
  type PlannedSaga,
  SAGA_STATUSES,
  getQueueKey,
  getStep,
  formatTaskId,
  type TaskRef,
  WEBHOOK_QUEUE_KEY,
} from '../core/index.ts';

/** An attempt that is being timed. */
export interface AttemptMeasurement {
  readonly labels: { readonly source: string; readonly phase: TaskRef['phase'] };
  readonly startedAt: number;
  readonly span?: Span;
}

const PHASES = ['action', 'undo'] as const;
const FAILURE_OUTCOMES = ['failed', 'not_applied', 'unknown', 'conflict'] as const;
/** The `source` label of calls to unregistered URLs. No source can have this name. */
export const NO_SOURCE = '(none)';

/** Records the metrics and spans of this node's sagas. Spans hold names and outcomes, never data or error messages. */
@Injectable()
export class SagaMonitor {
  private readonly tracer;
  private readonly countSaga;
  private readonly sagaSeconds;
  private readonly stepSeconds;
  private readonly stepFailures;
  private sources = new Set<string>();

  constructor(metrics: Metrics, { tracer }: Tracing, catalog: Catalog) {
    this.tracer = tracer;
    this.countSaga = metrics.createEnumCounter(
      'kiwi_sagas_total',
      'Sagas that ended or began to need attention on this node',
      'status',
      SAGA_STATUSES.filter(isSagaInactive),
    );
    this.sagaSeconds = metrics.createDurationHistogram(
      'kiwi_saga_duration_seconds',
      'Time from the submission of a saga until it ended or needed attention',
    );
    this.stepSeconds = metrics.createDurationHistogram('kiwi_step_duration_seconds', 'Duration of step attempts', [
      'source',
      'phase',
    ]);
    this.stepFailures = metrics.createCounter('kiwi_step_failures_total', 'Attempts that did not succeed', [
      'source',
      'outcome',
    ]);
    catalog.watch(({ sources }) =>
      this.syncSourceLabels([
        NO_SOURCE,
        WEBHOOK_QUEUE_KEY,
        ...sources.flatMap(({ name, connector }) =>
          (connector.writer ?? connector.service ?? connector.broker) ? [name] : [],
        ),
      ]),
    );
  }

  /**
   * Starts the span of one saga's part of a job. The span begins at `readySince`, so it includes the time in the queue.
   */
  startJobSpan({ sagaId, trace }: PlannedSaga, queueName: string, readySince?: number): Span | undefined {
    return this.tracer?.startSpan(
      `process ${queueName}`,
      'CONSUMER',
      trace,
      { 'messaging.system': 'bullmq', 'messaging.destination.name': queueName, 'kiwi.saga.id': sagaId },
      readySince,
    );
  }

  startAttempt(saga: PlannedSaga, task: TaskRef, jobSpan: Span | undefined): AttemptMeasurement {
    const labels = { source: getQueueKey(saga, task) ?? NO_SOURCE, phase: task.phase };
    const span = this.tracer?.startSpan(`step ${formatTaskId(saga, task)}`, 'CLIENT', jobSpan?.context, {
      'kiwi.saga.id': saga.sagaId,
      'kiwi.step.source': labels.source,
      'kiwi.step.operation': task.phase === 'webhook' ? 'webhook' : getStep(saga, task.stepIndex).operation,
    });
    return { labels, span, startedAt: performance.now() };
  }

  endAttempt({ labels, span, startedAt }: AttemptMeasurement, { kind }: AttemptOutcome): void {
    this.stepSeconds.observe(labels, (performance.now() - startedAt) / 1000);
    if (kind !== 'applied') this.stepFailures.inc({ source: labels.source, outcome: kind });
    span?.end({ 'kiwi.step.outcome': kind }, kind !== 'applied');
  }

  /** Counts the failure of a finished job. `endAttempt` has timed only its addition. */
  recordJobOutcome(source: string, { kind }: AttemptOutcome): void {
    if (kind !== 'applied') this.stepFailures.inc({ source, outcome: kind });
  }

  recordInactiveSaga({ saga, state: { status, statusChangedAt } }: ReplayedSaga): void {
    this.countSaga(status);
    this.sagaSeconds.observe(Math.max(0, statusChangedAt! - saga.createdAt) / 1000);
    this.tracer
      ?.startSpan(
        `saga ${saga.request.name ?? ''}`.trim(),
        'INTERNAL',
        saga.trace,
        { 'kiwi.saga.id': saga.sagaId },
        saga.createdAt,
      )
      .end({ 'kiwi.saga.status': status }, status !== 'succeeded');
  }

  /** Creates the time series of new sources, and removes those of deleted sources. */
  private syncSourceLabels(names: readonly string[]): void {
    const sources = new Set(names);
    for (const source of sources) for (const outcome of FAILURE_OUTCOMES) this.stepFailures.inc({ source, outcome }, 0);
    for (const source of this.sources) {
      if (sources.has(source)) continue;
      for (const outcome of FAILURE_OUTCOMES) this.stepFailures.remove({ source, outcome });
      for (const phase of PHASES) this.stepSeconds.remove({ source, phase });
    }
    this.sources = sources;
  }
}
