import { applyDecorators } from '@nestjs/common';
import { ApiProperty, refs } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { isJsonObject, type Json, type JsonObject } from '#json';
import {
  Is,
  IsBoolean,
  IsSingleLineString,
  IsArrayOf,
  IsJsonObject,
  IsNested,
  IsNonBlank,
  IsOneOf,
  IsPathSegment,
  IsIntegerInRange,
  isIntegerInRange,
} from '#http/server';
import { type ExpectedRows, MAX_WAIT_MS, OPERATIONS, type Step } from '../../core/index.ts';

const DAY_MS = 24 * 3_600_000;
const HTTP_METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'];

function IsStepId(): PropertyDecorator {
  return Is(
    '1 to 200 letters, digits, spaces, "_" and "-"',
    (id) => typeof id === 'string' && /^[\p{L}\p{M}\p{N} _-]{1,200}$/u.test(id),
  );
}

export function IsAnyJson(): PropertyDecorator {
  const types = ['object', 'array', 'string', 'number', 'boolean'];
  return applyDecorators(
    Is('JSON', () => true),
    ApiProperty({ anyOf: types.map((type) => ({ type })) }),
  );
}

function IsItems(): PropertyDecorator {
  return applyDecorators(
    Is(
      'an array, or a reference such as {"$from": "parameters.lines"}',
      (value) => Array.isArray(value) || isJsonObject(value),
    ),
    ApiProperty({
      oneOf: [
        { type: 'array', items: {} },
        { type: 'object', additionalProperties: true },
      ],
    }),
  );
}

/** Accepts a `type` that passes `isValid`, or an object, which the planner validates. */
function IsScalarOrObject(
  type: 'string' | 'integer',
  expected: string,
  isValid: (value: unknown) => boolean,
): PropertyDecorator {
  return applyDecorators(
    Is(expected, (value) => isValid(value) || isJsonObject(value)),
    ApiProperty({ oneOf: [{ type }, { type: 'object', additionalProperties: true }] }),
  );
}

function IsTextOrObject(expected: string): PropertyDecorator {
  return IsScalarOrObject('string', expected, (value) => typeof value === 'string' && value !== '');
}

function IsWaitMs(minMs: number): PropertyDecorator {
  const expected = `an integer from ${minMs} to ${MAX_WAIT_MS}, a reference or an expression`;
  return IsScalarOrObject('integer', expected, (value) => isIntegerInRange(value, minMs, MAX_WAIT_MS));
}

/** Validates a list of steps. `STEP_LIST_SCHEMA` describes it, once every step class is defined. */
export function IsStepList(): PropertyDecorator {
  return Is('an array of one or more steps', (steps) => Array.isArray(steps) && steps.length > 0);
}

function IsRowRange(): PropertyDecorator {
  const isCount = (count: unknown): count is number => isIntegerInRange(count, 0, 2 ** 31 - 1);
  const isRange = ({ min = 0, max = min, ...rest }: JsonObject): boolean =>
    isCount(min) && isCount(max) && min <= max && Object.keys(rest).length === 0;
  const count = { type: 'integer', minimum: 0 };
  return applyDecorators(
    Is(
      'a number of rows, or {"min", "max"} with min no greater than max',
      (value) => isCount(value) || (isJsonObject(value) && isRange(value)),
    ),
    ApiProperty({ oneOf: [count, { type: 'object', properties: { min: count, max: count } }] }),
  );
}

export class RetryDto {
  /** The maximum number of attempts, including the first. */
  @IsOptional() @IsIntegerInRange(1, 10_000) attempts?: number;
  /** The delay before the first retry. Each later delay is twice as long. */
  @IsOptional() @IsIntegerInRange(0, DAY_MS) backoffMs?: number;
}

