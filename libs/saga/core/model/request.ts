import type { ResponseConditions } from '#connector';
import type { Json, JsonObject } from '#json';
import type { Labels } from './labels.ts';

/** A submitted saga that has passed DTO validation. api/dto documents its fields and those of the steps. */
export interface SagaRequest {
  readonly sagaId?: string;
  readonly name?: string;
  readonly labels?: Labels;
  readonly timeoutMs?: number;
  readonly startAt?: string;
  readonly locks?: Json[];
  readonly lockTimeoutMs?: number;
  readonly onFailure?: 'compensate' | 'pause';
  readonly webhookUrl?: string;
  readonly webhookRetry?: RetryPolicy;
  readonly sensitive?: readonly string[];
  readonly retentionDays?: number;
  readonly parameters?: JsonObject;
  readonly steps: readonly Step[];
  readonly output?: Json;
}

export interface RetryPolicy {
  readonly attempts?: number;
  readonly backoffMs?: number;
}

export interface PollPolicy {
  /** An expression that reads `response`. */
  readonly until: string;
  readonly intervalMs: number;
  readonly timeoutMs: number;
}

export type ExpectedRows = number | { readonly min?: number; readonly max?: number };

interface StepBase {
  readonly id: string;
  readonly dependsOn?: readonly string[];
  readonly when?: JsonObject | string;
  readonly forEach?: Json;
  readonly concurrency?: number;
  readonly optional?: boolean;
  readonly pivot?: boolean;
  readonly parameters?: JsonObject;
  readonly retry?: RetryPolicy;
  readonly compensationRetry?: RetryPolicy;
  readonly timeoutMs?: number;
  readonly compensation?: 'none';
  readonly dataSource?: string;
  readonly table?: string;
}

export interface SqlCompensatedStep extends StepBase {
  readonly expectRows?: ExpectedRows;
  readonly compensationSql?: string;
  readonly compensationExpectRows?: ExpectedRows;
}

export interface InsertStep extends SqlCompensatedStep {
  readonly operation: 'insert';
  readonly table: string;
  readonly payload: Json;
}

export interface UpdateStep extends SqlCompensatedStep {
  readonly operation: 'update';
  readonly table: string;
  readonly setClauses: JsonObject;
  readonly filter: JsonObject;
}

export interface UpsertStep extends SqlCompensatedStep {
  readonly operation: 'upsert';
  readonly table: string;
  readonly payload: Json;
  readonly conflictColumns?: readonly string[];
  readonly setClauses?: JsonObject;
}

export interface DeleteStep extends SqlCompensatedStep {
  readonly operation: 'delete';
  readonly table: string;
  readonly filter: JsonObject;
}

export interface SqlStep extends SqlCompensatedStep {
  readonly operation: 'rawsql';
  readonly actionSql: string;
}

export interface ProcedureStep extends StepBase {
  readonly operation: 'execute';
  readonly table: string;
  readonly spParameters?: JsonObject;
  readonly compensationTable?: string;
  readonly compensationSpParameters?: JsonObject;
}

export interface HttpStep extends StepBase, ResponseConditions {
  readonly operation: 'restcall';
  readonly actionUrl: string;
  readonly actionMethod?: string;
  readonly actionHeaders?: JsonObject;
  readonly actionBody?: Json;
  readonly payload?: Json;
  readonly compensationUrl?: string;
  readonly compensationMethod?: string;
  readonly compensationHeaders?: JsonObject;
  readonly compensationBody?: Json;
  readonly idempotent?: boolean;
  readonly rejectsLateRequests?: boolean;
  readonly poll?: PollPolicy;
}

export interface JobStep extends StepBase {
  readonly operation: 'job';
  readonly queue: string;
  readonly jobName: string;
  readonly data?: Json;
  readonly compensationJobName?: string;
  readonly compensationData?: Json;
  readonly idempotent?: boolean;
}

export interface PublishStep extends StepBase {
  readonly operation: 'publish';
  readonly queue?: string;
  readonly exchange?: string;
  readonly routingKey?: string | JsonObject;
  readonly data?: Json;
  readonly headers?: JsonObject;
  readonly compensationData?: Json;
  readonly idempotent?: boolean;
}

export interface ComputeStep extends StepBase {
  readonly operation: 'compute';
  readonly value: Json;
}

export interface FailStep extends StepBase {
  readonly operation: 'fail';
  readonly message: string | JsonObject;
}

/** An object in one of the time fields is a reference or an expression. */
export interface QueryStep extends StepBase {
  readonly operation: 'query';
  readonly sql: string;
  readonly expectRows?: ExpectedRows;
  readonly poll?: PollPolicy;
}

export interface WaitStep extends Omit<StepBase, 'timeoutMs'> {
  readonly operation: 'wait';
  readonly signal?: string;
  readonly timeoutMs?: number | JsonObject;
  readonly durationMs?: number | JsonObject;
  readonly until?: string | JsonObject;
}

/** The steps of a subsaga, and its `output`. Their references see only these steps and the subsaga's `parameters`. */
export interface ChildSaga {
  readonly steps: readonly Step[];
  readonly output?: Json;
}

export interface SubsagaStep extends StepBase, Partial<ChildSaga> {
  readonly operation: 'subsaga';
  readonly definition?: string;
  readonly version?: number;
  /** The server's copy of `definition`, made at submission. */
  readonly resolvedDefinition?: ChildSaga & {
    readonly version: number;
    readonly parameterSchema?: JsonObject;
    readonly sensitive?: readonly string[];
  };
}

/** Returns the steps that `step` contains, if it is a subsaga. Accepts a malformed step. */
export function getChildSaga(step: Step): ChildSaga | undefined {
  const subsaga = step as SubsagaStep;
  return subsaga.resolvedDefinition ?? (Array.isArray(subsaga.steps) ? (subsaga as ChildSaga) : undefined);
}

/** Returns `step`, which is a subsaga, with `steps` in place of its own. */
export function withChildSteps(step: Step, steps: readonly Step[]): Step {
  const { resolvedDefinition } = step as SubsagaStep;
  return Object.assign(
    {},
    step,
    resolvedDefinition ? { resolvedDefinition: { ...resolvedDefinition, steps } } : { steps },
  );
}

/** Each member needs a row in `OPERATIONS`, in the table of step DTOs and, unless it runs locally, in `EXECUTORS`. */
export type Step =
  | InsertStep
  | UpdateStep
  | UpsertStep
  | DeleteStep
  | SqlStep
  | ProcedureStep
  | HttpStep
  | JobStep
  | PublishStep
  | QueryStep
  | WaitStep
  | ComputeStep
  | SubsagaStep
  | FailStep;

export type OperationName = Step['operation'];
export type StepByName = { [Member in Step as Member['operation']]: Member };
