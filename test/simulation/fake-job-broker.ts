import assert from 'node:assert/strict';
import type { AttemptOutcome, JobCheckMode, JobResult, JobState } from '#connector';
import {
  buildIdempotencyKey,
  completeJob,
  findJobTask,
  getJobCheckMode,
  getStep,
  type JobStep,
  type Phase,
  type ReplayedSaga,
  type SagaStateMachine,
  type TaskRef,
  toJobOutcome,
} from '../../libs/saga/core/index.ts';
import type { SeededRandom } from '../support/seeded-random.ts';
import type { FakeTargets, SentRequest } from './fake-targets.ts';

/** What the executor sends for a claimed task: a check if it has a `mode`, and otherwise an add. */
export interface JobCommand {
  readonly step: JobStep;
  readonly phase: Phase;
  readonly jobId: string;
  readonly run: number;
  readonly mode?: JobCheckMode;
  readonly startedAt: number;
}

interface Job {
  readonly command: JobCommand;
  readonly request: SentRequest;
  status: 'waiting' | 'active' | 'finished';
  startCount: number;
  hasStalled?: boolean;
  result?: JobResult;
}

const MESSAGE = 'Simulated.';
const LOST_REPLY: AttemptOutcome = { kind: 'unknown', message: MESSAGE, transient: 'unreachable' };

export function createJobFields(random: SeededRandom, id: string) {
  return {
    operation: 'job',
    dataSource: 'broker',
    queue: 'work',
    jobName: 'do',
    idempotent: random.nextBoolean(0.4),
    timeoutMs: random.pickItem([3, 15, 60]),
    ...(random.nextBoolean(0.85) && {
      compensationJobName: 'undo',
      ...(random.nextBoolean(0.2) && { compensationData: { $from: `steps.${id}.jobId` } }),
    }),
  };
}

/** Returns undefined unless the claimed `task` belongs to a `job` step. */
export function buildJobCommand(machine: SagaStateMachine, task: TaskRef): JobCommand | undefined {
  const { stepIndex, phase } = task;
  const step = phase === 'webhook' ? undefined : getStep(machine.saga, stepIndex);
  if (phase === 'webhook' || step?.operation !== 'job') return undefined;
  const { job, idempotencyKeyVersion, startedAt } = machine.getTask(task)!;
  const jobId = buildIdempotencyKey(machine.saga.id, stepIndex, phase, idempotencyKeyVersion);
  const mode = job && getJobCheckMode(job, machine.now);
  return { step, phase, jobId, run: job?.run ?? task.fencingToken, mode, startedAt: startedAt! };
}

/** Simulates a BullMQ source: its queue, its inbox, the network to it, and the user's workers. */
export class FakeJobBroker {
  private readonly jobs = new Map<string, Job>();
  /** The inbox: the run of each job whose result is not acknowledged. */
  private readonly runs = new Map<string, number>();
  private readonly tombstones = new Map<string, JobState>();
  private readonly delayedAdds: { command: JobCommand; request: SentRequest }[] = [];
  private intactSince = -1;

  constructor(
    private readonly replayedSaga: ReplayedSaga,
    private readonly targets: FakeTargets,
    private readonly random: SeededRandom,
    private readonly faultRate: number,
  ) {}

  get hasWork(): boolean {
    return this.delayedAdds.length + this.listLiveJobs().length > 0;
  }

  sendCommand(command: JobCommand, request: SentRequest, now: number): AttemptOutcome {
    const fault = this.random.nextBoolean(this.faultRate) && this.random.pickItem(['unsent', 'delayed', 'reply lost']);
    if (command.mode) {
      if (fault === 'unsent') return LOST_REPLY;
      const state = this.checkJob(command, now);
      const check = { mode: command.mode, elapsedMs: now - command.startedAt };
      return fault ? LOST_REPLY : toJobOutcome(state, { ...command, maxDepth: 10, check });
    }
    if (fault === 'unsent') return { kind: 'not_applied', message: MESSAGE, transient: 'unreachable' };
    if (fault === 'delayed') this.delayedAdds.push({ command, request });
    else this.addJob(command, request);
    return fault ? LOST_REPLY : { kind: 'applied', isQueued: true };
  }

