import assert from 'node:assert/strict';
import type { AttemptOutcome } from '#connector';
import {
  completePoll,
  isPolling,
  classifyPoll,
  listStartedPolls,
  type LogEntry,
  type ReplayedSaga,
  type SagaStateMachine,
  shouldRecordPoll,
  type TaskRef,
} from '../../libs/saga/core/index.ts';
import type { SeededRandom } from '../support/seeded-random.ts';
import { QUERY_FIELDS } from './query-steps.ts';

/** Each has the member that a call's condition reads, and the one that a query's reads. */
const PENDING_OUTPUT = { body: 0, rowCount: 0 };
const FINAL_OUTPUT = { body: 1, rowCount: 1 };

const OUTCOMES: AttemptOutcome[] = [
  { kind: 'applied', output: PENDING_OUTPUT },
  { kind: 'applied', output: PENDING_OUTPUT },
  { kind: 'applied', output: FINAL_OUTPUT },
  { kind: 'applied', output: FINAL_OUTPUT },
  { kind: 'unknown', message: 'Simulated.' },
  { kind: 'not_applied', message: 'Simulated.' },
  { kind: 'failed', message: 'Simulated.' },
];

export function createPollFields(random: SeededRandom) {
  const poll = { until: 'response.body == 1', intervalMs: 1, timeoutMs: 1 + random.nextInt(40) };
  if (random.nextBoolean(0.4)) return { ...QUERY_FIELDS, poll: { ...poll, until: 'response.rowCount == 1' } };
  return { operation: 'restcall', dataSource: 'service', actionMethod: 'GET', actionUrl: '/track', poll };
}

/** Simulates `kiwi_polls` and the workers that poll. A step can have several polls in flight, and any can end late. */
export class PollTimers {
  private timers: TaskRef[] = [];
  private readonly pollsInFlight: { task: TaskRef; result: AttemptOutcome }[] = [];

  constructor(
    private readonly replayedSaga: ReplayedSaga,
    private readonly random: SeededRandom,
  ) {}

  get hasWork(): boolean {
    return this.timers.length + this.pollsInFlight.length > 0;
  }

  /** Adds the timers of a committed `entry`, and asserts that no step polls without one or succeeds too early. */
  addTimers({ changes }: LogEntry): void {
    const { state } = this.replayedSaga;
    this.timers = [...this.timers, ...listStartedPolls(changes)].filter((task) => isPolling(state, task));
    const pollingCount = state.steps.filter(
      ({ action }) => action.status === 'waiting' && action.recordedPollCount !== undefined,
    ).length;
    assert.equal(this.timers.length, pollingCount, 'each polling step must have exactly one timer');
    for (const { action } of state.steps) {
      if (action.recordedPollCount !== undefined && action.status === 'succeeded')
        assert.deepEqual(action.output, FINAL_OUTPUT);
    }
  }

  /** Sends a poll, or records the result of one. */
  advancePolls(now: number, commit: (transition: (machine: SagaStateMachine) => void) => void): void {
    const { random, timers, pollsInFlight, replayedSaga } = this;
    if (random.nextInt(timers.length + pollsInFlight.length) >= timers.length) {
      const { task, result } = random.removeItem(pollsInFlight);
      return commit((machine) => completePoll(machine, task, result));
    }
    const task = random.pickItem(timers);
    const context = { saga: replayedSaga.saga, state: replayedSaga.state, stepIndex: task.stepIndex };
    const result = classifyPoll(context, random.pickItem(OUTCOMES));
    if (shouldRecordPoll(context, result, now)) pollsInFlight.push({ task, result });
  }
}
