import type { Command } from '#connector';
import type { Step } from '../../model/request.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import type { StepOperation } from '../step-operation.ts';
import { getPlannedTarget, type WriteTarget } from './write-target.ts';

/** An operation whose action and compensation are commands for the `Writer` of a source. */
export interface DatabaseOperation<S extends Step> extends StepOperation<S> {
  buildActionCommand(step: S, resolver: ReferenceResolver, target: WriteTarget): Command;
  /** Returns undefined if the step specifies no compensation. `hasChangedRows` describes its action. */
  buildUndoCommand(
    step: S,
    resolver: ReferenceResolver,
    target: WriteTarget,
    hasChangedRows: boolean,
  ): Command | undefined;
}

export const ROW_OUTPUT_FIELDS = ['rowCount', 'rows', 'row'];

/** The members that database operations share, unless they override them. */
export const DATABASE_DEFAULTS = {
  secretFields: [],
  outputFields: ROW_OUTPUT_FIELDS,

  validateUndo(this: Pick<DatabaseOperation<Step>, 'buildUndoCommand'>, step, plannedStep, resolver, catalog) {
    const target = getPlannedTarget(plannedStep, catalog);
    if (target) this.buildUndoCommand(step, resolver, target, true);
  },

  hasNoEffect: ({ isReadOnly }) => isReadOnly === true,
  describeTarget: (_step, { table, source }) => table ?? source!,

  describeGap(_step, gap, { state, stepIndex }) {
    const { output } = state.steps[stepIndex]!.action;
    return gap.details ?? (output ? { output } : {});
  },

  truncateOutput: ({ rowCount }) => ({ rowCount: rowCount!, rows: [], truncated: true }),
} satisfies Partial<StepOperation>;
