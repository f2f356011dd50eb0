import { type JsonObject, stringifyJson } from '#json';
import { getDatabaseKey, type PlannedStep } from '../model/saga.ts';
import { isAwaitingUndo, type StepState } from '../model/state.ts';

/** Indexes the table writes of a saga by the rows in their outputs. */
export class RowWriters {
  /** The step indexes for each row, latest commit first. */
  private readonly writersByRowKey = new Map<string, number[]>();

  constructor(
    private readonly plan: readonly PlannedStep[],
    private readonly steps: readonly StepState[],
    stepIndexes: readonly number[],
  ) {
    const writes = stepIndexes.filter(
      (stepIndex) => isAwaitingUndo(steps[stepIndex]!) && this.getCommitOrder(stepIndex) > -Infinity,
    );
    for (const stepIndex of writes.sort((a, b) => this.getCommitOrder(b) - this.getCommitOrder(a))) {
      for (const rowKey of this.listRowKeys(stepIndex)) this.writersByRowKey.getOrInsert(rowKey, []).push(stepIndex);
    }
  }

  /** Yields the steps that wrote a row of `stepIndex` before that step did, and removes them from the index. */
  *takeEarlierWriters(stepIndex: number): Generator<number> {
    for (const rowKey of this.listRowKeys(stepIndex)) {
      const writers = this.writersByRowKey.get(rowKey) ?? [];
      while (writers.length > 0 && this.getCommitOrder(writers.at(-1)!) < this.getCommitOrder(stepIndex))
        yield writers.pop()!;
    }
  }

  private getCommitOrder(stepIndex: number): number {
    return this.steps[stepIndex]!.action.commitOrder ?? -Infinity;
  }

  private listRowKeys(stepIndex: number): string[] {
    const plannedStep = this.plan[stepIndex]!;
    if (!plannedStep.tableAndKeyColumns || this.getCommitOrder(stepIndex) === -Infinity) return [];
    const [table, ...keyColumns] = plannedStep.tableAndKeyColumns;
    const rows = (this.steps[stepIndex]!.action.output?.rows ?? []) as JsonObject[];
    return rows
      .filter((row) => keyColumns.every((column) => column in row))
      .map((row) => stringifyJson([getDatabaseKey(plannedStep), table, ...keyColumns.map((column) => row[column])]));
  }
}
