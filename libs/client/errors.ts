import type { Problem } from './api-types.ts';

/**
 * The server's error codes, and two of the client's. `UNREACHABLE`: no complete response arrived. `UNEXPECTED_ANSWER`:
 * the response is not from Kiwi Fabric, for example a proxy's error page.
 */
export type ErrorCode = Problem['code'] | 'UNREACHABLE' | 'UNEXPECTED_ANSWER';

type ErrorFields = Omit<Partial<Problem>, 'code'> & { code: ErrorCode; detail: string };

/** An error response, or a failure to reach the server. Never contains the API key. */
export class KiwiFabricError extends Error {
  override readonly name = 'KiwiFabricError';
  readonly code: ErrorCode;
  /** The HTTP status, if there was a response. */
  readonly status?: number;
  readonly hint?: string;
  /** The validation issues, each with a JSON Pointer into the request. */
  readonly errors: Problem['errors'];
  /**
   * With `column`, the position of a query error: in the query's SQL, or in the SQL of `virtualTable` if that is set.
   */
  readonly line?: number;
  readonly column?: number;
  readonly virtualTable?: string;
  /**
   * Set by calls that submit or wait for a saga. If the server may have received the saga, resubmit it with this id.
   */
  sagaId?: string;

  constructor({ code, detail, errors = [], type: _type, title: _title, ...rest }: ErrorFields) {
    super(detail);
    this.code = code;
    this.errors = errors;
    Object.assign(this, rest);
  }
}
