import {
  type Attributes,
  defaultTextMapGetter,
  defaultTextMapSetter,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { setGlobalErrorHandler, W3CTraceContextPropagator } from '@opentelemetry/core';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { createThrottledErrorLogger, type Logger, type Settings } from '#runtime';
import { readBatchOptionsFromEnv, readSamplerFromEnv, readSpanLimitsFromEnv } from './sdk-options.ts';
import type { Span, TraceContext } from './trace-context.ts';

const SERVICE_NAME = 'kiwi-fabric';
const propagator = new W3CTraceContextPropagator();

/** Creates spans with explicit parents, so no library is patched and no async context is tracked. */
export class Tracer {
  private readonly tracer;

  constructor(
    private readonly provider: TracerProvider,
    private readonly logError: (error: unknown) => void,
  ) {
    this.tracer = provider.getTracer(SERVICE_NAME);
  }

  /** `parent` is a `TraceContext`, or a request's headers. Without a valid one, the span starts a trace. */
  startSpan(
    name: string,
    kind: keyof typeof SpanKind,
    parent: object | undefined,
    attributes: Attributes,
    startTime?: number,
  ): Span {
    const parentContext = propagator.extract(ROOT_CONTEXT, parent, defaultTextMapGetter);
    const span = this.tracer.startSpan(name, { kind: SpanKind[kind], attributes, startTime }, parentContext);
    const context = {} as TraceContext;
    propagator.inject(trace.setSpan(ROOT_CONTEXT, span), context, defaultTextMapSetter);
    return {
      context,
      end(endAttributes = {}, hasFailed = false) {
        if (hasFailed) span.setStatus({ code: SpanStatusCode.ERROR });
        span.setAttributes(endAttributes).end();
      },
    };
  }

  /** Exports the buffered spans and shuts down. */
  stop(): Promise<void> {
    return this.provider.shutdown().catch(this.logError);
  }
}

/** The exporter reads the endpoint and headers from its own `OTEL_` variables. */
export async function startTracer(protocol: Settings['tracesProtocol'], log: Logger): Promise<Tracer> {
  const { OTLPTraceExporter } = await (protocol === 'http/json'
    ? import('@opentelemetry/exporter-trace-otlp-http')
    : import('@opentelemetry/exporter-trace-otlp-proto'));
  const logError = createThrottledErrorLogger('Sending traces', log);
  setGlobalErrorHandler(logError);
  const resource = defaultResource()
    .merge(resourceFromAttributes({ 'service.name': SERVICE_NAME }))
    .merge(detectResources({ detectors: [envDetector] }));
  const spanProcessors = [new BatchSpanProcessor({ exporter: new OTLPTraceExporter(), ...readBatchOptionsFromEnv() })];
  const options = { resource, spanProcessors, sampler: readSamplerFromEnv(), spanLimits: readSpanLimitsFromEnv() };
  return new Tracer(new TracerProvider(options), logError);
}
