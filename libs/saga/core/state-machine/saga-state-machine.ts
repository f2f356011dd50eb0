import { applyChange } from '../model/apply.ts';
import { isExpansion } from '../model/expansion.ts';
import { computeDependents } from '../model/graph.ts';
import { type PlannedSaga, hasDelayedStart, getStep, isAwaitingLocks } from '../model/saga.ts';
import {
  type StateChange,
  type StepChange,
  isAwaitingJob,
  isAwaitingUndo,
  isDependencySatisfied,
  isTaskTerminal,
  hasBlockingGap,
  isSuspended,
  type SagaState,
  type Task,
  getTask,
  type TaskName,
} from '../model/state.ts';
import { findAbortedScope, listAncestorSteps, listDescendantSteps } from '../model/step-tree.ts';
import { UndoOrder } from './undo-order.ts';
import { UndoScope } from './undo-scope.ts';

/** A task with its fencing token at the time that it became ready, or was claimed. */
export interface TaskRef extends TaskName {
  readonly fencingToken: number;
}

/** A task that needs a job. */
export interface ReadyTask extends TaskRef {
  readonly notBefore?: number;
}

/** The progress of the items of one `forEach` step. */
interface ItemCounts {
  endedCount: number;
  /** Includes the undos of the steps in its items. */
  inFlightUndoCount: number;
}

/** A cancel or a repair. Its audit entry commits with the changes that it made. */
export interface OperatorAction {
  readonly action: 'saga_cancelled' | 'saga_repaired';
  /** The name of the API key that requested it. */
  readonly by: string;
  /** The `sagaId`. */
  readonly target: string;
  readonly details?: Readonly<Record<string, string | undefined>>;
}

/**
 * A working copy of a saga's state. It collects the changes that transitions record, and maintains the counts that make
 * the cost of a transition independent of the saga's size. It is discarded and rebuilt when another node commits to the
 * saga first.
 */
export class SagaStateMachine {
  readonly state: SagaState;
  /** The time of the current transition, in milliseconds since the epoch. */
  now = 0;
  /** The steps whose dependents may not run yet. An optional subsaga counts for all of its steps. */
  unfinishedStepCount = 0;
  /** The actions that are running, or are pending with every dependency satisfied and within their `concurrency`. */
  activeActionCount = 0;
  /** The actions that are running, or are pending and in doubt. */
  inFlightActionCount = 0;
  inFlightUndoCount = 0;
  /** The undos in flight that retry a conflict whose gap is still open. */
  conflictRetryCount = 0;
  /** The tasks on hold that are undos, or actions in doubt. */
  heldInFlightCount = 0;
  /** The other actions on hold. */
  heldActionCount = 0;
  undoCount = 0;
  gapCount = 0;
  openGapCount = 0;
  blockingGapCount = 0;
  /** The optional subsagas that have failed, and whose dependents wait for their undo. */
  undoingScopeCount = 0;
  isPastPivot = false;
  /** The steps that are waiting for a signal or a timer. */
  readonly waitingSteps = new Set<number>();
  /** The steps whose action or undo is in extended retry. */
  readonly retryingSteps = new Set<number>();
  /** The steps whose action or undo waits for the result of a job. */
  awaitingJobSteps?: Set<number>;

  /** The subsagas whose steps have all ended, or which are being undone, and that `advanceSubsagas` has yet to visit. */
  changedSubsagas?: Set<number>;

  private scopes?: Map<number, UndoScope>;
  private readonly dependents: number[][];
  private readonly unmetDependencyCounts: number[];
  private readonly itemCountsByParent: ItemCounts[] = [];
  private undoOrder?: UndoOrder;
  private changes: StateChange[] = [];
  private operatorActions?: OperatorAction[];
  private readyTasks: ReadyTask[] = [];

  constructor(
    public saga: PlannedSaga,
    committedState: SagaState,
  ) {
    const steps = [...committedState.steps];
    this.state = { ...committedState, steps };
    this.dependents = computeDependents(saga.plan);
    this.unmetDependencyCounts = saga.plan.map(({ dependencyIndexes }) =>
      dependencyIndexes.reduce(
        (count, dependencyIndex) => count + (isDependencySatisfied(steps[dependencyIndex]!) ? 0 : 1),
        0,
      ),
    );
    for (const stepIndex of steps.keys()) this.updateCounts(stepIndex, 1, stepIndex);
  }

  /** Whether the saga has yet to reach its `startAt`. */
  get isAwaitingStart(): boolean {
    return !this.state.hasStarted && hasDelayedStart(this.saga);
  }

