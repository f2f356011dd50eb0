import assert from 'node:assert/strict';
import {
  computeWakeSchedule,
  applyEntry,
  claimReadyTasks,
  claimTask,
  type AttemptResult,
  type LogEntry,
  completeAttempt,
  computeInitialWakeSchedule,
  listInitialTasks,
  createInitialState,
  isSagaInactive,
  needsParameterCheck,
  probeTarget,
  SagaStateMachine,
  type ReadyTask,
  recoverSaga,
  resumeSuspendedTasks,
  summarizeRetries,
  type TaskRef,
} from '../../libs/saga/core/index.ts';
import { decodeLogEntry, encodeLogEntry } from '../../libs/saga/store/log-codec.ts';
import { createSeededRandom } from '../support/seeded-random.ts';
import { checkConflictRetries, checkLateOutcome, checkSagaGuarantee, checkUndoOrder } from './invariants.ts';
import {
  checkConcurrency,
  checkIdleSaga,
  checkWebhookDeliveries,
  checkPauseOnFailure,
  checkPivot,
  checkWaits,
} from './flow-invariants.ts';
import { addLocks, FlowControl } from './flow-control.ts';
import { createRandomSaga } from './random-saga.ts';
import { checkStableExpression } from './expressions.ts';
import { PollTimers } from './poll-timers.ts';
import { checkQueryChange, checkRowReader } from './query-steps.ts';
import { checkSubsagaOutcome, isInSameUndo } from './subsaga-invariants.ts';
import { FakeJobBroker } from './fake-job-broker.ts';
import { FakeOperator } from './fake-operator.ts';
import { FakeTargets } from './fake-targets.ts';
import { createWorker, type Worker } from './worker.ts';

const MAX_EVENTS = 20_000;
const MAX_STEPS = 18;
const MAX_STEPS_WITH_SUBSAGAS = 36;
const DAY_MS = 86_400_000;
const UNSENT_RESULT: AttemptResult = { kind: 'interrupted', message: 'Simulated.', isUnsent: true };

/**
 * Runs one saga to its end, under one random interleaving of jobs, workers, sweeper, network and operator. The node
 * crashes at random, and also at `crashPoint`: each commit has one crash point before it and one after it.
 */
export class Schedule {
  crashPointCount = 0;
  readonly log: LogEntry[] = [];
  saga;
  readonly state;
  draft: SagaStateMachine;
  now = 0;

  private readonly expressionValues = new Map();
  private readonly repairedSteps = new Set<number>();
  private readonly submittedSaga;
  private readonly maxSteps;
  private readonly random;
  private readonly targets;
  private readonly jobBroker;
  private readonly operator;
  private readonly pollTimers;
  private readonly flowControl;
  private readonly faultInjectionRate;
  private readonly jobs: ReadyTask[] = [];
  private workers: Worker[] = [];
  private wakeSchedule;
  private node = 1;

  constructor(
    seed: number,
    private readonly crashPoint = -1,
  ) {
    this.random = createSeededRandom(seed);
    const flowRandom = createSeededRandom(-seed);
    this.saga = this.submittedSaga = addLocks(createRandomSaga(this.random), flowRandom);
    this.flowControl = new FlowControl(this.saga, flowRandom);
    this.maxSteps = this.saga.plan.some(({ childPlan }) => childPlan) ? MAX_STEPS_WITH_SUBSAGAS : MAX_STEPS;
    this.state = createInitialState(this.saga.plan.length);
    this.draft = new SagaStateMachine(this.saga, this.state);
    const faultRate = this.random.pickItem([0, 0.15, 0.3, 0.6]);
    this.targets = new FakeTargets(this, this.random, faultRate);
    this.jobBroker = new FakeJobBroker(this, this.targets, this.random, faultRate);
    this.operator = new FakeOperator(this, this.targets, this.random);
    this.pollTimers = new PollTimers(this, this.random);
    this.faultInjectionRate = this.random.pickItem([0, 0.02, 0.1]);
    this.wakeSchedule = computeInitialWakeSchedule(this.saga);
  }