export class PollDto {
  /** An expression that reads `response`. The step succeeds when it is true. */
  @IsNonBlank() until!: string;
  /** The delay from the end of one poll to the next. */
  @IsIntegerInRange(100, DAY_MS) intervalMs!: number;
  /** How long to poll before the step fails. */
  @IsIntegerInRange(1000, MAX_WAIT_MS) timeoutMs!: number;
}

export const STEP_OPERATION_NAMES = Object.keys(OPERATIONS) as readonly Step['operation'][];

export class StepDto {
  @IsStepId() id!: string;
  @IsOneOf(STEP_OPERATION_NAMES) operation!: string;
  @IsOptional() @IsArrayOf('step ids', (id) => typeof id === 'string') dependsOn?: string[];
  /**
   * An expression, or a filter whose keys are reference paths. When it is false the step is skipped, and its dependents
   * still run.
   */
  @IsOptional() @IsTextOrObject('the text of an expression, or a filter') when?: JsonObject | string;
  /** An array, or a reference to one. Each item runs as a step of its own, which reads it as `item`. */
  @IsOptional() @IsItems() forEach?: Json;
  /** The maximum number of `forEach` items that run, or are undone, concurrently. */
  @IsOptional() @IsIntegerInRange(1, 100_000) concurrency?: number;
  /** If true, the saga continues when this step fails. */
  @IsOptional() @IsBoolean() optional?: boolean;
  /** If true, the saga can no longer be undone once this step has succeeded. */
  @IsOptional() @IsBoolean() pivot?: boolean;
}

export class WaitStepDto extends StepDto {
  /** The name of the signal to wait for. */
  @IsOptional() @IsPathSegment(200) signal?: string;
  /** How long to wait for the signal before the step fails. Without it, there is no limit. */
  @IsOptional() @IsWaitMs(1) timeoutMs?: number | JsonObject;
  /** How long to wait, instead of waiting for a signal. */
  @IsOptional() @IsWaitMs(0) durationMs?: number | JsonObject;
  /** The ISO 8601 time at which the wait ends, instead of `signal` or `durationMs`. */
  @IsOptional() @IsTextOrObject('an ISO 8601 time, a reference or an expression') until?: string | JsonObject;
}

export class ComputeStepDto extends StepDto {
  /** Any JSON with references and expressions. The step's output has it, resolved, as `value`. */
  @IsAnyJson() value!: Json;
}

export class FailStepDto extends StepDto {
  /** The error with which the step fails. */
  @IsTextOrObject('text, a reference or an expression') message!: string | JsonObject;
}

export class SubsagaStepDto extends StepDto {
  /** Its steps, which read only each other and `parameters`. Their ids appear as `ID/STEP`. */
  @IsOptional() @IsStepList() steps?: object[];
  /** With `steps`: any JSON with references to them. The subsaga's output has it, resolved, as `output`. */
  @IsOptional() @IsAnyJson() output?: Json;
  /** The name of a saga definition, instead of `steps`. */
  @IsOptional() @IsSingleLineString(200) definition?: string;
  /** The definition's version. The latest version at submission when omitted. */
  @IsOptional() @IsIntegerInRange(1, 2 ** 31 - 1) version?: number;
  /** What its steps read as `parameters`. */
  @IsOptional() @IsJsonObject() parameters?: JsonObject;
}

class SentStepDto extends StepDto {
  @IsOptional() @IsSingleLineString(100) dataSource?: string;
  /** Values for `@name` in SQL and `{name}` in URLs. They take precedence over the saga's parameters. */
  @IsOptional() @IsJsonObject() parameters?: JsonObject;
  @IsOptional() @IsNested(RetryDto) retry?: RetryDto;
  @IsOptional() @IsNested(RetryDto) compensationRetry?: RetryDto;
  /** The timeout of each attempt. */
  @IsOptional() @IsIntegerInRange(1, DAY_MS) timeoutMs?: number;
  /** `none` disables the step's undo. */
  @IsOptional() @IsOneOf(['none']) compensation?: string;
}