  get isAwaitingLocks(): boolean {
    return isAwaitingLocks(this.saga, this.state);
  }

  /** Whether the step is in an aborted saga, or in an optional subsaga that has failed. */
  isAborted(stepIndex: number): boolean {
    const { saga, state } = this;
    return state.abortReason !== undefined || findAbortedScope(saga.plan, state, stepIndex) !== undefined;
  }

  hasUnmetDependencies(stepIndex: number): boolean {
    return this.unmetDependencyCounts[stepIndex]! > 0;
  }

  /** Returns the counts of the optional subsaga at `scopeIndex`. */
  getScope(scopeIndex: number): UndoScope {
    return (this.scopes ??= new Map()).getOrInsertComputed(scopeIndex, () => new UndoScope());
  }

  getTask(name: TaskName): Task | undefined {
    return getTask(this.state, name);
  }

  /** Whether the task may be claimed. False if it has been claimed or has ended since `ref` was created. */
  isReady(ref: TaskRef): boolean {
    const task = this.getTask(ref);
    if (task?.status !== 'pending' || task.fencingToken !== ref.fencingToken) return false;
    if (ref.phase !== 'webhook' && this.state.steps[ref.stepIndex]!.hold?.phase === ref.phase) return false;
    // An action in doubt is resolved even when the saga is aborted.
    if (ref.phase !== 'action' || task.inDoubtState) return true;
    if (this.isAborted(ref.stepIndex) || this.hasUnmetDependencies(ref.stepIndex) || this.isAwaitingStart) return false;
    return !this.isAwaitingLocks && !this.exceedsItemConcurrency(ref.stepIndex);
  }

  /** Records a task's new state, and marks ready the task or item that may run as a result. */
  setTask({ stepIndex, phase }: TaskName, task: Task): void {
    this.recordChange(
      phase === 'webhook' ? { kind: phase, deliveryIndex: stepIndex, task } : { kind: phase, stepIndex, task },
    );
    if (task.status === 'pending' && !isSuspended(task))
      this.markTaskReady({ stepIndex, phase, fencingToken: task.fencingToken, notBefore: task.notBefore });
    const item = phase === 'action' && isTaskTerminal(task) && this.saga.plan[stepIndex]!.item;
    if (item) this.markItemReady(item.parentIndex, this.getItemStartLimit(item.parentIndex) - 1);
  }

  /** Applies `change` to the working copy, and adds it to the next commit. */
  recordChange(change: StateChange): void {
    this.changes.push(change);
    if (!('stepIndex' in change)) {
      applyChange(this, change, this.now);
      if (isExpansion(change)) this.addContainedSteps(change.parentIndex);
      return;
    }
    const { stepIndex } = change;
    const wasSatisfied = isDependencySatisfied(this.state.steps[stepIndex]!);
    this.updateCounts(stepIndex, -1);
    applyChange(this, change, this.now);
    this.updateCounts(stepIndex, 1);
    this.undoOrder &&= this.updateUndoOrder(this.undoOrder, change);
    const { plan } = this.saga;
    for (let index = plan[stepIndex]!.scopeIndex; index !== undefined; index = plan[index]!.scopeIndex) {
      const scope = this.getScope(index);
      scope.undoOrder &&= this.updateUndoOrder(scope.undoOrder, change);
    }
    if (!wasSatisfied && isDependencySatisfied(this.state.steps[stepIndex]!)) this.markDependentsReady(stepIndex);
  }

  /** Returns the next step whose undo may begin. The caller must queue the undo, mark it finished, or record a gap. */
  takeNextStepToUndo(): number | undefined {
    this.undoOrder ??= this.createUndoOrder([...this.state.steps.keys()]);
    return this.undoOrder.takeNextStep(this.inFlightUndoCount === 0);
  }

  /** Like `takeNextStepToUndo`, for the steps in the optional subsaga at `scopeIndex`. */
  takeNextScopedStepToUndo(scopeIndex: number): number | undefined {
    const scope = this.getScope(scopeIndex);
    scope.undoOrder ??= this.createUndoOrder(listDescendantSteps(this.saga, scopeIndex));
    return scope.undoOrder.takeNextStep(scope.inFlightUndoCount === 0);
  }

  /** Returns the changes recorded since the previous call. */
  takeChanges(): StateChange[] {
    return this.changes.splice(0);
  }

