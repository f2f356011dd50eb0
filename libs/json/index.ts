export { stringifyJsonInChunks } from './chunks.ts';
export { parseInstant } from './instant.ts';
export * from './json.ts';
export { listJsonKeys } from './keys.ts';
export { estimateJsonLength } from './length.ts';
export { forEachNumber, type JsonMetrics, measureJson } from './scan.ts';
