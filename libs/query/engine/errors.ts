import { isNativeError } from 'node:util/types';
import { FabricError } from '#errors';

/** An error that DuckDB raised. */
export class EngineError extends Error {
  private constructor(
    message: string,
    /** DuckDB's error class, such as `Conversion`. */
    readonly kind: string,
    /** The message without the emitted SQL that DuckDB appends. */
    readonly reason: string,
  ) {
    super(message);
  }

  /** Wraps a DuckDB error, and returns any other `error` unchanged. */
  static from(error: unknown): unknown {
    if (!isNativeError(error)) return error;
    // The client adds this prefix to a parser error when the result is streamed.
    const message = error.message.replace(/^Failed to extract statements: /, '');
    const [, kind, reason] = /^([\w ]+?) Error: (.*?)(?:\n\n|$)/s.exec(message) ?? [];
    return kind === undefined ? error : new EngineError(error.message, kind, reason!);
  }

  /** Returns the error for the API caller, or undefined if the cause is not the statement, its data or a limit. */
  toFabricError(): FabricError | undefined {
    const { kind, reason } = this;
    if (kind === 'Out of Memory')
      return reason.includes('max_temp_directory_size') ? createDiskLimitError() : createMemoryLimitError();
    if (['Binder', 'Parser', 'Not implemented', 'Mismatch Type'].includes(kind)) {
      return new FabricError('UNSUPPORTED', `The engine cannot run this statement: ${reason}`, {
        hint: 'Try a join in place of a correlated subquery, or fewer levels of nesting.',
      });
    }
    if (!['Conversion', 'Out of Range', 'Invalid Input', 'Divide by Zero', 'Decimal'].includes(kind)) return undefined;
    const replacement = MESSAGE_REPLACEMENTS.find(([pattern]) => pattern.test(reason));
    if (replacement) return new FabricError('QUERY_FAILED', replacement[1], { hint: replacement[2] });
    const hint = /overflow|out of range/i.test(reason)
      ? 'CAST the operands to a wider type, such as bigint.'
      : kind === 'Conversion'
        ? 'TRY_CAST and TRY_CONVERT return NULL for a value that does not convert.'
        : undefined;
    return new FabricError('QUERY_FAILED', reason.replace(/ when casting from source column \w+/, ''), { hint });
  }
}

/** DuckDB's messages for these errors recommend settings that an API caller cannot change. */
const MESSAGE_REPLACEMENTS: readonly (readonly [pattern: RegExp, detail: string, hint: string])[] = [
  [/^Division by zero/, 'Division by zero.', 'NULLIF(divisor, 0) makes the result NULL.'],
  [/^More than one row returned/, 'A scalar subquery returned more than one row.', 'Use TOP 1, or IN.'],
];

export function createDiskLimitError(): FabricError {
  return new FabricError('LIMIT_EXCEEDED', 'The query needs more disk space than the limit.', {
    hint: 'Select fewer rows or columns. The setting KIWI_QUERY_DISK_BYTES raises the limit.',
  });
}

function createMemoryLimitError(): FabricError {
  return new FabricError('LIMIT_EXCEEDED', 'The query needs more memory than the limit, which queries share.', {
    hint: 'Select fewer rows or columns. The setting KIWI_QUERY_MEMORY_BYTES raises the limit.',
  });
}