  /** Runs `transition` and, if it changes the state, records `operatorAction` as the cause. */
  runOperatorAction<Result>(
    operatorAction: Omit<OperatorAction, 'target'>,
    transition: (machine: this) => Result,
  ): Result {
    const changeCount = this.changes.length;
    const result = transition(this);
    if (this.changes.length === changeCount) return result;
    const { sagaId, team } = this.saga;
    const details = team === undefined ? operatorAction.details : { team, ...operatorAction.details };
    (this.operatorActions ??= []).push({ ...operatorAction, target: sagaId, details });
    return result;
  }

  /** Returns the operator actions recorded since the previous call, or undefined if there are none. */
  takeOperatorActions(): OperatorAction[] | undefined {
    const { operatorActions } = this;
    this.operatorActions = undefined;
    return operatorActions;
  }

  /** Records that `task` needs a job. */
  markTaskReady(task: ReadyTask): void {
    this.readyTasks.push(task);
  }

  /** Returns the tasks that were marked ready since the previous call, and are still ready. */
  takeReadyTasks(): ReadyTask[] {
    return this.readyTasks.splice(0).filter((task) => this.isReady(task));
  }

  private createUndoOrder(stepIndexes: readonly number[]): UndoOrder {
    const isBelowConcurrency = (parentIndex: number): boolean =>
      this.getItemCounts(parentIndex).inFlightUndoCount < this.getConcurrency(parentIndex);
    return new UndoOrder(this.saga.plan, this.state.steps, stepIndexes, isBelowConcurrency);
  }

  /** Returns undefined if `change` makes `undoOrder` obsolete. */
  private updateUndoOrder(undoOrder: UndoOrder, change: StepChange): UndoOrder | undefined {
    const { kind, stepIndex } = change;
    if (kind === 'action' || kind === 'repair') return undefined;
    if (kind === 'undo_finished') undoOrder.releaseDependencies(stepIndex);
    else if (kind === 'undo' && isTaskTerminal(change.task)) undoOrder.releaseConcurrency(stepIndex);
    else if (kind === 'gap' && hasBlockingGap(this.state.steps[stepIndex]!)) undoOrder.blockStep(stepIndex);
    return undoOrder;
  }

  private markSubsagaChanged(stepIndex: number): void {
    (this.changedSubsagas ??= new Set()).add(stepIndex);
  }

  private markDependentsReady(stepIndex: number): void {
    for (const dependentIndex of this.dependents[stepIndex]!) {
      if (--this.unmetDependencyCounts[dependentIndex]! > 0) continue;
      const { action } = this.state.steps[dependentIndex]!;
      if (action.status === 'pending') {
        this.activeActionCount++;
        this.markTaskReady({ stepIndex: dependentIndex, phase: 'action', fencingToken: 0 });
      } else if (this.saga.plan[dependentIndex]!.children) {
        this.markSubsagaChanged(dependentIndex);
      } else if (action.status === 'waiting') {
        // A `forEach` step ends with its last item.
        this.recordChange({
          kind: 'action',
          stepIndex: dependentIndex,
          task: { ...action, status: 'succeeded', endedAt: this.now },
        });
      }
    }
  }

  private addContainedSteps(parentIndex: number): void {
    const { plan } = this.saga;
    const { items, children } = plan[parentIndex]!;
    const { firstIndex, count } = (items ?? children)!;
    this.updateCounts(parentIndex, -1);
    this.unmetDependencyCounts[parentIndex] = count;
    this.updateCounts(parentIndex, 1);
    for (let index = 0; index < count; index++) this.dependents.push([parentIndex]);
    for (let stepIndex = firstIndex; stepIndex < firstIndex + count; stepIndex++) {
      // The dependencies that precede `firstIndex` are those of the parent, which has started.
      const siblingIndexes = items ? [] : plan[stepIndex]!.dependencyIndexes.filter((index) => index >= firstIndex);
      for (const siblingIndex of siblingIndexes) this.dependents[siblingIndex]!.push(stepIndex);
      this.unmetDependencyCounts.push(siblingIndexes.length);
      this.updateCounts(stepIndex, 1);
      if (siblingIndexes.length === 0) this.markTaskReady({ stepIndex, phase: 'action', fencingToken: 0 });
    }
  }

  private markItemReady(parentIndex: number, index: number): void {
    const { firstIndex, count } = this.saga.plan[parentIndex]!.items!;
    if (index < count) this.markTaskReady({ stepIndex: firstIndex + index, phase: 'action', fencingToken: 0 });
  }

  /** Whether the step is an item that the `concurrency` of its `forEach` step does not yet allow to start. */
  private exceedsItemConcurrency(stepIndex: number): boolean {
    const { item } = this.saga.plan[stepIndex]!;
    return item !== undefined && this.isUnstarted(stepIndex) && item.index >= this.getItemStartLimit(item.parentIndex);
  }

