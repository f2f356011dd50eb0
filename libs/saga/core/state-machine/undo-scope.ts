import type { UndoOrder } from './undo-order.ts';

/** The counts of the steps in one optional subsaga, at any depth. They mirror those of `SagaStateMachine`. */
export class UndoScope {
  inFlightActionCount = 0;
  inFlightUndoCount = 0;
  awaitingUndoCount = 0;
  openGapCount = 0;
  undoOrder?: UndoOrder;
}
