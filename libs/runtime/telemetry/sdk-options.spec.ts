import { readBatchOptionsFromEnv, readSamplerFromEnv, readSpanLimitsFromEnv } from './sdk-options.ts';

afterEach(() => {
  for (const name of Object.keys(process.env)) if (name.startsWith('OTEL_')) delete process.env[name];
});

it.each([
  ['always_off', '', /^AlwaysOffSampler$/],
  ['always_on', '', /^AlwaysOnSampler$/],
  ['traceidratio', '0.25', /^TraceIdRatioBased\{0.25\}$/],
  ['traceidratio', '-3', /^TraceIdRatioBased\{1\}$/],
  ['parentbased_traceidratio', '0', /^ParentBased\{root=TraceIdRatioBased\{0\},/],
  ['parentbased_always_off', '', /^ParentBased\{root=AlwaysOffSampler,/],
  ['sometimes', '', /^undefined$/],
])('reads the sampler %s with the argument "%s"', (name, argument, sampler) => {
  Object.assign(process.env, { OTEL_TRACES_SAMPLER: name, OTEL_TRACES_SAMPLER_ARG: argument });
  expect(String(readSamplerFromEnv())).toMatch(sampler);
});

it("reads batching and limits, and prefers a span's own limit", () => {
  Object.assign(process.env, {
    OTEL_BSP_MAX_QUEUE_SIZE: '9000',
    OTEL_ATTRIBUTE_COUNT_LIMIT: '5',
    OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT: '100',
    OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT: '20',
  });
  expect(readBatchOptionsFromEnv()).toEqual({ maxQueueSize: 9000 });
  expect(readSpanLimitsFromEnv()).toEqual({ attributeCountLimit: 5, attributeValueLengthLimit: 20 });
});