class SqlCompensatedDto extends SentStepDto {
  @IsOptional() @IsNonBlank() compensationSql?: string;
  @IsOptional() @IsRowRange() compensationExpectRows?: ExpectedRows;
}

export class InsertStepDto extends SqlCompensatedDto {
  @IsSingleLineString(200) table!: string;
  /** A row, or an array of rows. */
  @IsAnyJson() payload!: Json;
}

export class UpsertStepDto extends InsertStepDto {
  /** The columns of the unique constraint by which existing rows are found. The table's key when omitted. */
  @IsOptional() @IsArrayOf('column names', (name) => typeof name === 'string') conflictColumns?: string[];
  /** What to set in an existing row: a value or `{"$increment": n}` for each column. Its payload row when omitted. */
  @IsOptional() @IsJsonObject() setClauses?: JsonObject;
}

export class DeleteStepDto extends SqlCompensatedDto {
  @IsSingleLineString(200) table!: string;
  /** Maps columns to a value or to `$eq $ne $gt $gte $lt $lte $in`. */
  @IsJsonObject() filter!: JsonObject;
  /** The number of rows that must match. At least one when omitted. */
  @IsOptional() @IsRowRange() expectRows?: ExpectedRows;
}

export class UpdateStepDto extends DeleteStepDto {
  /** Maps columns to a value or to `{"$increment": n}`. */
  @IsJsonObject() setClauses!: JsonObject;
}

export class SqlStepDto extends SqlCompensatedDto {
  /** Selects this table's source, instead of `dataSource`. */
  @IsOptional() @IsSingleLineString(200) table?: string;
  @IsNonBlank() actionSql!: string;
  @IsOptional() @IsRowRange() expectRows?: ExpectedRows;
}

export class ProcedureStepDto extends SentStepDto {
  /** A procedure capability. */
  @IsSingleLineString(200) table!: string;
  @IsOptional() @IsJsonObject() spParameters?: JsonObject;
  @IsOptional() @IsSingleLineString(200) compensationTable?: string;
  @IsOptional() @IsJsonObject() compensationSpParameters?: JsonObject;
}

export class HttpStepDto extends SentStepDto {
  /** Selects this table's source, instead of `dataSource`. */
  @IsOptional() @IsSingleLineString(200) table?: string;
  /** Absolute, or relative to `dataSource`. */
  @IsSingleLineString(8192) actionUrl!: string;
  /** POST when omitted. */
  @IsOptional() @IsOneOf(HTTP_METHODS) actionMethod?: string;
  @IsOptional() @IsJsonObject() actionHeaders?: JsonObject;
  @IsOptional() @IsAnyJson() actionBody?: Json;
  /** Another name for `actionBody`. */
  @IsOptional() @IsAnyJson() payload?: Json;
  @IsOptional() @IsSingleLineString(8192) compensationUrl?: string;
  @IsOptional() @IsOneOf(HTTP_METHODS) compensationMethod?: string;
  @IsOptional() @IsJsonObject() compensationHeaders?: JsonObject;
  @IsOptional() @IsAnyJson() compensationBody?: Json;
  /** Declares that the service applies a request once, however often it arrives with the same `Idempotency-Key`. */
  @IsOptional() @IsBoolean() idempotent?: boolean;
  /** Declares that the service rejects a request that arrives after its compensation. */
  @IsOptional() @IsBoolean() rejectsLateRequests?: boolean;
  /** An expression that reads `response`, and replaces the test for 2xx. False on a 2xx declares that the call had no effect. */
  @IsOptional() @IsNonBlank() successWhen?: string;
  /** The same for the compensation. */
  @IsOptional() @IsNonBlank() compensationSuccessWhen?: string;
  /** An expression that reads `response`. True declares that the call had no effect, and retries it. */
  @IsOptional() @IsNonBlank() retryWhen?: string;
  /** Repeats a GET until a condition is true. */
  @IsOptional() @IsNested(PollDto) poll?: PollDto;
}

