export { appendPosition, ExpressionError, Failure } from './errors.ts';
export type { VariableReader, VariableUse } from './evaluation.ts';
export { compileExpression, type Expression } from './expression.ts';
export { MAX_RESULT_DEPTH, MAX_RESULT_LENGTH, MAX_WORK_UNITS, WorkBudget } from './limits.ts';
export { parseEpochMilliseconds, Timestamp } from './time.ts';
export type { Value } from './values.ts';
