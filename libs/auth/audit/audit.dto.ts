import { ApiProperty } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { Is, IsInstant, IsOneOf, IsPageSize, IsSingleLineString } from '#http/server';
import { AUDIT_ACTIONS, type AuditAction } from './audit-log.ts';

export class AuditQueryDto {
  @IsOptional() @IsOneOf(AUDIT_ACTIONS) action?: AuditAction;
  /** The name of the key that made the change. */
  @IsOptional() @IsSingleLineString(200) by?: string;
  /** The name or id of what was changed. Case-sensitive. */
  @IsOptional() @IsSingleLineString(200) target?: string;
  /** At or after this time. */
  @IsOptional() @IsInstant() from?: string;
  /** At or before this time. A date includes its whole day. */
  @IsOptional() @IsInstant() to?: string;
  /** The page size. 50 when omitted. */
  @IsOptional() @IsPageSize() limit?: string;
  /** The `nextCursor` of the previous page. */
  @IsOptional()
  @Is('the "nextCursor" of an earlier page', (text) => typeof text === 'string' && /^\d{1,18}$/.test(text))
  cursor?: string;
}

export class AuditEntryDto {
  at!: string;
  /** The name of the key that made the change. */
  by!: string;
  @ApiProperty({ enum: AUDIT_ACTIONS }) action!: AuditAction;
  /** The name or id of what was changed. */
  target!: string;
  /** For an update, the names of the fields that changed. Their values are not recorded. */
  changedFields!: string[];
  /** Further names and numbers, such as the `stepId` of a repair or the `version` of a definition. */
  @ApiProperty({ type: Object, additionalProperties: true, required: false }) details?: object;
}

export class AuditPageDto {
  entries!: AuditEntryDto[];
  nextCursor!: string | null;
}
