import { getDatabaseKey, type PlannedStep } from '../model/saga.ts';
import { listAncestorSteps } from '../model/step-tree.ts';
import { RowWriters } from './row-writers.ts';
import { isAwaitingUndo, hasBlockingGap, type StepState } from '../model/state.ts';

/**
 * Decides which steps may be undone. A step waits for the undos of all its dependents. The writes to one database are
 * also undone one at a time, latest commit first, since any two of them may have changed the same row. Writes with the
 * same `commitOrder` share no row, and are undone together. A write that a gap blocks is skipped, and blocks only the
 * earlier writes that are known to share a row with it.
 *
 * It orders only `stepIndexes`: all the steps of a saga, or those of one optional subsaga.
 */
export class UndoOrder {
  /** For each of `stepIndexes`, how many of its dependents still await their undo. */
  private readonly awaitingDependentCounts = new Map<number, number>();
  private readonly blockedSteps = new Set<number>();
  private rowWriters?: RowWriters;
  /** The steps without a `commitOrder` whose dependents have all been undone. */
  private readonly unorderedSteps: number[] = [];
  /** For each `forEach` step, the steps in it whose undo waits only for a `concurrency`. */
  private readonly readyStepsByLoop = new Map<number, number[]>();
  /** The keys of `readyStepsByLoop` that may have a step to undo. */
  private readonly changedLoops = new Set<number>();
  /** For each database, its writes in commit order. */
  private readonly writesByDatabase = new Map<string | undefined, number[]>();

  constructor(
    private readonly plan: readonly PlannedStep[],
    private readonly steps: readonly StepState[],
    private readonly stepIndexes: readonly number[],
    private readonly isBelowConcurrency: (parentIndex: number) => boolean,
  ) {
    for (const stepIndex of stepIndexes) this.awaitingDependentCounts.set(stepIndex, 0);
    const awaitingSteps = stepIndexes.filter((stepIndex) => isAwaitingUndo(steps[stepIndex]!));
    for (const stepIndex of awaitingSteps) {
      for (const dependencyIndex of plan[stepIndex]!.dependencyIndexes) this.addDependentCount(dependencyIndex, 1);
      if (hasBlockingGap(steps[stepIndex]!)) this.blockStep(stepIndex);
    }
    for (const stepIndex of awaitingSteps) {
      const database = getDatabaseKey(plan[stepIndex]!);
      if (this.getCommitOrder(stepIndex) === undefined) this.markUndoReady(stepIndex);
      else if (this.writesByDatabase.has(database)) this.writesByDatabase.get(database)!.push(stepIndex);
      else this.writesByDatabase.set(database, [stepIndex]);
    }
    for (const writes of this.writesByDatabase.values())
      writes.sort((a, b) => this.getCommitOrder(a)! - this.getCommitOrder(b)!);
  }

  /** Returns a step whose undo may begin. `isIdle` means that no undo is in flight. */
  takeNextStep(isIdle: boolean): number | undefined {
    while (this.unorderedSteps.length > 0) {
      const stepIndex = this.unorderedSteps.pop()!;
      if (this.canBeginUndo(stepIndex)) return stepIndex;
    }
    for (const loopIndex of this.changedLoops) {
      const readySteps = this.readyStepsByLoop.get(loopIndex) ?? [];
      while (readySteps.length > 0 && this.isBelowConcurrency(loopIndex)) {
        const stepIndex = readySteps.pop()!;
        if (!this.canBeginUndo(stepIndex)) continue;
        const fullLoopIndex = this.listEnclosingLoops(stepIndex).find((index) => !this.isBelowConcurrency(index));
        if (fullLoopIndex === undefined) return stepIndex;
        this.readyStepsByLoop.getOrInsert(fullLoopIndex, []).push(stepIndex);
      }
      this.changedLoops.delete(loopIndex);
    }
    for (const writes of this.writesByDatabase.values()) {
      while (writes.length > 0 && this.isSkipped(writes.at(-1)!)) writes.pop();
      const stepIndex = this.findLatestWriteToUndo(writes);
      if (stepIndex !== undefined) return stepIndex;
    }
    if (!isIdle) return undefined;
    // After a failover, a source can report commit orders that contradict the dependencies, which take precedence.
    return [...this.writesByDatabase.values()].flat().findLast((stepIndex) => this.canBeginUndo(stepIndex));
  }

