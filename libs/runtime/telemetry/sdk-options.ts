// The trace SDK reads no environment variables, and the package that does depends on gRPC and every exporter.
import { getNumberFromEnv, getStringFromEnv } from '@opentelemetry/core';
import {
  AlwaysOffSampler,
  AlwaysOnSampler,
  type BatchSpanProcessorOptions,
  ParentBasedSampler,
  type Sampler,
  type SpanLimits,
  TraceIdRatioBasedSampler,
} from '@opentelemetry/sdk-trace';

/** An invalid value counts as unset, as the OpenTelemetry specification requires. */
export function readSamplerFromEnv(): Sampler | undefined {
  const ratio = getNumberFromEnv('OTEL_TRACES_SAMPLER_ARG') ?? 1;
  const roots = new Map<string, Sampler>([
    ['always_on', new AlwaysOnSampler()],
    ['always_off', new AlwaysOffSampler()],
    ['traceidratio', new TraceIdRatioBasedSampler(ratio >= 0 && ratio <= 1 ? ratio : 1)],
  ]);
  const name = getStringFromEnv('OTEL_TRACES_SAMPLER') ?? '';
  const rootName = name.replace(/^parentbased_/, '');
  const root = roots.get(rootName);
  return root && name !== rootName ? new ParentBasedSampler({ root }) : root;
}

export function readBatchOptionsFromEnv(): Omit<BatchSpanProcessorOptions, 'exporter'> {
  return {
    scheduledDelayMillis: getNumberFromEnv('OTEL_BSP_SCHEDULE_DELAY'),
    exportTimeoutMillis: getNumberFromEnv('OTEL_BSP_EXPORT_TIMEOUT'),
    maxQueueSize: getNumberFromEnv('OTEL_BSP_MAX_QUEUE_SIZE'),
    maxExportBatchSize: getNumberFromEnv('OTEL_BSP_MAX_EXPORT_BATCH_SIZE'),
  };
}

/** Reads only the attribute limits, because our spans have no events or links. */
export function readSpanLimitsFromEnv(): SpanLimits {
  const readLimit = (limitName: string): number | undefined =>
    getNumberFromEnv(`OTEL_SPAN_ATTRIBUTE_${limitName}_LIMIT`) ?? getNumberFromEnv(`OTEL_ATTRIBUTE_${limitName}_LIMIT`);
  return { attributeCountLimit: readLimit('COUNT'), attributeValueLengthLimit: readLimit('VALUE_LENGTH') };
}
