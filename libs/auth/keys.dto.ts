import { ApiProperty, PartialType } from '@nestjs/swagger';
import { isISO8601, IsOptional } from 'class-validator';
import { Is, IsBoolean, IsSingleLineString, isSingleLineString, IsArrayOf, findCaseInsensitive } from '#http/server';
import { isTeamName, TEAM_NAME_RULE } from './policy.ts';
import { type Scope, SCOPES } from './scopes.ts';

export class NewKeyDto {
  /** Shown in a saga's history when this key cancels it or repairs a gap. */
  @IsSingleLineString(100) name!: string;

  @ApiProperty({ enum: SCOPES, isArray: true })
  @Is(
    `an array of one or more of ${SCOPES.join(', ')}`,
    (value) => Array.isArray(value) && value.length > 0 && value.every((scope) => findCaseInsensitive(SCOPES, scope)),
  )
  scopes!: string[];

  /** The storage areas it may read, as "storageId/areaId". */
  @IsOptional()
  @IsArrayOf('"storageId/areaId" texts', (area) => isSingleLineString(area, 200) && area.includes('/'))
  areas?: string[];

  /** When omitted, a new team of its own or, with the scope `admin` or `operate`, all teams. */
  @IsOptional() @Is(TEAM_NAME_RULE, isTeamName) team?: string | null;

  /** The data sources that exist for it. All when omitted. */
  @IsOptional() @IsArrayOf('source names', (name) => isSingleLineString(name, 200)) sources?: string[] | null;

  /** The definitions that it may read and run, as patterns such as `rental-*`. All when omitted. */
  @IsOptional()
  @IsArrayOf('name patterns', (pattern) => isSingleLineString(pattern, 200))
  definitions?: string[] | null;

  /** If false, it can run only definitions. True when omitted. */
  @IsOptional() @IsBoolean() inlineSteps?: boolean;

  /** The key is rejected from this time on. Never when omitted. */
  @IsOptional()
  @Is('an ISO 8601 date, or a time with an offset such as 2030-01-31T09:00:00Z', isExpiryTime)
  expiresAt?: string | null;
}

/** An omitted field keeps its value, and null restores its default. */
export class KeyChangeDto extends PartialType(NewKeyDto) {}

function isExpiryTime(value: unknown): boolean {
  return (
    isISO8601(value, { strict: true }) &&
    /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.test(value as string) &&
    !Number.isNaN(Date.parse(value as string))
  );
}

export class CallerDto {
  name!: string;
  @ApiProperty({ enum: SCOPES, isArray: true }) scopes!: Scope[];
  areas!: string[];
  /** Null if it sees all teams. */
  team!: string | null;
  /** Null if all sources exist for it. */
  sources!: string[] | null;
  /** Null if it may use all definitions. */
  definitions!: string[] | null;
  inlineSteps!: boolean;
}

export class KeyDto extends CallerDto {
  id!: string;
  createdAt!: Date;
  expiresAt!: Date | null;
  /** The first 12 characters of the key. Null for a key from an earlier release, until it is used. */
  prefix!: string | null;
  /** Accurate to a minute. */
  lastUsedAt!: Date | null;
  /** The `ETag`, for `If-Match`. */
  etag!: string;
}

export class CreatedKeyDto extends KeyDto {
  /** The secret key. Only this response contains it. */
  key!: string;
}

export class KeyListDto {
  keys!: KeyDto[];
}
