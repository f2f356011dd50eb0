export { ExactNumber, parseJson, parseJsonAsWritten } from '#json';
export { type ActivityType, type ConfigBlock, inputsOfBlock, runActivity } from './activities.ts';
export type * from './api-types.ts';
export type { BulkWaitOptions } from './bulk-operations.ts';
export type { Catalog, Saga, Step, TableRow } from './catalog-types.ts';
export {
  type ExportOptions,
  KiwiFabricClient,
  type QueryOptions,
  type ResultFormat,
  type Rows,
  type UpdateOptions,
} from './client.ts';
export { textOfValue, toCsv } from './csv.ts';
export { type ErrorCode, KiwiFabricError } from './errors.ts';
export { formatRowDifference, formatRunName } from './saga-tests.ts';
export { isSettled, type SagaStatus } from './sagas.ts';
export type { Answer, Call, CallOptions, ClientOptions, QueryOf, Route } from './transport.ts';
export { type FileContent, tableNameFor, type TableOptions, type UploadOptions } from './uploads.ts';
export type { Comparison, Filter, Input, Inputs, Json, JsonObject, Reference, SetClauses } from './values.ts';
export { stringifyJson } from './values.ts';
