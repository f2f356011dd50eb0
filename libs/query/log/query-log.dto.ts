import { ApiProperty } from '@nestjs/swagger';
import { IsOptional, isUUID } from 'class-validator';
import { Is, IsOneOf, IsPageSize, IsSingleLineString } from '#http/server';
import { SourceSummaryDto, SpanDto } from '../api/queries.dto.ts';
import { QUERY_STATUSES, type QueryStatus } from './query-log.entity.ts';

export class QueryLogQueryDto {
  @IsOptional() @IsOneOf(QUERY_STATUSES) status?: QueryStatus;
  /** Only queries whose first 1,000 characters contain this text, in any letter case. */
  @IsOptional() @IsSingleLineString(200) search?: string;
  /** 50 when omitted. */
  @IsOptional() @IsPageSize() limit?: string;
  /** The `nextCursor` of the previous page. */
  @IsOptional() @Is('the "nextCursor" of an earlier page', (text) => isUUID(text)) cursor?: string;
}

export class QueryErrorDto {
  code!: string;
  detail!: string;
}

export class QuerySummaryDto {
  requestId!: string;
  @ApiProperty({ enum: QUERY_STATUSES }) status!: QueryStatus;
  startedAt!: string;
  /** The name of the API key that ran the query. */
  keyName!: string;
  /** In a list, only its first 1,000 characters. */
  originalSql!: string;
  totalMs!: number;
  rowCount?: number;
  error?: QueryErrorDto;
}

export class QueryDetailDto extends QuerySummaryDto {
  parameters!: object;
  sourceSummaries!: SourceSummaryDto[];
  timeline!: SpanDto[];
}

export class QueryLogPageDto {
  queries!: QuerySummaryDto[];
  nextCursor!: string | null;
}
