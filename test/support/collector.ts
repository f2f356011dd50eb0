import { startService } from './service.ts';

/** Starts an OTLP/HTTP collector that records the spans it receives. */
export async function startCollector() {
  const service = await startService();
  const toAttributeRecord = (attributes: any[]) =>
    Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
  return {
    settings: {
      OTEL_EXPORTER_OTLP_ENDPOINT: service.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_BSP_SCHEDULE_DELAY: '20',
    },
    calls: service.calls,
    listSpans: (): any[] =>
      service.calls
        .filter(({ headers }) => headers['content-type'] === 'application/json')
        .flatMap(({ body }) => JSON.parse(body).resourceSpans)
        .flatMap(({ resource, scopeSpans }) =>
          scopeSpans[0].spans.map((span: any) => ({
            ...span,
            attributes: toAttributeRecord(span.attributes),
            service: toAttributeRecord(resource.attributes)['service.name'],
          })),
        ),
    close: () => service.close(),
  };
}
