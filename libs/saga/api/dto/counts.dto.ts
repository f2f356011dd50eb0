import { IsOptional } from 'class-validator';
import { IsOneOf } from '#http/server';
import type { SagaStatus } from '../../core/index.ts';

export const PERIODS = ['1h', '24h', '7d', '30d'] as const;
export type Period = (typeof PERIODS)[number];

export class CountsQueryDto {
  /** `24h` when omitted. */
  @IsOptional() @IsOneOf(PERIODS) period?: Period;
}

export class StatusCountsDto implements Record<SagaStatus, number> {
  running!: number;
  compensating!: number;
  succeeded!: number;
  compensated!: number;
  compensated_with_gaps!: number;
  needs_attention!: number;
}

export class CountBucketDto {
  from!: string;
  /** The sagas that were submitted in this bucket, by their current status. */
  counts!: StatusCountsDto;
}

export class SagaCountsDto {
  bucketMs!: number;
  /** Oldest first. The last bucket contains the current time. */
  buckets!: CountBucketDto[];
  /** The sagas of any age that are running or compensating. */
  underWay!: number;
  /** The sagas of any age that wait for an operator. */
  needingAttention!: number;
  openGaps!: number;
}
