import { OPERATIONS, type RemoteOperationName, type Step, type StepByName } from '../../core/index.ts';
import { createDatabaseExecutor } from './database-executor.ts';
import { httpExecutor } from './http-executor.ts';
import { queryExecutor } from './query-executor.ts';
import { jobExecutor, publishExecutor } from './queue-executors.ts';
import type { StepExecutor } from './step-executor.ts';

export const EXECUTORS: { [Name in RemoteOperationName]: StepExecutor<StepByName[Name]> } = {
  insert: createDatabaseExecutor(OPERATIONS.insert),
  update: createDatabaseExecutor(OPERATIONS.update),
  upsert: createDatabaseExecutor(OPERATIONS.upsert),
  delete: createDatabaseExecutor(OPERATIONS.delete),
  rawsql: createDatabaseExecutor(OPERATIONS.rawsql),
  execute: createDatabaseExecutor(OPERATIONS.execute),
  restcall: httpExecutor,
  job: jobExecutor,
  publish: publishExecutor,
  query: queryExecutor,
};

/** Returns undefined for a local operation, which the state machine runs without claiming its task. */
export function getExecutor(step: Step): StepExecutor | undefined {
  return EXECUTORS[step.operation as RemoteOperationName];
}
