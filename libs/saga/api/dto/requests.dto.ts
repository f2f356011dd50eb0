import { applyDecorators } from '@nestjs/common';
import { ApiExtraModels, ApiProperty } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import type { Json, JsonObject } from '#json';
import {
  Is,
  IsInstant,
  IsSingleLineString,
  isSingleLineString,
  IsJsonObject,
  IsNested,
  IsOneOf,
  IsPageSize,
  IsPathSegment,
  IsText,
  IsIntegerInRange,
} from '#http/server';
import {
  GAP_REASONS,
  type GapReport,
  MAX_LOCK_COUNT,
  MAX_WAIT_MS,
  REPAIR_ACTIONS,
  type RepairAction,
  type SagaStatus,
} from '../../core/index.ts';
import { IsLabelFilter, IsLabels } from './labels.dto.ts';
import { IsStatusFilter } from './status-filter.ts';
import { IsAnyJson, IsStepList, RetryDto, STEP_DTO_CLASSES, STEP_LIST_SCHEMA } from './steps.dto.ts';

export const MAX_SAGA_ID_LENGTH = 200;
const MAX_SENSITIVE_PATHS = 100;
const MAX_SENSITIVE_PATH_LENGTH = 500;
const MAX_RETENTION_DAYS = 3660;

function IsWebhookUrl(): PropertyDecorator {
  return Is(
    'an http:// or https:// URL with no user name or password',
    (url) => isSingleLineString(url, 8192) && /^https?:\/\/[^/?#@\\]+(?:[/?#]|$)/i.test(url) && URL.canParse(url),
  );
}

export function IsSteps(): PropertyDecorator {
  return applyDecorators(ApiProperty(STEP_LIST_SCHEMA), IsStepList());
}

/** What a definition can set for its sagas, and a submission can override. */
export class SagaSettingsDto {
  /**
   * The saga's deadline, in milliseconds after its start. After the deadline no step starts, and the saga is undone.
   */
  @IsOptional() @IsIntegerInRange(1, MAX_WAIT_MS) timeoutMs?: number;
  /** With `pause`, a failed step opens a gap and nothing is undone. `compensate` when omitted. */
  @IsOptional() @IsOneOf(['compensate', 'pause']) onFailure?: 'compensate' | 'pause';
  /**
   * Names that no two sagas hold at once. Each is text, or a reference or an expression over the parameters. A run's
   * locks are added to its definition's.
   */
  @IsOptional()
  @ApiProperty({ type: 'array', items: { anyOf: [{ type: 'string' }, { type: 'object' }] }, required: false })
  @Is(`an array of up to ${MAX_LOCK_COUNT} names`, (locks) => Array.isArray(locks) && locks.length <= MAX_LOCK_COUNT)
  locks?: Json[];
  /** How long the saga may wait for its `locks`, after which it ends with no step run. Unlimited when omitted. */
  @IsOptional() @IsIntegerInRange(0, MAX_WAIT_MS) lockTimeoutMs?: number;
  /** Receives the signed result whenever the saga ends or needs attention. */
  @IsOptional() @IsWebhookUrl() webhookUrl?: string;
  @IsOptional() @IsNested(RetryDto) webhookRetry?: RetryDto;
  /**
   * Paths such as `parameters.card` or `steps.charge.body.client_secret`. Their values, and those derived from them, are
   * stored encrypted and shown masked. A run's paths are added to its definition's.
   */
  @IsOptional()
  @Is(
    `an array of up to ${MAX_SENSITIVE_PATHS} paths, such as "parameters.card"`,
    (paths) =>
      Array.isArray(paths) &&
      paths.length <= MAX_SENSITIVE_PATHS &&
      paths.every((path) => isSingleLineString(path, MAX_SENSITIVE_PATH_LENGTH)),
  )
  sensitive?: string[];
  /** The saga is erased this many days after it has finished. A run can only shorten its definition's period. */
  @IsOptional()
  @Is(
    `a number above 0, up to ${MAX_RETENTION_DAYS}`,
    (days) => typeof days === 'number' && days > 0 && days <= MAX_RETENTION_DAYS,
  )
  retentionDays?: number;
}

class SubmissionDto extends SagaSettingsDto {
  /** Submitting the same id and body again returns the existing saga. A UUID when omitted. */
  @IsOptional() @IsPathSegment(MAX_SAGA_ID_LENGTH) sagaId?: string;
  /** A name by which the list of sagas can be filtered. */
  @IsOptional() @IsSingleLineString(200) name?: string;
  /** Up to 20 pairs of text, by which the list of sagas can be filtered. */
  @IsOptional() @IsLabels() labels?: Record<string, string>;
  /** No step starts before this time. */
  @IsOptional() @IsInstant() startAt?: string;
  @IsOptional() @IsJsonObject() parameters?: JsonObject;
}

@ApiExtraModels(...Object.values(STEP_DTO_CLASSES))
export class SagaRequestDto extends SubmissionDto {
  @IsSteps() steps!: object[];
  /** Any JSON with references and expressions. The result has it, resolved, when the saga succeeds. */
  @IsOptional() @IsAnyJson() output?: Json;
}

export class DefinitionRunDto extends SubmissionDto {
  /** The name of a saga definition, instead of `steps`. */
  @IsSingleLineString(200) definition!: string;
  /** The definition's version. The latest version when omitted. */
  @IsOptional() @IsIntegerInRange(1, 2 ** 31 - 1) version?: number;
}

export class PageQueryDto {
  /** The page size. 50 when omitted. */
  @IsOptional()
  @IsPageSize()
  limit?: string;
  /** The `nextCursor` of the previous page. */
  @IsOptional()
  @Is(
    'the "nextCursor" of an earlier page',
    (text) => typeof text === 'string' && /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}(\.\d{1,6})?$/.test(text),
  )
  cursor?: string;
}

