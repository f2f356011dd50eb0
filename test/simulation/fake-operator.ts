import { FabricError } from '#errors';
import {
  buildGapReports,
  cancelSaga,
  deliverSignal,
  getStepId,
  isConflictRetryRunning,
  repairGap,
  retryConflict,
  type SagaStateMachine,
} from '../../libs/saga/core/index.ts';
import type { SeededRandom } from '../support/seeded-random.ts';
import type { FakeTargets } from './fake-targets.ts';
import { SIGNALS } from './random-saga.ts';
import type { Schedule } from './schedule.ts';

/** Sends what reaches a saga from outside: signals, cancels, repairs and conflict retries. */
export class FakeOperator {
  /** The first body of each signal that was acknowledged. */
  readonly signalBodies = new Map<string, number>();

  constructor(
    private readonly schedule: Schedule,
    private readonly targets: FakeTargets,
    private readonly random: SeededRandom,
  ) {}

  cancelSaga(): void {
    this.commitRejectable((machine) => cancelSaga(machine, 'operator'));
  }

  sendSignal(): void {
    const name = this.random.pickItem(SIGNALS);
    const body = this.schedule.now;
    this.commitRejectable((machine) => deliverSignal(machine, name, body, 'caller'));
    if (this.schedule.state.signals.has(name) && !this.signalBodies.has(name)) this.signalBodies.set(name, body);
  }

  /** Triggers the retry of a conflict, as another saga's undo does. The conflict may already be repaired. */
  retryOneConflict(): boolean {
    const changes = this.schedule.log.flatMap((entry) => entry.changes);
    const stepIndexes = changes.flatMap((change) =>
      change.kind === 'gap' && change.gap.reason === 'conflict' ? [change.stepIndex] : [],
    );
    if (stepIndexes.length === 0) return false;
    this.schedule.commit((machine) => void retryConflict(machine, this.random.pickItem(stepIndexes)));
    return true;
  }

  /** Accepts a gap. That asserts no outcome, so it is valid even while a node that was declared dead still runs. */
  acceptOneGap(): void {
    const gap = this.random.pickItem(
      buildGapReports(this.schedule.saga, this.schedule.state).filter(({ actions }) => actions.includes('accept')),
    );
    if (!gap) return;
    const stepIndex = this.schedule.saga.plan.findIndex(
      (_, index) => getStepId(this.schedule.saga, index) === gap.stepId,
    );
    this.commitRejectable((machine) => repairGap(machine, stepIndex, { action: 'accept', by: 'operator' }));
  }

  /** Repairs a gap with an action that agrees with the step's true effects. */
  repairOneGap(): void {
    const gap = this.random.pickItem(
      buildGapReports(this.schedule.saga, this.schedule.state).filter(({ actions }) => actions.length > 0),
    );
    if (!gap) return;
    const stepIndex = this.schedule.saga.plan.findIndex(
      (_, index) => getStepId(this.schedule.saga, index) === gap.stepId,
    );
    const { applyCount, undoCount } = this.targets.getEffects(stepIndex);
    const wouldUndoTwice = undoCount > 0 && this.schedule.saga.plan[stepIndex]!.source === 'receiptless';
    const incorrectAction = applyCount > 0 ? 'not_applied' : 'applied';
    const action = wouldUndoTwice
      ? 'accept'
      : this.random.pickItem(gap.actions.filter((candidate) => candidate !== incorrectAction));
    if (isConflictRetryRunning(this.schedule.draft, stepIndex)) return;
    this.schedule.commit((machine) => repairGap(machine, stepIndex, { action, by: 'operator' }, { body: 1 }));
  }

  /** Commits a transition that may reject the request with a `FabricError`. */
  private commitRejectable(transition: (machine: SagaStateMachine) => void): void {
    this.schedule.commit((machine) => {
      try {
        transition(machine);
      } catch (error) {
        if (!(error instanceof FabricError)) throw error;
      }
    });
  }
}