  private isUnstarted(stepIndex: number): boolean {
    const { status, attempts } = this.state.steps[stepIndex]!.action;
    return status === 'pending' && attempts === 0;
  }

  /** Counts an item as ended or, with a `sign` of -1, as not ended. That changes whether one other item is throttled. */
  private addEndedItem(parentIndex: number, sign: 1 | -1, countedStepCount: number): void {
    const { firstIndex, count } = this.saga.plan[parentIndex]!.items!;
    const index = this.getItemStartLimit(parentIndex) + Math.min(sign, 0);
    this.getItemCounts(parentIndex).endedCount += sign;
    if (index < count && firstIndex + index < countedStepCount && this.isUnstarted(firstIndex + index))
      this.activeActionCount += sign;
  }

  private getItemCounts(parentIndex: number): ItemCounts {
    return (this.itemCountsByParent[parentIndex] ??= { endedCount: 0, inFlightUndoCount: 0 });
  }

  /** Returns how many items of a `forEach` step may have started, given its `concurrency`. */
  private getItemStartLimit(parentIndex: number): number {
    return this.getItemCounts(parentIndex).endedCount + this.getConcurrency(parentIndex);
  }

  private getConcurrency(parentIndex: number): number {
    return getStep(this.saga, parentIndex).concurrency ?? Infinity;
  }

  /**
   * Adds the step's current state to the counts or, with a `sign` of -1, subtracts it. The counts include only the first
   * `countedStepCount` steps so far.
   */
  private updateCounts(stepIndex: number, sign: 1 | -1, countedStepCount = Infinity): void {
    const stepState = this.state.steps[stepIndex]!;
    const { action, undo, gap, hold } = stepState;
    const { plan } = this.saga;
    const { item, items, child, children, scopeIndex, pivot } = plan[stepIndex]!;
    const isUndoing = undo !== undefined && !isTaskTerminal(undo);
    const isInFlight = action.status === 'running' || (action.status === 'pending' && action.inDoubtState);
    if (!isDependencySatisfied(stepState) && scopeIndex === undefined) this.unfinishedStepCount += sign;
    const canStart =
      action.status === 'pending' && !this.hasUnmetDependencies(stepIndex) && !this.exceedsItemConcurrency(stepIndex);
    if (action.status === 'running' || canStart) this.activeActionCount += sign;
    if (isInFlight) this.inFlightActionCount += sign;
    if (action.status === 'waiting' && !items && !children) this.waitingSteps[sign > 0 ? 'add' : 'delete'](stepIndex);
    const latestTask = undo ?? action;
    if (latestTask.retryingSince !== undefined && !isTaskTerminal(latestTask))
      this.retryingSteps[sign > 0 ? 'add' : 'delete'](stepIndex);
    if (isAwaitingJob(action) || isAwaitingJob(undo))
      (this.awaitingJobSteps ??= new Set())[sign > 0 ? 'add' : 'delete'](stepIndex);
    if (pivot) this.isPastPivot = action.status === 'succeeded';
    if (hold) this[hold.phase === 'undo' || isInFlight ? 'heldInFlightCount' : 'heldActionCount'] += sign;
    if (undo) this.undoCount += sign;
    if (isUndoing) this.inFlightUndoCount += sign;
    if (isUndoing && gap?.reason === 'conflict') this.conflictRetryCount += sign;
    if (gap) this.gapCount += sign;
    if (gap && !gap.accepted) this.openGapCount += sign;
    if (hasBlockingGap(stepState)) this.blockingGapCount += sign;
    if (children) this.markSubsagaChanged(stepIndex);
    if (action.isAborted && action.status === 'waiting') this.undoingScopeCount += sign;
    if (!item && !child) return;
    if (item && isTaskTerminal(action)) this.addEndedItem(item.parentIndex, sign, countedStepCount);
    if (isUndoing) {
      for (const parentIndex of listAncestorSteps(plan, stepIndex))
        if (plan[parentIndex]!.items) this.getItemCounts(parentIndex).inFlightUndoCount += sign;
    }
    for (let index = scopeIndex; index !== undefined; index = plan[index]!.scopeIndex) {
      const scope = this.getScope(index);
      if (isInFlight) scope.inFlightActionCount += sign;
      if (isUndoing) scope.inFlightUndoCount += sign;
      if (isAwaitingUndo(stepState)) scope.awaitingUndoCount += sign;
      if (gap && !gap.accepted) scope.openGapCount += sign;
      this.markSubsagaChanged(index);
    }
  }
}
