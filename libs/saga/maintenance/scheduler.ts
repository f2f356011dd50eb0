import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { getOwningTeam } from '#auth';
import { FabricError } from '#errors';
import { createThrottledErrorLogger, databaseClock, Logger } from '#runtime';
import { Tracing } from '#runtime/telemetry';
import { getNextRunTime, selectDueRunTime } from '../services/cron-schedule.ts';
import { SagaSubmissionService } from '../services/saga-submission.service.ts';
import { ScheduleEntity } from '../store/definition-entities.ts';
import { createRunPrincipal, parseStoredName } from '../store/definition-names.ts';
import { DefinitionRepository } from '../store/definition.repository.ts';
import { UnfinishedSagaRepository } from '../store/unfinished-saga.repository.ts';

/**
 * Submits a saga for each scheduled run. Every worker does so without a lock: the run time is part of the `sagaId`, so
 * duplicate submissions run once. The schedule advances only after the submission, so a crash loses no run.
 */
@Injectable()
export class Scheduler {
  readonly intervalMs = 250;
  private readonly logError: (error: unknown) => void;
  /** The definitions whose run this node is submitting. */
  private readonly startingNames = new Set<string>();

  constructor(
    private readonly definitions: DefinitionRepository,
    private readonly unfinishedSagas: UnfinishedSagaRepository,
    private readonly submissions: SagaSubmissionService,
    private readonly tracing: Tracing,
    private readonly logger: Logger,
  ) {
    this.logError = createThrottledErrorLogger('Starting a scheduled saga', logger);
  }

  async startDueRuns(): Promise<void> {
    const now = new Date(databaseClock.now());
    const dueSchedules = (await this.definitions.listDueSchedules(now)).filter(
      ({ name }) => !this.startingNames.has(name),
    );
    // A submission that waits for an unresponsive source must not delay the other schedules.
    await Promise.race([
      Promise.all(dueSchedules.map((state) => this.tryStartRun(state, now))),
      sleep(this.intervalMs),
    ]);
  }

  private async tryStartRun(state: ScheduleEntity, now: Date): Promise<void> {
    this.startingNames.add(state.name);
    await this.startRun(state, now).catch(this.logError);
    this.startingNames.delete(state.name);
  }

  private async startRun(state: ScheduleEntity, now: Date): Promise<void> {
    const body = (await this.definitions.findDecrypted(state.name))?.body;
    const schedule = body?.schedule;
    if (!schedule || schedule.paused) return;
    const { name } = parseStoredName(state.name);
    const principal = createRunPrincipal('schedule', state.name, body);
    const runTime = selectDueRunTime(schedule, state.nextRunAt!, now);
    const sagaId = `${name}@${runTime.toISOString().replace('.000', '')}`;
    // The ids of a schedule's runs sort by time.
    const overlappedSagaId =
      schedule.overlap === 'skip' &&
      (await this.unfinishedSagas.findLastIfUnfinished(getOwningTeam(principal), `${name}@`, sagaId));
    if (overlappedSagaId) {
      const message = `The saga "${sagaId}" was skipped, because "${overlappedSagaId}" is unfinished.`;
      return this.definitions.advanceSchedule(state, getNextRunTime(schedule, runTime), message);
    }
    const span = this.tracing.tracer?.startSpan(`schedule ${name}`, 'PRODUCER', undefined, { 'kiwi.saga.id': sagaId });
    let rejectionMessage: string | undefined;
    try {
      await this.submissions.submitSaga(
        { sagaId, definition: name, parameters: schedule.parameters ?? null },
        undefined,
        principal,
        0,
        span?.context,
      );
    } catch (error) {
      // Any error other than a rejection of the request may be transient, so the run stays due.
      if (!(error instanceof FabricError) || error.status >= 429) throw error;
      rejectionMessage = `The saga "${sagaId}" was rejected: ${error.message}`;
      this.logger.warn({ definition: state.name }, rejectionMessage);
    } finally {
      span?.end();
    }
    await this.definitions.advanceSchedule(state, getNextRunTime(schedule, runTime), rejectionMessage);
  }
}