export class GapQueryDto extends PageQueryDto {
  /** Only gaps with this reason. A page can then be short, or empty, and still have a `nextCursor`. */
  @IsOptional() @IsOneOf([...GAP_REASONS, 'blocked']) reason?: GapReport['reason'];
}

export class SagaQueryDto extends PageQueryDto {
  /** Sagas with any of these statuses. Repeat the parameter, or separate the statuses with commas. */
  @IsOptional() @IsStatusFilter() status?: SagaStatus | SagaStatus[];
  /** Sagas with this label, as `key:value`. If it is repeated, a saga must have all the labels. */
  @IsOptional() @IsLabelFilter() label?: string | string[];
  @IsOptional() @IsSingleLineString(200) name?: string;
  /** Only sagas whose id or name starts with this text. Case-sensitive. */
  @IsOptional() @IsSingleLineString(200) search?: string;
  /** Sagas with a step on this table or procedure. */
  @IsOptional() @IsSingleLineString(200) table?: string;
  /** Submitted at or after this time. */
  @IsOptional() @IsInstant() from?: string;
  /** Submitted at or before this time. A date includes its whole day. */
  @IsOptional() @IsInstant() to?: string;
}

export class RerunDto {
  /** The id of the new saga. A UUID when omitted. */
  @IsOptional() @IsPathSegment(MAX_SAGA_ID_LENGTH) sagaId?: string;
  /** Replaces the original's parameters of the same names. */
  @IsOptional() @IsJsonObject() parameters?: JsonObject;
}

export class RepairDto {
  /** One of the gap's `actions`, or `stop_retrying` for a step or a compensation that has a `nextAttemptAt`. */
  @IsOneOf([...REPAIR_ACTIONS, 'stop_retrying']) action!: RepairAction | 'stop_retrying';
  /** Recorded in the saga's history. */
  @IsOptional() @IsText() note?: string;
  /** With the action `applied`: the step's output, with at least the fields that its undo refers to. */
  @IsOptional() @IsJsonObject() output?: JsonObject;
  /** With the action `force`: the gap's `details` as they were read. Only the values in them are overwritten. */
  @IsOptional() @IsJsonObject() expectedDetails?: JsonObject;
}
