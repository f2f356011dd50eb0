import { ApiProperty } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { SOURCE_TYPES, type SourceType } from '#connector';
import type { JsonObject } from '#json';
import {
  Is,
  IsBoolean,
  IsSingleLineString,
  isSingleLineString,
  IsArrayOf,
  IsJsonObject,
  IsNonBlank,
  IsOneOf,
  IsText,
} from '#http/server';
import { CapabilityDto } from './capabilities.dto.ts';

const isSourceName = (name: unknown): boolean =>
  typeof name === 'string' && /^[\p{L}\p{N}_][\p{L}\p{M}\p{N} _.-]{0,99}(?<! )$/u.test(name);
const SOURCE_NAME_DESCRIPTION =
  'up to 100 letters, digits, spaces, "_", "." and "-", starting with a letter, digit or "_" and not ending in a space';

class SourceFieldsDto {
  /** Taken from the connection string when omitted. */
  @IsOptional() @IsSingleLineString(100) subType?: string;
  @IsOptional() @IsText() description?: string;
  @IsOptional() @IsText() username?: string;
  @IsOptional() @IsText() password?: string;
  @IsOptional() @IsJsonObject() options?: JsonObject;
}

export class NewSourceDto extends SourceFieldsDto {
  @Is(SOURCE_NAME_DESCRIPTION, isSourceName) name!: string;
  /** `File` when omitted. */
  @IsOptional() @IsOneOf(SOURCE_TYPES) type?: SourceType;
  /** A URL, or the `Host=…;Database=…` form. It may hold `{username}` and `{password}`. */
  @IsNonBlank() connectionStringTemplate!: string;
}

/** A field that is omitted, or sent back with its masked value, keeps its stored value. */
export class SourceChangeDto extends SourceFieldsDto {
  @IsOptional() @IsSingleLineString(100) name?: string;
  @IsOptional() @IsOneOf(SOURCE_TYPES) type?: SourceType;
  @IsOptional() @IsNonBlank() connectionStringTemplate?: string;
  /** Ignored, so that a response can be sent back. */
  @IsOptional() @IsText() id?: string;
  /** Ignored, so that a response can be sent back. */
  @IsOptional() @IsText() lastError?: string;
  /** Ignored, so that a response can be sent back. */
  @IsOptional() @IsText() etag?: string;
  /** `false` pauses the source, and `true` resumes it. */
  @IsOptional() @IsBoolean() isActive?: boolean;
}

export class SourceDto {
  id!: string;
  name!: string;
  @ApiProperty({ enum: SOURCE_TYPES }) type!: SourceType;
  subType!: string | null;
  /** The connection string, with secrets masked. */
  connectionStringTemplate!: string;
  description!: string | null;
  username?: string;
  @ApiProperty({ type: Object, additionalProperties: true }) options!: JsonObject;
  /** False while the source is paused. */
  isActive!: boolean;
  /** Why the node that responds cannot open the source. */
  lastError?: string;
  /** The `ETag`, for `If-Match`. */
  etag!: string;
}

export class SourceListDto {
  dataSources!: SourceDto[];
}

export class SourceTestDto {
  ok!: boolean;
  message!: string;
}

export class SourceDeletionQueryDto {
  /** Also deletes the source's capabilities, in the same transaction. */
  @IsOptional() @IsOneOf(['true', 'false']) cascade?: 'true' | 'false';
}

export class DiscoveryRequestDto {
  /** Registers the tables that are found, with their keys and full pushdown. Implies `refresh`. */
  @IsOptional() @IsBoolean() register?: boolean;
  /** Updates the columns of registered tables. Without `register`, only those tables are returned. */
  @IsOptional() @IsBoolean() refresh?: boolean;
  /** A prefix for each table's name. */
  @IsOptional()
  @Is('text of up to 100 characters', (prefix) => prefix === '' || isSingleLineString(prefix, 100))
  prefix?: string;
  /** Restricts discovery to these tables. */
  @IsOptional() @IsArrayOf('table names', (name) => isSingleLineString(name, 1000)) tables?: string[];
}

export class DiscoveryDto {
  tables!: CapabilityDto[];
}
