import { ApiProperty } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { COLUMN_TYPES, type ColumnType } from '#connector';
import type { JsonObject } from '#json';
import { IsJsonObject, IsNonBlank, IsIntegerInRange } from '#http/server';

export class ParametersDto {
  /** The values of `@name`s, and the inputs of procedures, named without the `@`. */
  @IsOptional() @IsJsonObject() parameters?: JsonObject;
}

export class QueryRequestDto extends ParametersDto {
  /** One T-SQL `SELECT`. */
  @IsNonBlank() sql!: string;
  /** The maximum number of rows in the response. Further rows are omitted. */
  @IsOptional() @IsIntegerInRange(1, Number.MAX_SAFE_INTEGER) maxRows?: number;
}

export class ResultColumnDto {
  name!: string;
  @ApiProperty({ enum: COLUMN_TYPES }) type!: ColumnType;
  precision?: number;
  scale?: number;
}

export class PlannedSourceDto {
  dataSourceName!: string;
  tableName!: string;
  predicatePushdown!: boolean;
  projectionPushdown!: boolean;
  pagingPushdown!: boolean;
  aggregatePushdown!: boolean;
  /** The other tables that the source joins to this one. */
  joinedTables!: string[];
  pushedPredicates!: string[];
  /** The columns that are filtered by the keys of another table, as in `customer_id from customers`. */
  pushedKeys!: string[];
  /** The statement or request sent to the source. Empty if there were no keys to fetch. */
  executedSql!: string;
}

export class SourceSummaryDto extends PlannedSourceDto {
  /** Null when the fetch did not finish. */
  rowsFetched!: number | null;
  startMs!: number;
  durationMs!: number;
}

export class SpanDto {
  @ApiProperty({ enum: ['plan', 'fetch', 'execute'] }) name!: 'plan' | 'fetch' | 'execute';
  /** For a fetch. */
  tableName?: string;
  startMs!: number;
  durationMs!: number;
}

export class QueryResultDto {
  /** Keyed by column name. */
  rows!: object[];
  rowCount!: number;
  columns!: ResultColumnDto[];
  originalSql!: string;
  totalMs!: number;
  requestId!: string;
  sourceSummaries!: SourceSummaryDto[];
}

export class ExplanationDto {
  originalSql!: string;
  columns!: ResultColumnDto[];
  sourceSummaries!: PlannedSourceDto[];
  /** What DuckDB would run over the fetched rows. */
  engineSql!: string;
}
