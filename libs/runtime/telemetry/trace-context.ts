import type { IncomingHttpHeaders } from 'node:http';

/** W3C Trace Context. It is both stored with a saga and sent as headers. */
export type TraceContext = { readonly traceparent: string; readonly tracestate?: string };

export interface Span {
  /** The parent context for children of this span. */
  readonly context: TraceContext;
  end(attributes?: Record<string, string | number>, hasFailed?: boolean): void;
}

const TRACEPARENT_PATTERN = /^00-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}$/;
const MAX_TRACESTATE_LENGTH = 512;

/**
 * Returns the valid trace context in a request's headers. With tracing disabled, a node forwards it unchanged, so that
 * the caller's trace stays connected.
 */
export function parseTraceContext({ traceparent, tracestate }: IncomingHttpHeaders): TraceContext | undefined {
  if (typeof traceparent !== 'string' || !TRACEPARENT_PATTERN.test(traceparent)) return undefined;
  return typeof tracestate === 'string' && tracestate.length <= MAX_TRACESTATE_LENGTH
    ? { traceparent, tracestate }
    : { traceparent };
}
