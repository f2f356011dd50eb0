import { applyDecorators } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { isTeamName, TEAM_NAME_RULE } from '#auth';
import { isJsonObject, type Json, type JsonObject } from '#json';
import { Is, IsBoolean, IsOneOf, IsSingleLineString, IsJsonObject, IsNested, IsText } from '#http/server';
import { IsSteps, SagaSettingsDto } from './requests.dto.ts';
import { IsAnyJson } from './steps.dto.ts';

export class ScheduleDto {
  /** Five fields, or six with the seconds first. */
  @IsSingleLineString(200) cron!: string;
  /** An IANA name, such as Europe/Berlin. UTC when omitted. */
  @IsOptional() @IsSingleLineString(100) timeZone?: string;
  @IsOptional() @IsJsonObject() parameters?: JsonObject;
  /** If true, no run starts. The runs that are missed meanwhile are not made up. */
  @IsOptional() @IsBoolean() paused?: boolean;
  /** `skip` starts no saga while that of the previous run is unfinished. `allow` when omitted. */
  @IsOptional() @IsOneOf(['allow', 'skip']) overlap?: 'allow' | 'skip';
}

export class TriggerDto {
  /** A source of type `Queue`. */
  @IsSingleLineString(200) dataSource!: string;
  @IsSingleLineString(200) queue!: string;
  /**
   * An expression over the parameters that gives the saga's id: its text, a `$cel` or a `$from`. When omitted, the id
   * combines the definition's name, the queue and the message's id.
   */
  @ApiProperty({ anyOf: [{ type: 'string' }, { type: 'object' }], required: false })
  @IsOptional()
  @Is('an expression', (value) => typeof value === 'string' || isJsonObject(value))
  sagaId?: Json;
  /** If true, the messages stay in the queue. */
  @IsOptional() @IsBoolean() paused?: boolean;
}

export class DefinitionBodyDto extends SagaSettingsDto {
  @IsOptional() @IsText() description?: string;
  /** A JSON Schema. The parameters of each run are validated against it, and get its defaults. */
  @IsOptional() @IsJsonObject() parameterSchema?: JsonObject;
  /** In a response, header values are masked. Sending a masked value back keeps the stored value. */
  @IsSteps() steps!: object[];
  /** Any JSON with references and expressions. The result has it, resolved, when the saga succeeds. */
  @IsOptional() @IsAnyJson() output?: Json;
  @IsOptional() @IsNested(ScheduleDto) schedule?: ScheduleDto;
  /** Starts a saga for each message of a queue, with the message's JSON body as its parameters. */
  @IsOptional() @IsNested(TriggerDto) trigger?: TriggerDto;
  /** The team of its scheduled and triggered runs. Only a shared definition can set it. `default` when omitted. */
  @IsOptional() @Is(TEAM_NAME_RULE, isTeamName) team?: string;
}

export class DefinitionDto extends DefinitionBodyDto {
  name!: string;
  version!: number;
  /** The `ETag` of this version, for `If-Match`. */
  etag!: string;
  /** The team that alone sees it. Absent if it is shared. */
  ownerTeam?: string;
  createdAt!: string;
  /** The name of the key that wrote this version. */
  createdBy!: string;
  /** When the schedule next runs. */
  nextRunAt?: string;
  /** Why the last scheduled run started no saga, why the trigger cannot consume, or why it last rejected a message. */
  lastError?: string;
}

export class DefinitionListDto {
  definitions!: DefinitionDto[];
}

function IsVersionText(): PropertyDecorator {
  return applyDecorators(
    ApiProperty({ type: 'integer', minimum: 1 }),
    Is('a positive integer', (text) => typeof text === 'string' && /^[1-9]\d{0,8}$/.test(text)),
  );
}

export class VersionQueryDto {
  /** The latest version when omitted. */
  @IsOptional() @IsVersionText() version?: string;
}

export class SaveDefinitionQueryDto {
  /** The version whose secrets replace the masked values in the body. The latest version when omitted. */
  @IsOptional() @IsVersionText() fromVersion?: string;
}
