import { ApiProperty } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { IsSingleLineString, IsNonBlank, IsResourceName, IsText } from '#http/server';
import { ResultColumnDto } from '../api/queries.dto.ts';

export class NewVirtualTableDto {
  @IsResourceName(200) name!: string;
  @IsOptional() @IsText() description?: string;
  /** One T-SQL `SELECT`, with no parameters. */
  @IsNonBlank() sql!: string;
}

/** An omitted field keeps its value. */
export class VirtualTableChangeDto {
  @IsOptional() @IsSingleLineString(200) name?: string;
  @IsOptional() @IsText() description?: string;
  @IsOptional() @IsNonBlank() sql?: string;
}

export class VirtualTableDto {
  name!: string;
  /** The team that alone sees it. Absent if it is shared. */
  ownerTeam?: string;
  description!: string | null;
  sql!: string;
  /** The `ETag` of `sql` and `description`, for `If-Match`. */
  etag!: string;
  /** The tables and virtual tables that `sql` references. */
  uses!: string[];
  columns!: ResultColumnDto[];
  /** Present if a change to a capability made `sql` invalid. `columns` is then empty. */
  error?: string;
}

export class VirtualTableListDto {
  virtualTables!: VirtualTableDto[];
}

export class LineageNodeDto {
  id!: string;
  @ApiProperty({ enum: ['virtualTable', 'table', 'dataSource'] }) kind!: 'virtualTable' | 'table' | 'dataSource';
  name!: string;
}

/** An edge in the direction of data flow. */
export class LineageEdgeDto {
  from!: string;
  to!: string;
}

export class OriginDto {
  dataSourceName!: string;
  tableName!: string;
  column!: string;
}

export class ColumnLineageDto {
  name!: string;
  /** The stored columns that this column is computed from. */
  origins!: OriginDto[];
}

export class LineageDto {
  nodes!: LineageNodeDto[];
  edges!: LineageEdgeDto[];
  columns!: ColumnLineageDto[];
}
