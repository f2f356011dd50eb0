import { ApiProperty } from '@nestjs/swagger';
import type { Json, JsonObject } from '#json';
import {
  GAP_REASONS,
  type GapReport,
  type PlanPreview,
  REPAIR_ACTIONS,
  SAGA_STATUSES,
  type SagaEvent,
  type SagaResult,
  type SagaStatus,
  STEP_STATUSES,
  type StepResult,
  WAIT_KINDS,
  type WaitingFor,
} from '../../core/index.ts';
import { LABELS_SCHEMA } from './labels.dto.ts';
import { IsAnyJson } from './steps.dto.ts';

// These classes declare the OpenAPI schemas of the views in core/views.

export const JSON_OBJECT_SCHEMA = { type: Object, additionalProperties: true };

export class StepResultDto implements StepResult {
  /** An item's id ends in its index, as in "ship[0]", and a compensation's in ":compensation". */
  id!: string;
  @ApiProperty({ enum: STEP_STATUSES })
  status!: StepResult['status'];
  success!: boolean;
  attempts!: number;
  durationMs!: number;
  @ApiProperty(JSON_OBJECT_SCHEMA) output?: JsonObject;
  /** The error of the last attempt. */
  errorMessage?: string;
  /** When a pending retry is due. It runs earlier if its source was unreachable and becomes reachable. */
  nextAttemptAt?: string;
}

export class AcceptanceDto {
  by!: string;
  note?: string;
}

export class GapDto implements GapReport {
  stepId!: string;
  operation!: string;
  target!: string;
  @ApiProperty({ enum: [...GAP_REASONS, 'blocked'] }) reason!: GapReport['reason'];
  message!: string;
  @ApiProperty({ enum: REPAIR_ACTIONS, isArray: true }) actions!: GapReport['actions'];
  @ApiProperty(JSON_OBJECT_SCHEMA) details!: JsonObject;
  /** Present once an operator has accepted the gap. */
  accepted?: AcceptanceDto;
}

export class OpenGapDto extends GapDto {
  sagaId!: string;
  team!: string;
}

export class GapPageDto {
  gaps!: OpenGapDto[];
  nextCursor!: string | null;
}

export class SagaSummaryDto {
  sagaId!: string;
  team!: string;
  name?: string;
  @ApiProperty(LABELS_SCHEMA) labels?: Record<string, string>;
  success!: boolean;
  @ApiProperty({ enum: SAGA_STATUSES }) status!: SagaStatus;
  createdAt!: string;
  durationMs!: number;
  errorMessage?: string;
  /** In a list: the saga has been erased, and only its id, status and times remain. */
  erased?: boolean;
}

export class SagaPageDto {
  sagas!: SagaSummaryDto[];
  nextCursor!: string | null;
}

export class WaitingForDto implements WaitingFor {
  @ApiProperty({ enum: WAIT_KINDS }) kind!: WaitingFor['kind'];
  /** The name of the lock or of the source. */
  name!: string;
}

export class SagaResultDto extends SagaSummaryDto implements SagaResult {
  /** The name of the definition that the saga runs. `version` is the definition's version. */
  definition?: string;
  version?: number;
  /** The id of the saga that this one reruns. */
  rerunOf?: string;
  /** The id of this saga's rerun. Only `GET /api/sagas/{sagaId}` returns it. */
  rerunAs?: string;
  /** Only in the response to a signal: true if one of that name had already been received, so this one changed nothing. */
  isSignalIgnored?: boolean;
  startAt?: string;
  /** Present while the saga waits for a lock, or one of its steps for a paused source or a rate limit. */
  waitingFor?: WaitingForDto;
  /** The saga's resolved `output`, once it has succeeded. If that cannot be evaluated, `errorMessage` says why. */
  @IsAnyJson() output?: Json;
  /** The steps in request order, each followed by its items, then the compensations in the order they ran. */
  steps!: StepResultDto[];
  gaps!: GapDto[];
}

export class SagaEventDto implements SagaEvent {
  sequence!: number;
  at!: string;
  type!: string;
  stepId?: string;
  attempt?: number;
  message?: string;
  reason?: string;
  retryAt?: string;
  /** The latest time at which a `wait` step ends. */
  until?: string;
  signal?: string;
  action?: string;
  by?: string;
  note?: string;
  /** The bulk operation that repaired the gap. */
  bulkOperationId?: string;
}

export class HistoryDto {
  events!: SagaEventDto[];
}

export class PlannedStepDto {
  id!: string;
  dependsOn!: string[];
  @ApiProperty({ enum: ['exactly_once', 'idempotent', 'at_most_once'] })
  guarantee!: PlanPreview['steps'][number]['guarantee'];
  @ApiProperty({ enum: ['automatic', 'sql', 'procedure', 'restcall', 'job', 'publish', 'not_needed', 'none'] })
  compensation!: PlanPreview['steps'][number]['compensation'];
}

export class PossibleGapDto {
  stepId!: string;
  @ApiProperty({ enum: GAP_REASONS }) reason!: PlanPreview['possibleGaps'][number]['reason'];
  message!: string;
}

export class PlanDto implements PlanPreview {
  /** The names that the saga's `locks` resolve to. */
  @ApiProperty({ type: [String], required: false }) locks?: readonly string[];
  /** Step ids, grouped by their depth in the dependency graph. */
  levels!: string[][];
  steps!: PlannedStepDto[];
  possibleGaps!: PossibleGapDto[];
}
