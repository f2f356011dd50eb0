import { ApiProperty, OmitType } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { IsBoolean, IsNested, IsOneOf, IsSingleLineString } from '#http/server';
import { GAP_REASONS, type GapReason } from '../../core/index.ts';
import { SagaQueryDto } from './requests.dto.ts';

export const BULK_ACTIONS = ['cancel', 'rerun', 'retry', 'accept'] as const;
export type BulkAction = (typeof BULK_ACTIONS)[number];

export class BulkFilterDto extends OmitType(SagaQueryDto, ['limit', 'cursor']) {
  /** Only open gaps with this reason or, for `cancel`, the sagas that have one. */
  @IsOptional() @IsOneOf(GAP_REASONS) reason?: GapReason;
  /** Only open gaps of steps on this source or, for `cancel`, the sagas that have one. */
  @IsOptional() @IsSingleLineString(100) dataSource?: string;
}

export class NewBulkOperationDto {
  /** `cancel` and `rerun` act on sagas, and `retry` and `accept` on gaps. */
  @IsOneOf(BULK_ACTIONS) action!: BulkAction;
  /** Must have at least one field. */
  @IsNested(BulkFilterDto) filter!: BulkFilterDto;
  /** Stored with the operation, and in the history of each saga that it cancels or repairs. */
  @IsOptional() @IsSingleLineString(1000) note?: string;
  /** If true, only counts the matches. */
  @IsOptional() @IsBoolean() dryRun?: boolean;
}

export class CreatedBulkOperationDto {
  /** Absent after a dry run. */
  id?: string;
  matchedCount!: number;
}

export class BulkFailureDto {
  sagaId!: string;
  /** Absent if the saga had been deleted. */
  team?: string;
  /** Present if the match is a gap. */
  stepId?: string;
  /** The error code that a single request would have got. */
  code!: string;
  message!: string;
}

export class BulkOperationDto {
  id!: string;
  @ApiProperty({ enum: BULK_ACTIONS }) action!: BulkAction;
  filter!: BulkFilterDto;
  note?: string;
  /** `completed` once it has acted on every match, or `stopped` if a stop skipped some. The sagas may still be running. */
  @ApiProperty({ enum: ['running', 'completed', 'stopped'] }) status!: 'running' | 'completed' | 'stopped';
  createdAt!: string;
  /** The name of the key that created it. */
  createdBy!: string;
  endedAt?: string;
  matchedCount!: number;
  succeededCount!: number;
  failedCount!: number;
  /** The first 1,000 failures. */
  failures!: BulkFailureDto[];
}
