import { type ErrorCode, FabricError } from '#errors';

/** A position in SQL text. `line` and `column` are 1-based. */
export interface Position {
  readonly line: number;
  readonly column: number;
  /** Set when the position is in the SQL of a virtual table. */
  readonly virtualTable?: string;
}

/** An error in a statement, with its position in the SQL text. */
export class SqlError extends FabricError {
  constructor(
    code: ErrorCode,
    detail: string,
    hint: string,
    readonly position: Position,
  ) {
    const virtualTableSuffix =
      position.virtualTable === undefined ? '' : ` of virtual table "${position.virtualTable}"`;
    super(code, `Line ${position.line}, column ${position.column}${virtualTableSuffix}: ${detail}`, { hint });
  }
}

/** Thrown by code that does not know the position in the SQL text. `runAtPosition` converts it to a `SqlError`. */
class UnlocatedError extends FabricError {
  declare readonly hint: string;
}

export function throwQueryError(code: ErrorCode, detail: string, hint: string): never {
  throw new UnlocatedError(code, detail, { hint });
}

export function throwInvalidQuery(detail: string, hint: string): never {
  throwQueryError('INVALID_QUERY', detail, hint);
}

export function throwUnsupportedFeature(feature: string, hint: string): never {
  throwQueryError('UNSUPPORTED', `${feature} is not supported.`, hint);
}

/** Runs `action`, and rethrows an error that has no position yet as a `SqlError` at `position`. */
export function runAtPosition<T>(position: Position, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof UnlocatedError ? new SqlError(error.code, error.message, error.hint, position) : error;
  }
}
