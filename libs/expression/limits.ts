import { throwLimitExceeded } from './errors.ts';

export const MAX_EXPRESSION_LENGTH = 4096;
export const MAX_SYNTAX_NODES = 1000;
export const MAX_SYNTAX_DEPTH = 64;
/** The number of digits on each side of the decimal point. It covers the range of a double. */
export const MAX_DIGITS = 400;
export const MAX_RESULT_LENGTH = 4 * 1024 * 1024;
export const MAX_RESULT_DEPTH = 64;
/** One unit is about the cost of evaluating one syntax node. */
export const MAX_WORK_UNITS = 500_000;

const CHARACTERS_PER_UNIT = 8;

/** Bounds evaluation by counting work, not time, so that an expression has the same result on every node and retry. */
export class WorkBudget {
  usedUnits = 0;

  /** Call it before the work, whenever the amount is known. */
  charge(units: number): void {
    this.usedUnits += units;
    if (this.usedUnits > MAX_WORK_UNITS) throwLimitExceeded(`Evaluation exceeds ${MAX_WORK_UNITS} units of work.`);
  }

  chargeCharacters(characterCount: number): void {
    this.charge(Math.ceil(characterCount / CHARACTERS_PER_UNIT));
  }
}
