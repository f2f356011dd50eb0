import { type ErrorCode, FabricError } from '#errors';

/** An invalid or failed expression. Its message gives a position, and quotes no operand, which may be a secret. */
export class ExpressionError extends FabricError {
  constructor(code: ErrorCode, detail: string, text: string, offset: number, hint?: string) {
    super(code, appendPosition(detail, text, offset), { hint });
  }
}

/** Returns the sentence `detail` with the line and column of `offset` in `text`, both counted from 1. */
export function appendPosition(detail: string, text: string, offset: number): string {
  const lines = text.slice(0, offset).split('\n');
  return `${detail.replace(/\.$/, '')} (line ${lines.length}, column ${lines.at(-1)!.length + 1} of the expression).`;
}

/**
 * What an operator, a function or a `VariableReader` throws. It becomes an `ExpressionError`. It is not an `Error`,
 * because `||`, `&&`, `all` and `exists` can discard one in each iteration, and a stack trace would dominate their
 * cost.
 */
export class Failure {
  constructor(
    readonly detail: string,
    readonly code: ErrorCode,
    /** Set by the innermost node that the failure passes. */
    public offset?: number,
    readonly hint?: string,
  ) {}
}

export function throwFailure(detail: string, offset?: number, hint?: string): never {
  throw new Failure(detail, 'INVALID_EXPRESSION', offset, hint);
}

/** No operator discards this failure. */
export function throwLimitExceeded(detail: string): never {
  throw new Failure(detail, 'LIMIT_EXCEEDED');
}