  /** Delivers a delayed add, loses Redis's data, advances a job, or collects a result. */
  advance(now: number, commit: (transition: (machine: SagaStateMachine) => void) => void): void {
    const { random, delayedAdds } = this;
    const jobs = this.listLiveJobs();
    if (random.nextInt(jobs.length + delayedAdds.length) >= jobs.length) {
      const { command, request } = random.removeItem(delayedAdds);
      return this.addJob(command, request);
    }
    if (random.nextBoolean(this.faultRate / 10)) return this.flushData(now);
    const job = random.pickItem(jobs);
    if (job.status === 'waiting') Object.assign(job, { status: 'active', startCount: job.startCount + 1 });
    else if (job.status === 'active') this.runProcessor(job);
    else this.collectResult(job, commit);
  }

  private listLiveJobs(): Job[] {
    if (this.jobs.size === 0) return [];
    return [...this.jobs.values()].filter(
      ({ status, command }) => status !== 'finished' || this.runs.has(command.jobId),
    );
  }

  private addJob(command: JobCommand, request: SentRequest): void {
    const { jobId, run } = command;
    if ((this.runs.get(jobId) ?? 0) >= run || this.tombstones.has(`${jobId}:${run}`)) return;
    const job = this.jobs.get(jobId);
    if (!job || (job.result && job.result.status !== 'completed'))
      this.jobs.set(jobId, { command, request, status: 'waiting', startCount: 0 });
    this.runs.set(jobId, run);
  }

  private checkJob({ jobId, run, mode }: JobCommand, now: number): JobState {
    const tombstoneKey = `${jobId}:${run}`;
    let state = this.tombstones.get(tombstoneKey);
    if (!state && this.runs.get(jobId) === run) {
      const job = this.jobs.get(jobId)!;
      if (job.result) return job.result;
      if (mode === 'inspect' || (mode === 'cancel' && job.startCount > 0)) return { status: 'queued' };
      state = { status: job.startCount === 0 ? 'removed' : 'abandoned' };
      if (job.status === 'waiting') this.jobs.delete(jobId);
      this.runs.delete(jobId);
    }
    if (!state || state.status === 'absent') state = { status: 'absent', intactMs: now - this.intactSince };
    this.tombstones.set(tombstoneKey, state);
    return state;
  }

  private runProcessor(job: Job): void {
    const { random, targets } = this;
    const fault = random.nextBoolean(this.faultRate) && random.pickItem(['rejected', 'threw', 'stalled'] as const);
    if (!fault || (fault === 'threw' && random.nextBoolean(0.5))) targets.processRequest(job.request);
    if (fault === 'stalled') {
      // The worker has lost its lock, and may still have its effect.
      targets.delayedRequests.push(job.request);
      job.hasStalled = true;
      job.status = 'waiting';
      if (job.command.phase === 'undo' || job.command.step.idempotent) return;
    }
    job.status = 'finished';
    job.result = fault
      ? { status: job.hasStalled ? 'stalled' : fault, text: MESSAGE }
      : { status: 'completed', text: '1' };
  }

  /** The acknowledgment can be lost, so that the result is collected again. */
  private collectResult({ command, result }: Job, commit: Parameters<FakeJobBroker['advance']>[1]): void {
    const ref = { queue: 'work', jobId: command.jobId, run: this.runs.get(command.jobId)! };
    const outcome = toJobOutcome(result!, { ...command, maxDepth: 10 });
    commit((machine) => {
      const task = findJobTask(machine, ref);
      completeJob(machine, ref, outcome, this.random.nextFloat());
      if (task && outcome.kind === 'applied') assert.equal(machine.getTask(task)!.status, 'succeeded');
    });
    if (!findJobTask(this.replayedSaga, ref) && this.random.nextBoolean(0.8)) this.runs.delete(command.jobId);
  }

  /** Active processors continue. The connections close, so no delayed add arrives. */
  private flushData(now: number): void {
    for (const { status, request } of this.jobs.values())
      if (status === 'active') this.targets.delayedRequests.push(request);
    for (const map of [this.jobs, this.runs, this.tombstones]) map.clear();
    this.delayedAdds.length = 0;
    this.intactSince = now;
  }
}
