import type { FastifyInstance } from 'fastify';
import type { Logger, Settings } from '#runtime';
import type { Span } from './trace-context.ts';
import type { Tracer } from './tracer.ts';

declare module 'fastify' {
  interface FastifyRequest {
    /** Present if tracing is enabled. */
    span?: Span;
  }
}

/** Holds the tracer if an exporter is configured. If none is, OpenTelemetry's SDK is not even loaded. */
export class Tracing {
  constructor(readonly tracer?: Tracer) {}

  /** Creates a span for each API request. Its name is the route pattern, because a path may contain user data. */
  traceRequests(fastify: FastifyInstance): void {
    const { tracer } = this;
    if (!tracer) return;
    fastify.decorateRequest('span', undefined);
    fastify.addHook('onRequest', (request, { raw: response }, done) => {
      const { method, headers, routeOptions } = request;
      if (routeOptions.url?.startsWith('/api/')) {
        const attributes = { 'http.request.method': method, 'http.route': routeOptions.url };
        const span = (request.span = tracer.startSpan(`${method} ${routeOptions.url}`, 'SERVER', headers, attributes));
        response.once('close', () => {
          const { headersSent, statusCode } = response;
          span.end(headersSent ? { 'http.response.status_code': statusCode } : {}, statusCode >= 500);
        });
      }
      done();
    });
  }
}

export async function startTracing(settings: Settings, log: Logger): Promise<Tracing> {
  if (!settings.tracesProtocol) return new Tracing();
  const { startTracer } = await import('./tracer.ts');
  return new Tracing(await startTracer(settings.tracesProtocol, log));
}
