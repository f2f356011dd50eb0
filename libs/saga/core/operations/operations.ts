import type { JsonObject } from '#json';
import type { OperationName, Step, StepByName } from '../model/request.ts';
import { computeOperation } from './compute/compute-operation.ts';
import { deleteOperation } from './delete/delete-operation.ts';
import { executeOperation } from './execute/execute-operation.ts';
import { failOperation } from './fail/fail-operation.ts';
import { insertOperation } from './insert/insert-operation.ts';
import { queryOperation } from './query/query-operation.ts';
import { jobOperation } from './queue/job-operation.ts';
import { publishOperation } from './queue/publish-operation.ts';
import { rawsqlOperation } from './rawsql/rawsql-operation.ts';
import { restcallOperation } from './restcall/restcall-operation.ts';
import type { StepOperation } from './step-operation.ts';
import { subsagaOperation } from './subsaga/subsaga-operation.ts';
import { updateOperation } from './update/update-operation.ts';
import { upsertOperation } from './upsert/upsert-operation.ts';
import { waitOperation } from './wait/wait-operation.ts';

export const OPERATIONS = {
  insert: insertOperation,
  update: updateOperation,
  upsert: upsertOperation,
  delete: deleteOperation,
  rawsql: rawsqlOperation,
  execute: executeOperation,
  restcall: restcallOperation,
  job: jobOperation,
  publish: publishOperation,
  query: queryOperation,
  wait: waitOperation,
  compute: computeOperation,
  fail: failOperation,
  subsaga: subsagaOperation,
} satisfies { [Name in OperationName]: StepOperation<StepByName[Name]> };

/** The operations that need an executor: all that are not a `LocalOperation`. */
export type RemoteOperationName = {
  [Name in OperationName]: (typeof OPERATIONS)[Name] extends { runLocally: unknown } ? never : Name;
}[OperationName];

export function getOperation(step: Step): StepOperation {
  return OPERATIONS[step.operation];
}

/** Returns the name of the signal that `step` waits for, if it waits for one. */
export function getSignalName(step: Step): string | undefined {
  return getOperation(step).getSignalName?.(step);
}

/** Returns what is stored instead of an `output` of `step` that exceeds the saga's output budget. */
export function truncateStepOutput(step: Step, output: JsonObject): JsonObject {
  return getOperation(step).truncateOutput(output);
}
