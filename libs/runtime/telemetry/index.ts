export { Metrics, type GaugeSample } from './metrics.ts';
export { type Span, type TraceContext, parseTraceContext } from './trace-context.ts';
export { startTracing, Tracing } from './tracing.ts';
