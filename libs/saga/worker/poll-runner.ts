import { Injectable } from '@nestjs/common';
import { databaseClock, Settings } from '#runtime';
import type { Span } from '#runtime/telemetry';
import {
  completePoll,
  computePollDelayMs,
  getStep,
  isPolling,
  classifyPoll,
  shouldRecordPoll,
  type TaskRef,
} from '../core/index.ts';
import { Membership } from '../store/membership.ts';
import { type PollKey, PollRepository } from '../store/poll.repository.ts';
import { SagaMonitor } from '../telemetry/saga-monitor.ts';
import { AttemptMemory } from './attempt-memory.ts';
import { DEFAULT_TIMEOUT_MS } from './executors/default-timeout.ts';
import { TaskExecutor } from './executors/executor.ts';
import { enforceOutputBudget } from './output-budget.ts';
import type { SagaInstance } from './saga-instance.ts';
import { SagaInstanceCache } from './saga-instance-cache.ts';
import { SourceAdmission } from './source-admission.ts';

/** How often a poll is due while its source is paused or backing off. */
const BLOCKED_POLL_INTERVAL_MS = 1000;

/** Runs one poll of a polling step. A poll only reads, so it needs no claim in the saga's log. */
@Injectable()
export class PollRunner {
  constructor(
    private readonly polls: PollRepository,
    private readonly sagas: SagaInstanceCache,
    private readonly executor: TaskExecutor,
    private readonly membership: Membership,
    private readonly monitor: SagaMonitor,
    private readonly settings: Settings,
    private readonly admission: SourceAdmission,
  ) {}

  /** Returns a summary for the job's report. */
  async runPoll(instance: SagaInstance, task: TaskRef, jobSpan: Span | undefined): Promise<string> {
    const { stepIndex, fencingToken } = task;
    const key: PollKey = { saga: instance.saga.id, stepIndex, fencingToken };
    const { timeoutMs = DEFAULT_TIMEOUT_MS } = getStep(instance.saga, stepIndex) as { timeoutMs?: number };
    if (!(await this.polls.claimPoll(key, this.membership.id, timeoutMs))) return 'duplicate poll';
    if (this.admission.isRequired(instance.saga, task) && (await this.admission.findBlocker(instance.saga, task))) {
      await this.polls.scheduleNextPoll(key, BLOCKED_POLL_INTERVAL_MS);
      return 'not polled, because its source is paused or backing off';
    }
    const delayMs = await this.attemptPoll(instance, task, jobSpan);
    if (!isPolling(instance.state, task)) {
      await this.polls.deletePoll(key);
      return `polled (${instance.state.steps[stepIndex]!.action.status})`;
    }
    await this.polls.scheduleNextPoll(key, delayMs);
    return `polled, and due again in ${delayMs} ms`;
  }

  /** Returns the delay before the next poll. */
  private async attemptPoll(instance: SagaInstance, task: TaskRef, jobSpan: Span | undefined): Promise<number> {
    const { saga, state } = instance;
    const { maxSagaOutputBytes } = this.settings;
    const context = { saga, state, stepIndex: task.stepIndex };
    const memory = new AttemptMemory(instance, this.sagas.memory, maxSagaOutputBytes, () => Promise.resolve(true));
    try {
      const measurement = this.monitor.startAttempt(saga, task, jobSpan);
      const outcome = await this.executor.attemptTask(
        saga,
        state,
        task,
        memory,
        measurement.span?.context ?? saga.trace,
      );
      this.monitor.endAttempt(measurement, outcome);
      const result = classifyPoll(context, outcome);
      if (shouldRecordPoll(context, result, databaseClock.now())) {
        // The large output of a poll that does not end its step is always truncated.
        const maxLogLength = result.kind === 'not_applied' ? 0 : maxSagaOutputBytes;
        const storedResult = enforceOutputBudget(result, instance, task.stepIndex, maxLogLength);
        await instance.applyTransition((machine) => completePoll(machine, task, storedResult));
      }
      return computePollDelayMs(context, result);
    } finally {
      memory.release();
    }
  }
}