  run(): this {
    this.startSaga();
    for (let eventCount = 0; eventCount < MAX_EVENTS; eventCount++) {
      this.now++;
      if (!isSagaInactive(this.state.status) || !this.wakeSchedule.isIdle || this.wakeSchedule.wakeAt < Infinity) {
        this.runNextEvent();
        continue;
      }
      // Delivers every remaining job and request. None may contradict the saga's result.
      while (this.jobs.length + this.workers.length > 0 || this.jobBroker.hasWork) this.runNextEvent();
      while (this.targets.delayedRequests.length > 0) this.targets.deliverDelayed();
      checkPivot(this.saga, this.state, this.targets);
      if (!isSagaInactive(this.state.status)) continue;
      this.flowControl.checkLockRelease(this.log);
      checkSagaGuarantee(this.saga, this.state, this.log, this.targets);
      if (!this.wakeSchedule.isIdle || this.wakeSchedule.wakeAt < Infinity) continue;
      checkWebhookDeliveries(this.saga, this.state, this.log, this.targets);
      checkWaits(this.saga, this.state, this.operator.signalBodies);
      if (this.state.status !== 'needs_attention') return this;
      if (this.saga.request.onFailure === 'pause' && this.random.nextBoolean(0.2)) this.operator.cancelSaga();
      else if (!this.random.nextBoolean(0.5) || !this.operator.retryOneConflict()) this.operator.repairOneGap();
    }
    assert.fail('The saga did not end within MAX_EVENTS events');
  }

  /** The creating commit may claim the first tasks. If its reply is lost, they are reported as not sent. */
  private startSaga(): void {
    const isJoined = this.random.nextBoolean(0.5);
    this.commit((machine) => {
      for (const task of listInitialTasks(this.saga)) machine.markTaskReady(task);
      return isJoined ? this.claimSuccessors(machine) : [];
    });
    if (!this.random.nextBoolean(0.2)) return;
    this.workers = this.workers.map((worker) => ({ ...worker, outcome: UNSENT_RESULT }));
    this.jobs.length = 0;
  }

  private runNextEvent(): void {
    const { random, jobs, workers, targets } = this;
    if (random.nextBoolean(this.faultInjectionRate)) return this.injectFault();
    if (this.flowControl.advance((transition) => this.commit(transition))) return;
    if (targets.delayedRequests.length > 0 && random.nextBoolean(0.1)) return targets.deliverDelayed();
    if (random.nextBoolean(0.05)) return this.operator.sendSignal();
    if (this.pollTimers.hasWork && random.nextBoolean(0.3))
      return this.pollTimers.advancePolls(this.now, (transition) => this.commit(transition));
    if (this.jobBroker.hasWork && random.nextBoolean(0.4))
      return this.jobBroker.advance(this.now, (transition) => this.commit(transition));
    if (random.nextBoolean(0.05) && this.operator.retryOneConflict()) return;
    if (random.nextBoolean(0.2) && this.handleOutage()) return;
    if (jobs.length + workers.length === 0) return this.sweep();
    if (random.nextInt(jobs.length + workers.length) >= jobs.length)
      return this.advanceWorker(random.removeItem(workers));
    const job = random.removeItem(jobs);
    this.commit((machine) => (this.flowControl.tryHold(machine, job) ? [] : this.claimQueuedTask(machine, job)));
  }

  /** Probes a target on which a task is suspended, or skips ahead in time. Returns false if there is none. */
  private handleOutage(): boolean {
    const targets = summarizeRetries(this.draft).flatMap(({ unreachableTarget }) => unreachableTarget ?? []);
    if (targets.length === 0) return false;
    if (this.random.nextBoolean(0.2)) this.now += DAY_MS;
    else this.commit((machine) => void probeTarget(machine, this.random.pickItem(targets)));
    return true;
  }

  private injectFault(): void {
    const { random, jobs } = this;
    random.pickItem([
      () => this.crashNode(),
      () => this.sweep(),
      () => jobs.length > 0 && random.removeItem(jobs),
      () => jobs.length > 0 && jobs.push(random.pickItem(jobs)),
      () => (jobs.length = 0),
      () => random.nextBoolean(0.3) && this.operator.cancelSaga(),
      () =>
        this.state.status !== 'needs_attention' &&
        this.targets.delayedRequests.length === 0 &&
        !this.jobBroker.hasWork &&
        this.workers.every(({ node }) => node === this.node) &&
        this.operator.repairOneGap(),
      () => this.operator.acceptOneGap(),
    ])();
  }

  private advanceWorker(worker: Worker): void {
    const { outcome, task, node, probedTarget, jobCommand } = worker;
    if (!outcome) {
      const isLostClaimDetected = node !== this.node && this.random.nextBoolean(0.3);
      return void this.workers.push({
        ...worker,
        outcome: isLostClaimDetected
          ? UNSENT_RESULT
          : jobCommand
            ? this.jobBroker.sendCommand(jobCommand, worker, this.now)
            : this.targets.sendRequest(worker),
      });
    }
    // Makes it likely that a node that was declared dead reports only after its attempts were interrupted.
    if (node !== this.node && this.random.nextBoolean(0.8)) {
      this.workers.push(worker);
      return this.sweep();
    }
    if (probedTarget !== undefined && outcome.kind === 'applied') {
      this.commit((machine) => resumeSuspendedTasks(machine, (other) => other.unreachableTarget === probedTarget));
    }
    this.commit((machine) => {
      const recordOutcome = () => completeAttempt(machine, task, outcome, this.random.nextFloat());
      // A check of the job replaces a late outcome.
      if (jobCommand) recordOutcome();
      else checkLateOutcome(machine, task, outcome, this.log, recordOutcome);
      return node === this.node ? this.claimSuccessors(machine) : [];
    });
  }

