import type { AttemptContext, AttemptOutcome, UndoRequest } from '#connector';
import type { JsonObject } from '#json';
import { type DatabaseOperation, getPlannedTarget, maskCallbackTokens, type Step } from '../../core/index.ts';
import { type Attempt, createUnregisteredOutcome, getResolutionFailure } from './attempt.ts';
import { computeConflictDigest } from './conflict-digest.ts';
import { filterDetails, hideUnregisteredColumns } from './gap-columns.ts';
import type { StepExecutor } from './step-executor.ts';

/** Exceeds every step index, so that each `idempotencyKeyVersion` of a step has its own receipt. */
const RECEIPT_STEPS_PER_KEY_VERSION = 2 ** 17;

/** Creates the executor that sends the commands of `operation` to the `Writer` of the step's source. */
export function createDatabaseExecutor<S extends Step>(operation: DatabaseOperation<S>): StepExecutor<S> {
  return {
    attemptStep: (step, attempt, { conflictRecorder }) =>
      attempt.task.phase === 'undo'
        ? conflictRecorder.attemptUndo(attempt, () => sendCommand(operation, step, attempt))
        : sendCommand(operation, step, attempt),
  };
}

function sendCommand<S extends Step>(
  operation: DatabaseOperation<S>,
  step: S,
  attempt: Attempt,
): AttemptOutcome | Promise<AttemptOutcome> {
  const { saga, task, stepState, resolver, snapshot } = attempt;
  const { action } = stepState;
  const plannedStep = saga.plan[task.stepIndex]!;
  const target = getPlannedTarget(plannedStep, snapshot);
  if (!target) return createUnregisteredOutcome(plannedStep.table ?? plannedStep.source);
  const { writer } = target;
  const context: AttemptContext = {
    saga: saga.id,
    step: task.stepIndex + (action.idempotencyKeyVersion ?? 0) * RECEIPT_STEPS_PER_KEY_VERSION,
    timeoutMs: attempt.timeoutMs,
    trace: attempt.trace,
    allocateCommitOrder: attempt.allocateCommitOrder,
    rowCoordinator: attempt.rowCoordinator,
  };

  if (task.phase === 'action') {
    if (action.isResolvingInDoubt) return writer.resolveInDoubtWrite(context);
    const command = operation.buildActionCommand(step, resolver, target);
    return getResolutionFailure(resolver) ?? writer.write(command, context);
  }
  const { isForced = false, confirmedConflicts, isOutOfOrder } = stepState.undo!;
  const undo: UndoRequest = {
    command: operation.buildUndoCommand(step, resolver, target, action.output?.rowCount !== 0),
    undoData: action.undoData,
    force: isForced,
    isConflictConfirmed:
      confirmedConflicts && ((details) => confirmedConflicts.includes(computeGapDigest(details, attempt))),
    isOutOfOrder,
    isSagaUnfinished: attempt.isSagaUnfinished,
  };
  return (
    getResolutionFailure(resolver) ??
    writer.undo(undo, context).then((outcome) => hideUnregisteredColumns(outcome, attempt))
  );
}

/** Returns the digest of a driver's `details` as a gap stores them: without unregistered columns and callback tokens. */
function computeGapDigest(details: JsonObject, attempt: Attempt): string {
  const { callbacks } = attempt.saga;
  const visibleDetails = filterDetails(details, attempt);
  return computeConflictDigest(callbacks ? maskCallbackTokens(visibleDetails, callbacks) : visibleDetails);
}
