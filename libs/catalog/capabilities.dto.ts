import { ApiProperty } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { COLUMN_TYPES, type ColumnType, type TableKind } from '#connector';
import type { JsonObject } from '#json';
import {
  IsBoolean,
  IsSingleLineString,
  isSingleLineString,
  IsArrayOf,
  IsJsonObject,
  IsNested,
  IsOneOf,
  IsResourceName,
  IsText,
  IsIntegerInRange,
} from '#http/server';
import { PREDICATE_CAPABILITIES, type PredicateCapabilities } from './entities.ts';

export class ColumnDto {
  @IsSingleLineString(200) name!: string;
  @IsOneOf(COLUMN_TYPES) type!: ColumnType;
  @IsOptional() @IsBoolean() isNullable?: boolean;
  /**
   * The total digits of a `decimal`; `scale` is the digits after the point. If the source declares neither, queries use
   * 38 and 10.
   */
  @IsOptional() @IsIntegerInRange(1, 1000) precision?: number;
  @IsOptional() @IsIntegerInRange(-1000, 1000) scale?: number;
}

export class ParameterDto {
  @IsSingleLineString(200) name!: string;
  @IsBoolean() isRequired!: boolean;
}

export class WorkbookDto {
  /** The sheet that the table reads. */
  @IsText() sheet!: string;
  /** Every sheet of the workbook, in order, including hidden and empty ones. */
  @IsArrayOf('sheet names', (name) => typeof name === 'string') sheets!: string[];
}

class CapabilityFieldsDto {
  /** The name at the source, such as `schema.table`. It defaults to `tableName`. */
  @IsOptional() @IsSingleLineString(1000) sourceName?: string;
  @IsOptional() @IsText() description?: string;
  /** `StoredProcedure` means `SpWrite`. */
  @IsOptional() @IsOneOf(['Table', 'StoredProcedure', 'SpRead', 'SpWrite']) kind?: TableKind | 'StoredProcedure';
  /** Read from the source when omitted. */
  @IsOptional() @IsNested([ColumnDto]) columns?: ColumnDto[];
  /** The column that identifies a row. It defaults to the primary key. */
  @IsOptional() @IsSingleLineString(200) identityColumn?: string;
  /** Like `identityColumn`, for a key of several columns. */
  @IsOptional() @IsArrayOf('column names', (name) => isSingleLineString(name, 200)) keyColumns?: string[];
  @IsOptional() @IsOneOf(PREDICATE_CAPABILITIES) predicateCapabilities?: PredicateCapabilities;
  @IsOptional() @IsBoolean() supportsProjection?: boolean;
  @IsOptional() @IsBoolean() supportsPaging?: boolean;
  @IsOptional() @IsJsonObject() options?: JsonObject;
  /** Ignored, so that a response can be sent back. A procedure's parameters are read from the source. */
  @IsOptional() @IsNested([ParameterDto]) parameters?: ParameterDto[];
  /** Ignored, so that a response can be sent back. The option `sheet` selects a sheet. */
  @IsOptional() @IsNested(WorkbookDto) workbook?: WorkbookDto;
  /** Ignored, so that a response can be sent back. */
  @IsOptional() @IsText() etag?: string;
}

export class NewCapabilityDto extends CapabilityFieldsDto {
  @IsSingleLineString(100) dataSourceName!: string;
  /** The name that sagas and queries use. */
  @IsResourceName(200) tableName!: string;
}

/** An omitted field keeps its value. Empty `columns` are read from the source again. */
export class CapabilityChangeDto extends CapabilityFieldsDto {
  @IsOptional() @IsSingleLineString(100) dataSourceName?: string;
  @IsOptional() @IsSingleLineString(200) tableName?: string;
}

export class CapabilityDto {
  dataSourceName!: string;
  tableName!: string;
  sourceName!: string;
  description!: string | null;
  @ApiProperty({ enum: ['Table', 'SpRead', 'SpWrite'] }) kind!: TableKind;
  columns!: ColumnDto[];
  /** Null unless the key is one column. */
  identityColumn!: string | null;
  keyColumns!: string[];
  parameters?: ParameterDto[];
  /** Present for a table that reads a workbook. */
  workbook?: WorkbookDto;
  @ApiProperty({ enum: PREDICATE_CAPABILITIES }) predicateCapabilities!: PredicateCapabilities;
  supportsProjection!: boolean;
  supportsPaging!: boolean;
  options!: object;
  /** The `ETag`, for `If-Match`. */
  etag!: string;
}

export class CapabilityListDto {
  capabilities!: CapabilityDto[];
}