  private claimQueuedTask(machine: SagaStateMachine, ready: TaskRef): Worker[] {
    const parameterCheck = needsParameterCheck(machine.saga, ready)
      ? { checkedAt: this.now, error: this.random.nextBoolean(0.15) ? 'Simulated.' : undefined }
      : undefined;
    const task = claimTask(machine, ready, { node: this.node, maxSteps: this.maxSteps, parameterCheck });
    return task ? [createWorker(machine, task, this.node, this.workers)] : this.claimSuccessors(machine);
  }

  /** Claims the ready tasks on a node that is idle or busy, and that has permits for some of them. */
  private claimSuccessors(machine: SagaStateMachine): Worker[] {
    const workers: Worker[] = [];
    claimReadyTasks(machine, {
      claimsParallelTasks: this.random.nextBoolean(0.5),
      admitTask: (task) => !needsParameterCheck(machine.saga, task) && this.random.nextBoolean(0.7),
      claimTask: (ready) => {
        const task = claimTask(machine, ready, { node: this.node, maxSteps: this.maxSteps });
        if (task) workers.push(createWorker(machine, task, this.node, this.workers));
        return task;
      },
    });
    return workers;
  }

  /** Like the real sweeper, skips an idle saga until its `wakeAt`. */
  private sweep(): void {
    if (this.wakeSchedule.isIdle && this.now < this.wakeSchedule.wakeAt) return;
    this.commit((machine) =>
      recoverSaga(
        machine,
        (node) => node !== this.node,
        () => Infinity,
      ),
    );
  }

  /** Replaces the node, and replays the log. Some workers of the dead node are only paused, and continue later. */
  private crashNode(): void {
    this.workers = this.workers.filter(() => this.random.nextBoolean(0.5));
    this.node++;
    const replayed = { saga: this.submittedSaga, state: createInitialState(this.submittedSaga.plan.length) };
    for (const entry of this.log) applyEntry(replayed, entry);
    this.draft = new SagaStateMachine(replayed.saga, replayed.state);
  }

  commit(transition: (machine: SagaStateMachine) => Worker[] | void): void {
    this.draft.now = this.now;
    const workers = transition(this.draft) ?? [];
    const changes = this.draft.takeChanges();
    const readyTasks = this.draft.takeReadyTasks();
    if (changes.length > 0) {
      if (this.crashPointCount++ === this.crashPoint) return this.crashNode();
      this.appendEntry(decodeLogEntry(encodeLogEntry({ at: this.now, changes })));
      if (this.crashPointCount++ === this.crashPoint) return this.crashNode();
    }
    this.jobs.push(...readyTasks);
    for (const worker of workers) {
      this.workers.push(worker);
      if (worker.request === 'webhook') continue;
      checkStableExpression(this.draft, worker.stepIndex, this.expressionValues);
      checkRowReader(this.draft, worker.stepIndex);
    }
  }

  private appendEntry(entry: LogEntry): void {
    this.log.push(entry);
    checkConflictRetries(this.state, entry);
    for (const change of entry.changes) {
      if (change.kind === 'undo' && !this.state.steps[change.stepIndex]!.undo) {
        checkUndoOrder(this.saga, this.state, change.stepIndex, this.targets);
        const actionWorkers = this.workers.filter(
          ({ node, request, stepIndex, jobCommand }) =>
            node === this.node &&
            !jobCommand &&
            request !== 'undo' &&
            request !== 'webhook' &&
            isInSameUndo(this.saga, this.state, change.stepIndex, stepIndex),
        );
        assert.equal(actionWorkers.length, 0, `step ${change.stepIndex} is undone while an action runs`);
      }
      if (change.kind === 'repair') this.repairedSteps.add(change.stepIndex);
      checkSubsagaOutcome(this.saga, this.state, change, this.targets);
      checkQueryChange(this, change);
      applyEntry(this, { at: entry.at, changes: [change] });
    }
    this.wakeSchedule = computeWakeSchedule(this.draft);
    this.pollTimers.addTimers(entry);
    this.flowControl.applyEntry(entry);
    checkIdleSaga(this.draft);
    checkPauseOnFailure(this.saga, this.state);
    checkConcurrency(this.saga, this.state, this.repairedSteps);
  }
}
