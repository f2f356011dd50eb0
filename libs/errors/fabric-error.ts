import { type ErrorCode, HTTP_STATUS_BY_CODE } from './codes.ts';

/** One validation error in a request. `pointer` is a JSON Pointer into the request body. */
export interface ValidationIssue {
  readonly code: ErrorCode;
  readonly pointer: string;
  readonly detail: string;
  readonly hint?: string;
}

interface ErrorDetails {
  readonly hint?: string;
  readonly pointer?: string;
  readonly issues?: readonly ValidationIssue[];
}

/** A response lists at most this many issues, so validation can stop at this count. */
export const MAX_ISSUES = 100;

/** An error that the API caller can act on. Its text is sent in the response, so it must never contain a secret. */
export class FabricError extends Error {
  readonly status: number;
  readonly hint?: string;
  readonly issues: readonly ValidationIssue[];

  constructor(
    readonly code: ErrorCode,
    detail: string,
    { hint, pointer, issues }: ErrorDetails = {},
  ) {
    super(detail);
    this.status = HTTP_STATUS_BY_CODE[code];
    this.hint = hint;
    this.issues = issues ?? (pointer === undefined ? [] : [{ code, pointer, detail, hint }]);
  }

  /** Returns this error for a request that has the invalid value at the JSON Pointer `prefix`. */
  withPointerPrefix(prefix: string): FabricError {
    const issues = this.issues.map((issue) => ({ ...issue, pointer: prefix + issue.pointer }));
    return new FabricError(this.code, this.message, { hint: this.hint, issues });
  }
}

/**
 * Throws one error that lists the distinct issues, with the code of the first. Does nothing if `allIssues` is empty.
 */
export function throwIfInvalid(allIssues: readonly ValidationIssue[]): void {
  const [firstIssue] = allIssues;
  if (!firstIssue) return;
  const issues = [...new Map(allIssues.map((issue) => [`${issue.pointer} ${issue.detail}`, issue])).values()];
  const detail =
    issues.length === 1 ? firstIssue.detail : `${firstIssue.detail} (${issues.length - 1} more in "errors".)`;
  throw new FabricError(firstIssue.code, detail, { hint: firstIssue.hint, issues: issues.slice(0, MAX_ISSUES) });
}

/** The JSON Pointer (RFC 6901) of a member of the value at `parent`. */
export function appendPointer(parent: string, member: string | number): string {
  const name = String(member);
  const needsEscapes = name.includes('~') || name.includes('/');
  return `${parent}/${needsEscapes ? name.replaceAll('~', '~0').replaceAll('/', '~1') : name}`;
}

/**
 * Returns the message of `error`. Node reports a failed connection to a dual-stack host as an AggregateError with an
 * empty message.
 */
export function getErrorMessage(error: unknown): string {
  if (error instanceof AggregateError && error.message === '') return getErrorMessage(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