  /** Records that the undo of `stepIndex` has finished. */
  releaseDependencies(stepIndex: number): void {
    for (const dependencyIndex of this.plan[stepIndex]!.dependencyIndexes) {
      this.addDependentCount(dependencyIndex, -1);
      if (this.getCommitOrder(dependencyIndex) === undefined) this.markUndoReady(dependencyIndex);
    }
  }

  /** Records that an attempt to undo `stepIndex` no longer counts against any `concurrency`. */
  releaseConcurrency(stepIndex: number): void {
    for (const loopIndex of this.listEnclosingLoops(stepIndex)) this.changedLoops.add(loopIndex);
  }

  /** Blocks the undo of `stepIndex` and, transitively, of its dependencies and the earlier writers of its rows. */
  blockStep(stepIndex: number): void {
    const stepsToBlock = [stepIndex];
    for (const blockedIndex of stepsToBlock) {
      if (this.blockedSteps.has(blockedIndex) || !this.awaitingDependentCounts.has(blockedIndex)) continue;
      this.blockedSteps.add(blockedIndex);
      for (const dependencyIndex of this.plan[blockedIndex]!.dependencyIndexes) stepsToBlock.push(dependencyIndex);
      this.rowWriters ??= new RowWriters(this.plan, this.steps, this.stepIndexes);
      for (const earlierIndex of this.rowWriters.takeEarlierWriters(blockedIndex)) stepsToBlock.push(earlierIndex);
    }
  }

  /** Returns one of the writes with the greatest `commitOrder` whose undo may begin. */
  private findLatestWriteToUndo(writes: readonly number[]): number | undefined {
    const lastIndex = writes.at(-1);
    if (lastIndex === undefined || this.canBeginUndo(lastIndex)) return lastIndex;
    const commitOrder = this.getCommitOrder(lastIndex);
    for (let index = writes.length - 2; index >= 0 && this.getCommitOrder(writes[index]!) === commitOrder; index--) {
      const stepIndex = writes[index]!;
      if (this.canBeginUndo(stepIndex) && this.listEnclosingLoops(stepIndex).every(this.isBelowConcurrency))
        return stepIndex;
    }
    return undefined;
  }

  private addDependentCount(stepIndex: number, increment: 1 | -1): void {
    const count = this.awaitingDependentCounts.get(stepIndex);
    if (count !== undefined) this.awaitingDependentCounts.set(stepIndex, count + increment);
  }

  private markUndoReady(stepIndex: number): void {
    if (this.awaitingDependentCounts.get(stepIndex) !== 0) return;
    const [loopIndex] = this.listEnclosingLoops(stepIndex);
    if (loopIndex === undefined) return void this.unorderedSteps.push(stepIndex);
    this.readyStepsByLoop.getOrInsert(loopIndex, []).push(stepIndex);
    this.changedLoops.add(loopIndex);
  }

  /** Returns the `forEach` steps among `stepIndexes` that contain `stepIndex`, innermost first. */
  private listEnclosingLoops(stepIndex: number): number[] {
    return listAncestorSteps(this.plan, stepIndex).filter(
      (index) => this.plan[index]!.items && this.awaitingDependentCounts.has(index),
    );
  }

  private getCommitOrder(stepIndex: number): number | undefined {
    return this.steps[stepIndex]!.action.commitOrder;
  }

  private isSkipped(stepIndex: number): boolean {
    return this.blockedSteps.has(stepIndex) || !isAwaitingUndo(this.steps[stepIndex]!);
  }

  private canBeginUndo(stepIndex: number): boolean {
    const status = this.steps[stepIndex]!.undo?.status;
    return (
      this.awaitingDependentCounts.get(stepIndex) === 0 &&
      !this.isSkipped(stepIndex) &&
      status !== 'pending' &&
      status !== 'running'
    );
  }
}