class QueueStepDto extends StepDto {
  /** A source of type `Queue`. */
  @IsSingleLineString(100) dataSource!: string;
  /** Any JSON with references and expressions. `{}` when omitted. */
  @IsOptional() @IsAnyJson() data?: Json;
  @IsOptional() @IsAnyJson() compensationData?: Json;
  @IsOptional() @IsNested(RetryDto) retry?: RetryDto;
  @IsOptional() @IsNested(RetryDto) compensationRetry?: RetryDto;
  /** The timeout of each attempt. For a job, it includes the time in the queue. */
  @IsOptional() @IsIntegerInRange(1, DAY_MS) timeoutMs?: number;
  /** `none` disables the step's undo. */
  @IsOptional() @IsOneOf(['none']) compensation?: string;
}

export class JobStepDto extends QueueStepDto {
  @IsSingleLineString(255) queue!: string;
  @IsSingleLineString(255) jobName!: string;
  /** The job that undoes the step, on the same queue. */
  @IsOptional() @IsSingleLineString(255) compensationJobName?: string;
  /** Declares that the processor applies a job once, however often it runs with the same `job.id`. */
  @IsOptional() @IsBoolean() idempotent?: boolean;
}

export class PublishStepDto extends QueueStepDto {
  @IsOptional() @IsSingleLineString(255) queue?: string;
  /** A RabbitMQ exchange, instead of `queue`. */
  @IsOptional() @IsSingleLineString(255) exchange?: string;
  @IsOptional()
  @IsScalarOrObject('string', 'text, a reference or an expression', (value) => typeof value === 'string')
  routingKey?: string | JsonObject;
  @IsOptional() @IsJsonObject() headers?: JsonObject;
  /** If false, a message that the broker did not confirm is not published again. True when omitted. */
  @IsOptional() @IsBoolean() idempotent?: boolean;
}

export class QueryStepDto extends StepDto {
  /** One federated T-SQL `SELECT`, as for `POST /api/query`. */
  @IsNonBlank() sql!: string;
  /** Values for `@name`, which take precedence over the saga's parameters, and the inputs of procedures. */
  @IsOptional() @IsJsonObject() parameters?: JsonObject;
  /** The number of rows that the result must have. Any number when omitted. */
  @IsOptional() @IsRowRange() expectRows?: ExpectedRows;
  /** Repeats the query until a condition on its output holds. */
  @IsOptional() @IsNested(PollDto) poll?: PollDto;
  @IsOptional() @IsNested(RetryDto) retry?: RetryDto;
  /** The timeout of each attempt. */
  @IsOptional() @IsIntegerInRange(1, DAY_MS) timeoutMs?: number;
}

export const STEP_DTO_CLASSES: Record<Step['operation'], typeof StepDto> = {
  insert: InsertStepDto,
  update: UpdateStepDto,
  upsert: UpsertStepDto,
  delete: DeleteStepDto,
  rawsql: SqlStepDto,
  execute: ProcedureStepDto,
  restcall: HttpStepDto,
  job: JobStepDto,
  publish: PublishStepDto,
  query: QueryStepDto,
  wait: WaitStepDto,
  compute: ComputeStepDto,
  fail: FailStepDto,
  subsaga: SubsagaStepDto,
};

// In the API reference, the `operation` of each DTO class has only that class's value.
for (const [operation, dtoClass] of Object.entries(STEP_DTO_CLASSES))
  ApiProperty({ enum: [operation] })(dtoClass.prototype, 'operation');

export const STEP_LIST_SCHEMA = { type: 'array', items: { oneOf: refs(...Object.values(STEP_DTO_CLASSES)) } } as const;
ApiProperty({ ...STEP_LIST_SCHEMA, required: false })(SubsagaStepDto.prototype, 'steps');
